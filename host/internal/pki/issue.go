package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// Client is an identity that the API server knows by its certificate.
type Client struct {
	Name  string
	Group string
}

// Issue signs a client certificate with the primary key. It never outlives the CA.
func (s Keyset) Issue(client Client, now time.Time, lifetime time.Duration) (Key, error) {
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
		Subject:     pkix.Name{CommonName: client.Name, Organization: []string{client.Group}},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(min(lifetime, ca.Leaf.NotAfter.Sub(now))),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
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
