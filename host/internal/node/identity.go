package node

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway/slipway/host/internal/outside"
)

var usualKeys = []string{"id_ed25519", "id_ecdsa", "id_rsa"}

// identities are the user's keys that one login offers.
type identities struct {
	world   outside.World
	signers []ssh.Signer
	// source names them in an error.
	source string

	agent net.Conn
	held  []ssh.Signer
	// noAgent says why there is none to ask.
	noAgent error
}

// findIdentities offers only the key that is named, if one is. The caller must call close.
func findIdentities(world outside.World, file string) (*identities, error) {
	keys := &identities{world: world, source: "the key " + file}
	var err error
	switch {
	case file != "":
		err = keys.add(file)
	case world.IsComputer():
		err = keys.addUsual()
	default:
		err = errors.New("there is no key to log in with; put a private key in the cluster's Secret, and its name in ssh.key")
	}
	if err != nil {
		keys.close()
	}
	return keys, err
}

func (k *identities) close() {
	if k.agent != nil {
		_ = k.agent.Close()
	}
}

// askAgent returns the keys that ssh-agent holds.
func (k *identities) askAgent() []ssh.Signer {
	if k.agent != nil || k.noAgent != nil {
		return k.held
	}
	socket := k.world.Getenv("SSH_AUTH_SOCK")
	if !k.world.IsComputer() {
		k.noAgent = errors.New("a controller uses none")
	} else if socket == "" {
		k.noAgent = errors.New("SSH_AUTH_SOCK is not set")
	} else if k.agent, k.noAgent = net.Dial("unix", socket); k.noAgent == nil {
		k.held, k.noAgent = agent.NewClient(k.agent).Signers()
	}
	return k.held
}

func (k *identities) agentLacks(what string) string {
	if k.noAgent != nil {
		return fmt.Sprintf("there is no ssh-agent to ask (%v)", k.noAgent)
	}
	return "ssh-agent does not hold " + what
}

func (k *identities) addUsual() error {
	var sources []string
	if k.signers = append(k.signers, k.askAgent()...); len(k.signers) > 0 {
		sources = append(sources, "the keys in ssh-agent")
	}
	var unusable error
	for _, name := range usualKeys {
		file := homeFile(name)
		if !k.world.Has(file) {
			continue
		}
		if err := k.add(file); err != nil {
			unusable, sources = err, append(sources, "not "+file+", which needs ssh-add")
		} else {
			sources = append(sources, file)
		}
	}
	switch k.source = "any key at hand (" + strings.Join(sources, ", ") + ")"; {
	case len(k.signers) > 0:
		return nil
	case unusable != nil:
		return unusable
	}
	return fmt.Errorf("there is no key to log in with: %s, and ~/.ssh has none of %s; set key in [ssh], or load one with ssh-add", k.agentLacks("any"), strings.Join(usualKeys, ", "))
}

// add takes a private key, with its certificate if it has one. For a key with a
// passphrase, or a public one, it takes ssh-agent's copy.
func (k *identities) add(file string) error {
	data, err := k.world.ReadFile(file)
	if err != nil {
		return fmt.Errorf("its key cannot be read: %w; correct key in the cluster file", err)
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err != nil {
		if signer, err = k.fromAgent(file, err); err != nil {
			return err
		}
	}
	if certificate, ok := k.readPublicKey(file + "-cert.pub").(*ssh.Certificate); ok {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			k.offer(certified)
		}
	}
	k.offer(signer)
	return nil
}

func (k *identities) fromAgent(file string, unparsed error) (ssh.Signer, error) {
	cause, private := "is a public key", strings.TrimSuffix(file, ".pub")
	public := k.readPublicKey(file)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](unparsed); ok {
		cause, public = "has a passphrase", locked.PublicKey
	} else if public == nil {
		cause = fmt.Sprintf("is no private key that Slipway can use itself (%v)", unparsed)
	}
	if public == nil {
		public = k.readPublicKey(file + ".pub")
	}
	for _, held := range k.askAgent() {
		if public != nil && sameKey(held.PublicKey(), public) {
			return held, nil
		}
	}
	return nil, fmt.Errorf("%s %s, and %s; load the key with `ssh-add %s`", file, cause, k.agentLacks("it"), private)
}

// offer leaves out a repeat, since a server allows only a few attempts.
func (k *identities) offer(signer ssh.Signer) {
	for _, other := range k.signers {
		if sameKey(other.PublicKey(), signer.PublicKey()) {
			return
		}
	}
	k.signers = append(k.signers, signer)
}

// readPublicKey returns nil if the file holds none.
func (k *identities) readPublicKey(file string) ssh.PublicKey {
	data, _ := k.world.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// homeFile is a path in ~/.ssh, or empty if there is no home.
func homeFile(name string) string {
	home := outside.Computer().Home()
	if home == "" {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}
