// Package node reaches machines over SSH and drives the agent on them.
package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const (
	handshakeTimeout = 10 * time.Second
	keepAlive        = 30 * time.Second
)

// ErrHostKey means that a machine showed another key than the pinned one.
var ErrHostKey = errors.New("its SSH host key is not the one that Slipway gave it")

// Login is all that it takes to reach a machine.
type Login struct {
	abi.SSH
	// World makes the connection, and has the files that Own names.
	World outside.World
	// PrivateKey is ours, in OpenSSH's format.
	PrivateKey string
	// HostKeys are the machine's public keys. No other is accepted.
	HostKeys []string
	// Own, if set, takes the place of both: the server and the keys are the user's.
	Own *OwnKeys
	// Via, if set, is the machine from which the connection is made.
	Via *Gateway
}

// Conn is a connection to a machine.
type Conn struct {
	client *ssh.Client
	closed chan struct{}
}

// Dial makes one attempt to log in.
func Dial(ctx context.Context, login Login) (*Conn, error) {
	if login.Own != nil {
		conn, _, err := Meet(ctx, login)
		return conn, err
	}
	signer, err := ssh.ParsePrivateKey([]byte(login.PrivateKey))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's SSH key: %w", err)
	}
	config := &ssh.ClientConfig{
		User:              login.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if slices.Contains(login.HostKeys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))) {
				return nil
			}
			return fmt.Errorf("%w (it is %s)", ErrHostKey, ssh.FingerprintSHA256(key))
		},
	}
	return handshake(ctx, login, config)
}

func handshake(ctx context.Context, login Login, config *ssh.ClientConfig) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dial := login.World.Dial
	if login.Via != nil {
		dial = login.Via.DialContext
	}
	socket, err := dial(ctx, "tcp", login.Address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, channels, requests, err := ssh.NewClientConn(socket, login.Address, config)
	if !stop() {
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("%s accepted a connection, but no SSH server answered", login.Address)
	}
	if err != nil {
		return nil, err
	}
	c := &Conn{client: ssh.NewClient(conn, channels, requests), closed: make(chan struct{})}
	go func() {
		_ = c.client.Wait()
		close(c.closed)
	}()
	go c.keepAlive()
	return c, nil
}

// keepAlive keeps NAT entries fresh, and closes a connection whose machine is gone.
func (c *Conn) keepAlive() {
	for {
		select {
		case <-c.closed:
			return
		case <-time.After(keepAlive):
		}
		giveUp := time.AfterFunc(2*keepAlive, c.Close)
		_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
		giveUp.Stop()
	}
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.client.Close() }

// Quote joins words into a command in which a POSIX shell sees only those words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func (c *Conn) asRoot(args ...string) string {
	if c.client.User() != "root" {
		args = append([]string{"sudo", "--non-interactive", "--"}, args...)
	}
	return Quote(args...)
}

// session opens a session that ends with ctx. The caller must call end.
func (c *Conn) session(ctx context.Context) (session *ssh.Session, end func(), err error) {
	// Closing only the session would wait for the machine, which may be gone.
	stop := context.AfterFunc(ctx, c.Close)
	if session, err = c.client.NewSession(); err != nil {
		stop()
		return nil, nil, fmt.Errorf("the SSH connection is lost: %w", err)
	}
	return session, func() { stop(); _ = session.Close() }, nil
}

// script runs a fixed shell script as root, with args as $1 and so on.
func (c *Conn) script(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	session, end, err := c.session(ctx)
	if err != nil {
		return err
	}
	defer end()
	var stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, &stderr
	if err := session.Run(c.asRoot(append([]string{"sh", "-ec", script, "sh"}, args...)...)); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return nil
}
