package registry

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/opencontainers/go-digest"
)

// Key is a public key of cosign's.
type Key struct {
	fingerprint string
	signed      func(message, signature []byte) bool
}

// ParseKey reads a file such as cosign.pub.
func ParseKey(text []byte) (*Key, error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "PUBLIC KEY" {
		return nil, errors.New("is not a public key in PEM")
	}
	if more, _ := pem.Decode(rest); more != nil {
		return nil, errors.New("holds more than one key")
	}
	public, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return nil, errors.New("holds a key that cannot be read")
	}
	key := &Key{fingerprint: digest.FromBytes(block.Bytes).String()}
	switch public := public.(type) {
	case *ecdsa.PublicKey:
		// cosign 2 hashes with SHA-256 on every curve, and cosign 3 with the curve's own size.
		key.signed = func(message, signature []byte) bool {
			short, middle, long := sha256.Sum256(message), sha512.Sum384(message), sha512.Sum512(message)
			return ecdsa.VerifyASN1(public, short[:], signature) || ecdsa.VerifyASN1(public, middle[:], signature) || ecdsa.VerifyASN1(public, long[:], signature)
		}
	case *rsa.PublicKey:
		key.signed = func(message, signature []byte) bool {
			sum := sha256.Sum256(message)
			return rsa.VerifyPKCS1v15(public, crypto.SHA256, sum[:], signature) == nil
		}
	case ed25519.PublicKey:
		key.signed = func(message, signature []byte) bool {
			sum := sha512.Sum512(message)
			return ed25519.Verify(public, message, signature) || ed25519.VerifyWithOptions(public, sum[:], signature, &ed25519.Options{Hash: crypto.SHA512}) == nil
		}
	default:
		return nil, errors.New("holds a key that is not for ECDSA, RSA or Ed25519")
	}
	return key, nil
}

// Fingerprint is the SHA-256 of the key's DER form, and empty for no key.
func (k *Key) Fingerprint() string {
	if k == nil {
		return ""
	}
	return k.fingerprint
}
