//go:build linux

package apiserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key string }

func newCA(t testing.TB) Pair {
	return Pair{}.sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: "test-ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
}

func (p Pair) serving(t testing.TB, names []string) Pair {
	return p.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver"}, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// Member signs a certificate for 127.0.0.1 that, like kubeadm's for etcd, is good
// for both ends of a connection.
func (p Pair) Member(t testing.TB) Pair {
	return p.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func (p Pair) admin(t testing.TB) Pair {
	return p.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test", Organization: []string{"system:masters"}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// sign makes a self-signed certificate if p is zero.
func (p Pair) sign(t testing.TB, template *x509.Certificate) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	issuer := tls.Certificate{Leaf: template, PrivateKey: key}
	if p != (Pair{}) {
		issuer = p.parse(t)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, &key.PublicKey, issuer.PrivateKey)
	check(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	return Pair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})),
	}
}

func (p Pair) parse(t testing.TB) tls.Certificate {
	parsed, err := tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
	check(t, err)
	return parsed
}
