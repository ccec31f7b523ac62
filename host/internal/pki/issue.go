package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Client is an identity that the API server knows by its certificate.
type Client struct {
	Name string
	// Group may be empty.
	Group string
}

// Issue signs a client certificate with the primary key. It never outlives the CA.
func (s Keyset) Issue(client Client, now time.Time, lifetime time.Duration) (Key, error) {
	like := &x509.Certificate{Subject: pkix.Name{CommonName: client.Name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if client.Group != "" {
		like.Subject.Organization = []string{client.Group}
	}
	return s.Reissue(like, now, lifetime)
}

// Reissue is [Keyset.Issue] for a certificate with the subject, the names and the
// uses of another, and a new key. The caller must trust where that one came from.
func (s Keyset) Reissue(like *x509.Certificate, now time.Time, lifetime time.Duration) (Key, error) {
	primary := s.PrimaryKey()
	ca, err := tls.X509KeyPair([]byte(primary.Public), []byte(primary.Private))
	if err != nil {
		return Key{}, fmt.Errorf("reading the cluster's CA: %w", err)
	}
	if !now.Before(ca.Leaf.NotAfter) {
		return Key{}, fmt.Errorf("the cluster's CA expired on %s; check this machine's clock", ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Key{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: like.Subject.CommonName, Organization: like.Subject.Organization},
		DNSNames:    like.DNSNames,
		IPAddresses: like.IPAddresses,
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(min(lifetime, ca.Leaf.NotAfter.Sub(now))),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: like.ExtKeyUsage,
		// So that it says that it is no CA, as kubeadm's do.
		BasicConstraintsValid: true,
	}
	return certify(template, key, ca.Leaf, ca.PrivateKey)
}

func certify(template *x509.Certificate, key *ecdsa.PrivateKey, issuer *x509.Certificate, issuerKey crypto.PrivateKey) (Key, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey)
	if err != nil {
		return Key{}, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return Key{}, err
	}
	return Key{Public: encode("CERTIFICATE", certificate), Private: encode("EC PRIVATE KEY", private)}, nil
}

// Parse reads the first certificate of a PEM text.
func Parse(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("it holds no certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

// Signed reports whether one of the set's keys signed the certificate, expired or not.
func (s Keyset) Signed(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(s.Keys, func(key Key) bool {
		ca, err := Parse(key.Public)
		return err == nil && certificate.CheckSignatureFrom(ca) == nil
	})
}
