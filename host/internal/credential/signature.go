package credential

import (
	"context"
	"crypto"
	"crypto/hmac"
	"crypto/rsa"
	_ "crypto/sha1" //nolint:gosec // for HMAC, which some clouds want with it
	"crypto/sha256"
	_ "crypto/sha512" // for crypto.SHA512
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/abi"
)

var hashes = map[abi.Algorithm]crypto.Hash{
	abi.HMACSHA1: crypto.SHA1, abi.HMACSHA256: crypto.SHA256, abi.HMACSHA512: crypto.SHA512, abi.RSASHA256: crypto.SHA256,
}

// signer is [abi.SchemeSignature].
type signer struct {
	privateCA
	declared abi.Credential
	key      func() (signingKey, error)
}

// signingKey has the secret as text, and parsed if it is for RSA.
type signingKey struct {
	userPassword
	rsa *rsa.PrivateKey
}

func newSigner(declared abi.Credential, options Options) Credential {
	return &signer{privateCA{options.World, options.CAFile, declared.CAKey}, declared, sync.OnceValues(func() (key signingKey, err error) {
		if declared.Signatures[0].Algorithm != abi.RSASHA256 {
			key.userPassword, err = newAccount(declared, options).find()
			return key, err
		}
		if key.user, err = findUser(options.World, declared); err != nil {
			return key, err
		}
		text, source, err := findSecret(options.World, declared, options.File, "private key")
		if err != nil {
			return key, err
		}
		parsed, _ := ssh.ParseRawPrivateKey([]byte(text)) // which reads PKCS #1 and #8, and whose error could quote the key
		if key.rsa, _ = parsed.(*rsa.PrivateKey); key.rsa == nil {
			return key, fatal("give one in PEM, with no passphrase", "what %s holds is not an RSA private key", source)
		}
		key.password = strings.ReplaceAll(text, "\r", "")
		options.Found(text)
		return key, nil
	})}
}

func (s *signer) Find(context.Context) error {
	_, err := s.key()
	return err
}

func (s *signer) Authorize(_ context.Context, req *http.Request, body []byte, _ abi.Signing) (string, error) {
	key, err := s.key()
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(s.declared.Signatures, func(way abi.Signature) bool { return len(way.Methods) == 0 || slices.Contains(way.Methods, req.Method) })
	if i < 0 {
		return "", fatal("report this to the plugin's author", "the credential %s has no signature for %s", s.declared.Name, req.Method)
	}
	way, facts := s.declared.Signatures[i], &signedRequest{req: req, body: body, id: key.user, now: time.Now().UTC(), added: url.Values{}}
	add := func(carriers bool) {
		for name, template := range way.Header {
			if strings.Contains(template, signatureMark) == carriers {
				req.Header.Set(name, facts.fillOptional(template))
			}
		}
		for name, template := range way.Query {
			if strings.Contains(template, signatureMark) == carriers {
				facts.added.Set(name, facts.fillOptional(template))
			}
		}
	}
	add(false)
	if facts.signature, err = key.sign(way, facts.fill(way.Message)); err != nil {
		return "", fatal("make a new key, of at least 2048 bits", "signing the request: %v", err)
	}
	if add(true); len(facts.added) > 0 {
		req.URL.RawQuery = facts.added.Encode()
	}
	return facts.signature, nil
}

func (k signingKey) sign(way abi.Signature, message string) (text string, err error) {
	var signature []byte
	if k.rsa != nil {
		sum := sha256.Sum256([]byte(message))
		signature, err = rsa.SignPKCS1v15(nil, k.rsa, crypto.SHA256, sum[:])
	} else {
		mac := hmac.New(hashes[way.Algorithm].New, []byte(k.password))
		mac.Write([]byte(message))
		signature = mac.Sum(nil)
	}
	if way.Hex {
		return hex.EncodeToString(signature), err
	}
	return base64.StdEncoding.EncodeToString(signature), err
}

func (s *signer) Part(_ context.Context, part abi.SecretPart) (string, error) {
	key, err := s.key()
	switch {
	case err != nil:
		return "", err
	case part == abi.PartUserID:
		return key.user, nil
	case part == abi.PartPassword && key.rsa == nil, part == abi.PartPrivateKey && key.rsa != nil:
		return key.password, nil
	}
	return "", noSuchPart(s.declared, part)
}
