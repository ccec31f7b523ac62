package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

// NewSSHKey makes an Ed25519 key. Public is a line for authorized_keys, and
// Private is in OpenSSH's format.
func NewSSHKey() (Key, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return Key{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return Key{}, err
	}
	wire, err := ssh.NewPublicKey(public)
	if err != nil {
		return Key{}, err
	}
	return Key{
		Public:  strings.TrimSpace(string(ssh.MarshalAuthorizedKey(wire))),
		Private: string(pem.EncodeToMemory(block)),
	}, nil
}
