package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

var (
	now   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	admin = Client{Name: "admin", Group: "admins"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func issue(set Keyset, lifetime time.Duration) *x509.Certificate {
	key := must(set.Issue(admin, now, lifetime))
	return must(tls.X509KeyPair([]byte(key.Public), []byte(key.Private))).Leaf
}

func trusts(set Keyset, certificate *x509.Certificate, at time.Time) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(set.Trusted()))
	_, err := certificate.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}

func TestNew(t *testing.T) {
	keys := must(New(now))
	sets := []Keyset{keys.Kubernetes, keys.Etcd, keys.FrontProxy}
	for i, issuer := range sets {
		for j, verifier := range sets {
			if got := trusts(verifier, issue(issuer, time.Hour), now); got != (i == j) {
				t.Errorf("CA %d trusts CA %d: %v", j, i, got)
			}
		}
	}
	private, _ := pem.Decode([]byte(keys.ServiceAccount.PrimaryKey().Private))
	public, _ := pem.Decode([]byte(keys.ServiceAccount.Trusted()))
	if !must(x509.ParsePKCS1PrivateKey(private.Bytes)).PublicKey.Equal(must(x509.ParsePKIXPublicKey(public.Bytes))) {
		t.Error("the service account key's halves do not match")
	}
	if key := must(base64.StdEncoding.DecodeString(keys.Encryption.PrimaryKey().Private)); len(key) != 32 || [32]byte(key) == [32]byte{} {
		t.Errorf("the encryption key is %x", key)
	}
}

func TestIssue(t *testing.T) {
	set := newKeyset(must(newCA("kubernetes", now)))
	certificate := issue(set, time.Hour)
	if got := certificate.Subject.String(); got != "CN=admin,O=admins" || certificate.IsCA {
		t.Errorf("issued to %s, as a CA: %v", got, certificate.IsCA)
	}
	if !trusts(set, certificate, now.Add(-30*time.Minute)) || trusts(set, certificate, now.Add(61*time.Minute)) {
		t.Errorf("valid from %v to %v", certificate.NotBefore, certificate.NotAfter)
	}
	if end := issue(set, 2*caLifetime).NotAfter; !end.Equal(now.Add(caLifetime)) {
		t.Errorf("a long one ends on %v, and not with its CA", end)
	}
	if _, err := set.Issue(admin, now.Add(caLifetime), time.Hour); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("an expired CA gave %v", err)
	}
	if _, err := (Keyset{Primary: "9", Keys: set.Keys}).Issue(admin, now, time.Hour); err == nil {
		t.Error("a keyset with no primary key signed")
	}
}

func TestASecondKey(t *testing.T) {
	old := newKeyset(must(newCA("kubernetes", now)))
	second := must(newCA("kubernetes", now))
	second.ID = "2"
	both := Keyset{Primary: "1", Keys: []Key{old.Keys[0], second}}
	before := issue(both, time.Hour)
	both.Primary = "2"
	after := issue(both, time.Hour)
	if !trusts(both, before, now) || !trusts(both, after, now) {
		t.Error("the keyset does not trust both its keys")
	}
	if !trusts(old, before, now) || trusts(old, after, now) || !strings.HasPrefix(both.Trusted(), second.Public) {
		t.Error("the primary key is not the one that signs and comes first")
	}
}

func TestSSHKeyHalvesMatch(t *testing.T) {
	key := must(NewSSHKey())
	if got := ssh.MarshalAuthorizedKey(must(ssh.ParsePrivateKey([]byte(key.Private))).PublicKey()); string(got) != key.Public+"\n" {
		t.Errorf("got %q, want %q", got, key.Public)
	}
}
