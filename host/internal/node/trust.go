package node

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/host/internal/outside"
)

// systemKnownHosts is a variable so that tests need not depend on this computer's.
var systemKnownHosts = "/etc/ssh/ssh_known_hosts"

// plainAlgorithms are in OpenSSH's order of preference.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

var certificateAlgorithms = []string{
	ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
}

// trust judges one server's host key. What known_hosts says of it comes before any pin.
type trust struct {
	world outside.World
	// names has the files by the paths that the library knows them by.
	names   map[string]string
	address string
	own     OwnKeys
	// file is where a user would add an entry.
	file   string
	listed ssh.HostKeyCallback
	// entries and authorities are the lines that match the address.
	entries, authorities []knownhosts.KnownKey
	pin                  ssh.PublicKey

	// shown is set again whenever the keys are exchanged anew.
	shown atomic.Pointer[ServerKey]
}

func newTrust(world outside.World, address string, own OwnKeys) (*trust, error) {
	files := own.KnownHosts
	if len(files) == 0 && world.IsComputer() {
		files = []string{homeFile("known_hosts"), systemKnownHosts}
	}
	t := &trust{world: world, names: map[string]string{}, address: address, own: own, file: "a key of the cluster's Secret that ssh.known_hosts names"}
	if len(files) > 0 {
		t.file = files[0]
	}
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := world.Stat(file)
		return len(own.KnownHosts) == 0 && errors.Is(err, fs.ErrNotExist)
	})
	err := t.read(files)
	if err != nil {
		return nil, fmt.Errorf("the known hosts cannot be read: %w; mend that file, or name another in ssh.known_hosts", err)
	}
	if own.Pin != "" {
		if t.pin, _, _, _, err = ssh.ParseAuthorizedKey([]byte(own.Pin)); err != nil {
			return nil, fmt.Errorf("the host key in the state is damaged: %w; restore the state", err)
		}
	}
	// The library tells what it has for an address only when a key fails to match.
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](t.ask(nobody)); ok {
		for _, entry := range mismatch.Want {
			if entry.Filename = t.names[entry.Filename]; t.isAuthority(entry) {
				t.authorities = append(t.authorities, entry)
			} else {
				t.entries = append(t.entries, entry)
			}
		}
	}
	return t, nil
}

func (t *trust) read(files []string) (err error) {
	var paths []string
	for _, file := range files {
		path, done, err := t.world.Lease(file)
		if err != nil {
			return err
		}
		defer done()
		paths, t.names[path] = append(paths, path), file
	}
	t.listed, err = knownhosts.New(paths...)
	return err
}

// ask goes by the address as it was given, which behind a bastion is all there is.
func (t *trust) ask(key ssh.PublicKey) error {
	return t.listed(t.address, &net.TCPAddr{IP: net.IPv4zero}, key)
}

func (t *trust) isAuthority(entry knownhosts.KnownKey) bool {
	data, _ := t.world.ReadFile(entry.Filename)
	lines := strings.Split(string(data), "\n")
	return entry.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[entry.Line-1]), "@cert-authority")
}

// algorithms puts first those of the keys that we could recognise. The others
// stay, so that a server with none of them still shows what it has instead.
func (t *trust) algorithms() (all []string) {
	if len(t.authorities) > 0 {
		all = slices.Clone(certificateAlgorithms)
	}
	var types []string
	for _, entry := range t.entries {
		types = append(types, entry.Key.Type())
	}
	if t.pin != nil && len(types) == 0 {
		types = append(types, t.pin.Type())
	}
	var others []string
	for _, algorithm := range plainAlgorithms {
		if slices.Contains(types, algorithm) || strings.HasPrefix(algorithm, "rsa-") && slices.Contains(types, ssh.KeyAlgoRSA) {
			all = append(all, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(all, others...)
}

func (t *trust) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	verdict := t.ask(key)
	if certificate, ok := key.(*ssh.Certificate); ok {
		// As in OpenSSH, the key in a certificate that fails may still be listed itself.
		if key = certificate.Key; verdict != nil {
			plain := t.ask(key)
			if _, unlisted := errors.AsType[*knownhosts.KeyError](plain); unlisted && len(t.entries) == 0 {
				return Refusal{error: fmt.Errorf("its host certificate is not accepted: %w; have it issued anew for %s", verdict, t.address), HostKey: true}
			}
			verdict = plain
		}
	}
	if verdict != nil {
		if err := t.judgeUnlisted(key, verdict); err != nil {
			return Refusal{error: err, HostKey: true}
		}
	}
	t.shown.Store(&ServerKey{Line: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), Listed: verdict == nil})
	return nil
}

func (t *trust) judgeUnlisted(key ssh.PublicKey, verdict error) error {
	const check = "someone may be in between, or the server was reinstalled or replaced: compare with `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` on its console"
	shown := describeKey(key)
	if revoked, ok := errors.AsType[*knownhosts.RevokedError](verdict); ok {
		return fmt.Errorf("its host key, %s, is revoked in %s:%d; give the server a new one", shown, t.names[revoked.Revoked.Filename], revoked.Revoked.Line)
	}
	add := fmt.Sprintf("add this line to %s: %s", t.file, knownhosts.Line([]string{t.address}, key))
	switch {
	case len(t.entries) > 0:
		entry := t.entries[max(0, slices.IndexFunc(t.entries, func(e knownhosts.KnownKey) bool { return e.Key.Type() == key.Type() }))]
		return fmt.Errorf("its host key has changed: it shows %s, and %s:%d has %s; %s, and if it is right, run `ssh-keygen -R %s -f %s` and %s",
			shown, entry.Filename, entry.Line, describeKey(entry.Key), check, Quote(knownhosts.Normalize(t.address)), Quote(entry.Filename), add)
	case t.pin != nil && !sameKey(t.pin, key):
		return fmt.Errorf("its host key has changed: it shows %s, and the state has %s; %s, and if it is right, %s", shown, describeKey(t.pin), check, add)
	case t.pin == nil && !t.own.AcceptUnknown:
		return fmt.Errorf("its host key, %s, is not known; if it is right, %s", shown, add)
	}
	return nil
}

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

// Fingerprint describes a [ServerKey.Line] as ssh does.
func Fingerprint(line string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "a damaged key"
	}
	return describeKey(key)
}
