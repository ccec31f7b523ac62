//go:build linux

package node

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/internal/sshsim"
)

// desk is a user with an empty ~/.ssh and no agent, and a server that takes one key of theirs.
type desk struct {
	*testing.T
	*sshsim.Server
	hostKey, key ssh.Signer
	private      any
	own          OwnKeys
}

func newDesk(t *testing.T) *desk {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	before := systemKnownHosts
	systemKnownHosts = filepath.Join(t.TempDir(), "none")
	d := &desk{T: t}
	d.hostKey, _ = sshsim.NewKey()
	d.key, d.private = sshsim.NewKey()
	d.Server = must(sshsim.Start("", sshsim.Settings{HostKeys: []ssh.Signer{d.hostKey}, User: "admin", Authorized: []ssh.PublicKey{d.key.PublicKey()}}))
	t.Cleanup(func() { d.Close(); systemKnownHosts = before })
	return d
}

func (d *desk) write(name string, content []byte) string {
	if err := errors.Join(os.MkdirAll(homeFile(""), 0o700), os.WriteFile(homeFile(name), content, 0o600)); err != nil {
		d.Fatal(err)
	}
	return homeFile(name)
}

func (d *desk) writeKey(name string) string {
	return d.write(name, pem.EncodeToMemory(must(ssh.MarshalPrivateKey(d.private, ""))))
}

func (d *desk) startAgent(keys ...any) {
	ring := agent.NewKeyring()
	for _, key := range keys {
		if err := ring.Add(agent.AddedKey{PrivateKey: key}); err != nil {
			d.Fatal(err)
		}
	}
	// A socket's path must be shorter than a test's folder may be.
	dir := must(os.MkdirTemp("", "agent"))
	listener := must(net.Listen("unix", filepath.Join(dir, "socket")))
	d.Cleanup(func() { _ = listener.Close(); _ = os.RemoveAll(dir) })
	d.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
}

func (d *desk) meet() (ServerKey, error) {
	conn, key, err := Meet(d.Context(), Login{World: outside.Computer(), SSH: abi.SSH{Address: d.Address().String(), User: "admin"}, Own: &d.own})
	if err == nil {
		conn.Close()
	}
	return key, err
}

func (d *desk) enters() ServerKey {
	d.Helper()
	key, err := d.meet()
	if err != nil {
		d.Fatal(err)
	}
	return key
}

func (d *desk) refused(hostKey bool, words ...string) {
	d.Helper()
	_, err := d.meet()
	if refusal, ok := errors.AsType[Refusal](err); !ok || refusal.HostKey != hostKey {
		d.Fatalf("got %#v, want a refusal with HostKey %v", err, hostKey)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			d.Errorf("%q lacks %q", err, word)
		}
	}
}

func line(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

func certify(key, authority ssh.Signer, kind uint32, principal string) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	return must(certificate, certificate.SignCert(rand.Reader, authority))
}

func TestTheUsersKeys(t *testing.T) {
	d := newDesk(t)
	d.own.AcceptUnknown = true
	d.refused(false, "there is no key to log in with", "SSH_AUTH_SOCK is not set", "ssh-add")

	_, stranger := sshsim.NewKey()
	d.startAgent(stranger)
	d.refused(false, "the user admin is not let in", "the keys in ssh-agent")
	d.startAgent(stranger, d.private)
	d.enters()

	// A key that is named is the only one offered.
	d.own.KeyFile = d.write("other", pem.EncodeToMemory(must(ssh.MarshalPrivateKey(stranger, ""))))
	d.refused(false, "not let in with the key "+d.own.KeyFile)

	locked := d.write("locked", pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(d.private, "", []byte("secret")))))
	for file, cause := range map[string]string{locked: "has a passphrase", d.write("locked.pub", []byte(line(d.key))): "is a public key"} {
		d.own.KeyFile = file
		d.startAgent(stranger, d.private)
		d.enters()
		d.startAgent(stranger)
		d.refused(false, cause, "ssh-agent does not hold it", "`ssh-add "+locked+"`")
	}
	d.own.KeyFile = d.write("notes", []byte("no key"))
	d.refused(false, "is no private key")

	d.own.KeyFile = ""
	d.writeKey("id_ed25519")
	d.enters()

	authority, _ := sshsim.NewKey()
	d.Change(func(s *sshsim.Settings) { s.Authorized = []ssh.PublicKey{authority.PublicKey()} })
	d.refused(false, "not let in")
	d.write("id_ed25519-cert.pub", ssh.MarshalAuthorizedKey(certify(d.key, authority, ssh.UserCert, "admin")))
	d.enters()
}

func TestKnownHosts(t *testing.T) {
	d := newDesk(t)
	d.writeKey("id_ed25519")
	name := knownhosts.Normalize(d.Address().String())
	known := func(lines ...string) { d.write("known_hosts", []byte(strings.Join(lines, "\n")+"\n")) }
	other, _ := sshsim.NewKey()
	shown, expected := ssh.FingerprintSHA256(d.hostKey.PublicKey()), ssh.FingerprintSHA256(other.PublicKey())

	// An entry for another port is another server's.
	known("127.0.0.1 " + line(d.hostKey))
	d.refused(true, "is not known", name+" "+line(d.hostKey))
	d.own.AcceptUnknown = true
	if key := d.enters(); key != (ServerKey{Line: line(d.hostKey)}) {
		t.Errorf("got %+v", key)
	}
	d.own.Pin = line(other)
	d.refused(true, "has changed", shown, "the state has ssh-ed25519 "+expected)

	// What is listed comes before the pin, either way.
	for _, pattern := range []string{name, knownhosts.HashHostname(name), "elsewhere," + strings.Replace(name, "0.1", "*", 1)} {
		d.own.Pin = line(other)
		known("# a comment", "a line that is none", pattern+" "+line(d.hostKey))
		if !d.enters().Listed {
			t.Errorf("%s does not list it", pattern)
		}
		d.own.Pin = line(d.hostKey)
		known("", pattern+" "+line(other))
		d.refused(true, "has changed", shown, "known_hosts:2 has ssh-ed25519 "+expected, "ssh-keygen -R '"+name+"'")
	}
	known(name+" "+line(d.hostKey), "@revoked * "+line(d.hostKey))
	d.refused(true, "is revoked in", "known_hosts:2")

	d.own.KnownHosts = []string{homeFile("missing")}
	d.refused(false, "the known hosts cannot be read", "ssh.known_hosts")
}

func TestTheKeyThatIsKnownIsAskedFor(t *testing.T) {
	d := newDesk(t)
	d.writeKey("id_ed25519")
	keys := []ssh.Signer{
		d.hostKey,
		must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))),
		must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048)))),
	}
	d.Change(func(s *sshsim.Settings) { s.HostKeys = keys })
	for _, key := range keys {
		d.own.Pin = line(key)
		d.write("known_hosts", nil)
		pinned := d.enters()
		d.own.Pin = ""
		d.write("known_hosts", []byte(knownhosts.Line([]string{d.Address().String()}, key.PublicKey())))
		if listed := d.enters(); pinned.Line != line(key) || listed.Line != line(key) {
			t.Errorf("got %s and %s, want %s", pinned.Line, listed.Line, line(key))
		}
	}
	// A server that has lost the type of key that is known has changed, and is not merely unknown.
	d.own.AcceptUnknown = true
	d.Change(func(s *sshsim.Settings) { s.HostKeys = keys[:1] })
	d.refused(true, "has changed: it shows ssh-ed25519", "has ssh-rsa")
}

func TestHostCertificates(t *testing.T) {
	d := newDesk(t)
	d.writeKey("id_ed25519")
	authority, _ := sshsim.NewKey()
	issue := func(principal string) {
		certified := must(ssh.NewCertSigner(certify(d.hostKey, authority, ssh.HostCert, principal), d.hostKey))
		d.Change(func(s *sshsim.Settings) { s.HostKeys = []ssh.Signer{d.hostKey, certified} })
	}
	name := knownhosts.Normalize(d.Address().String())
	trusting, listing := "@cert-authority "+name+" "+line(authority)+"\n", name+" "+line(d.hostKey)+"\n"

	issue("127.0.0.1")
	for _, known := range []string{trusting, listing} {
		if d.write("known_hosts", []byte(known)); !d.enters().Listed {
			t.Errorf("%q does not list it", known)
		}
	}
	issue("elsewhere")
	d.own.AcceptUnknown = true
	d.write("known_hosts", []byte(trusting))
	d.refused(true, "its host certificate is not accepted")
	d.write("known_hosts", []byte(trusting+listing))
	d.enters()
}
