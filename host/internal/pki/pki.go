// Package pki makes a cluster's keys and issues certificates with them.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

const (
	caLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = time.Hour
)

// PKI holds every long-lived key of a cluster.
type PKI struct {
	Kubernetes     Keyset `json:"kubernetes"`
	Etcd           Keyset `json:"etcd"`
	FrontProxy     Keyset `json:"front_proxy"`
	ServiceAccount Keyset `json:"service_account"`
	// Encryption encrypts the cluster's Secrets at rest.
	Encryption Keyset `json:"encryption"`
}

// Keyset is a list of keys that are all trusted, of which one signs or
// encrypts. That is what lets a key be rotated without a moment of distrust.
type Keyset struct {
	Primary string `json:"primary"`
	Keys    []Key  `json:"keys"`
}

// Key is one member of a [Keyset].
type Key struct {
	ID string `json:"id"`
	// Public is a certificate or a public key, in PEM. A symmetric key has none.
	Public string `json:"public,omitempty"`
	// Private is in PEM, or in base64 for a symmetric key.
	Private string `json:"private"`
}

// New makes the keys of a new cluster.
func New(now time.Time) (*PKI, error) {
	kubernetes, err1 := newCA("kubernetes", now)
	etcd, err2 := newCA("etcd-ca", now)
	frontProxy, err3 := newCA("front-proxy-ca", now)
	serviceAccount, err4 := newSigningKey()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, fmt.Errorf("making the cluster's keys: %w", err)
	}
	symmetric := make([]byte, 32)
	_, _ = rand.Read(symmetric) // never fails
	return &PKI{
		Kubernetes:     newKeyset(kubernetes),
		Etcd:           newKeyset(etcd),
		FrontProxy:     newKeyset(frontProxy),
		ServiceAccount: newKeyset(serviceAccount),
		Encryption:     newKeyset(Key{Private: base64.StdEncoding.EncodeToString(symmetric)}),
	}, nil
}

func newKeyset(key Key) Keyset {
	key.ID = "1"
	return Keyset{Primary: key.ID, Keys: []Key{key}}
}

// Ordered returns the keys with the primary first, which is how kubeadm and the
// API server tell it from the others.
func (s Keyset) Ordered() []Key {
	var primary, others []Key
	for _, key := range s.Keys {
		if key.ID == s.Primary {
			primary = append(primary, key)
		} else {
			others = append(others, key)
		}
	}
	return append(primary, others...)
}

// Trusted returns the public halves of all the keys, the primary's first.
func (s Keyset) Trusted() string {
	var bundle string
	for _, key := range s.Ordered() {
		bundle += key.Public
	}
	return bundle
}

// PrimaryKey returns the key that signs, or the zero Key if there is none.
func (s Keyset) PrimaryKey() Key {
	for _, key := range s.Keys {
		if key.ID == s.Primary {
			return key
		}
	}
	return Key{}
}

func newCA(name string, now time.Time) (Key, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Key{}, err
	}
	return certify(template, key, template, key)
}

// newSigningKey makes an RSA key, since several clouds accept only RS256 tokens
// for workload identity.
func newSigningKey() (Key, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Key{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return Key{}, err
	}
	return Key{
		Public:  encode("PUBLIC KEY", public),
		Private: encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	}, nil
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
