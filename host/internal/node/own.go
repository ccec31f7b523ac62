package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/host/internal/outside"
)

// OwnKeys says how to log in to a server of the user's, and how to know it.
type OwnKeys struct {
	// KeyFile may be empty, for ssh-agent and OpenSSH's usual files.
	KeyFile string
	// KnownHosts may be empty, for OpenSSH's usual files.
	KnownHosts []string
	// Pin is the key to expect of a server that those do not list.
	Pin string
	// AcceptUnknown lets a server in that has neither an entry nor a pin.
	AcceptUnknown bool
}

// ServerKey is the host key that a server showed.
type ServerKey struct {
	// Line is as in an authorized_keys file.
	Line string
	// Listed says that a known_hosts file vouches for it.
	Listed bool
}

// Refusal is a failed login that is no fault of the network's, and so will not pass by itself.
type Refusal struct {
	error
	// HostKey says that the server is not the one that was expected.
	HostKey bool
	// Untried says that a file on this computer is at fault, so nothing was learnt of the server.
	Untried bool
}

func (r Refusal) Unwrap() error { return r.error }

// Meet is [Dial] for a login that has Own. It also returns the server's key.
func Meet(ctx context.Context, login Login) (*Conn, ServerKey, error) {
	trust, err := newTrust(login.World, login.Address, *login.Own)
	if err != nil {
		return nil, ServerKey{}, Refusal{error: err, Untried: true}
	}
	keys, err := findIdentities(login.World, login.Own.KeyFile)
	if err != nil {
		return nil, ServerKey{}, Refusal{error: err, Untried: true}
	}
	defer keys.close()
	// An agent that waits for its user would otherwise outlast any deadline.
	defer context.AfterFunc(ctx, keys.close)()
	conn, err := handshake(ctx, login, &ssh.ClientConfig{
		User: login.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)},
		HostKeyAlgorithms: trust.algorithms(), HostKeyCallback: trust.check,
	})
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return nil, ServerKey{}, refusal
	} else if outside.Refused(err) {
		return nil, ServerKey{}, Refusal{error: err, Untried: true}
	}
	// The library has no type for these.
	if err != nil && (strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "authentication failures")) {
		err = Refusal{error: fmt.Errorf("the user %s is not let in with %s; check user and key in the cluster file, and that user's authorized_keys", login.User, keys.source)}
	}
	if err != nil {
		return nil, ServerKey{}, err
	}
	return conn, *trust.shown.Load(), nil
}

// Forwards reports whether the SSH server is willing to make connections for us.
func (c *Conn) Forwards(ctx context.Context, address string) bool {
	socket, err := c.client.DialContext(ctx, "tcp", address)
	if err == nil {
		_ = socket.Close()
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	return !refused || refusal.Reason != ssh.Prohibited
}
