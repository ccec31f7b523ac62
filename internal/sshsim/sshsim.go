//go:build unix

// Package sshsim is an SSH server on loopback that stands in for a server of the user's, in tests
// that have no root. Commands go to a real sh, with the system's folders moved below one of the test's.
package sshsim

import (
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Settings are those that a test may change between logins.
type Settings struct {
	HostKeys []ssh.Signer
	// User is the only one who may log in, with any of Authorized, or with a certificate that one of those signed.
	User       string
	Authorized []ssh.PublicKey
	// Down makes it hang up at once.
	Down         bool
	NoForwarding bool
}

// Server is one server.
type Server struct {
	// root is its "/", and may be empty if no command is run.
	root     string
	listener net.Listener

	mu       sync.Mutex
	settings Settings
	// forwarded holds the addresses to which it has made connections.
	forwarded []string
}

// NewKey returns a new Ed25519 key, in both forms.
func NewKey() (ssh.Signer, ed25519.PrivateKey) {
	_, private, _ := ed25519.GenerateKey(nil) // neither can fail
	signer, _ := ssh.NewSignerFromKey(private)
	return signer, private
}

// Start serves until [Server.Close].
func Start(root string, settings Settings) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{root: root, listener: listener, settings: settings}
	if root != "" {
		if err := s.install(); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.serve(socket)
		}
	}()
	return s, nil
}

// Close takes no more logins.
func (s *Server) Close() { _ = s.listener.Close() }

// Address is where it listens.
func (s *Server) Address() netip.AddrPort { return netip.MustParseAddrPort(s.listener.Addr().String()) }

// Change calls edit with its settings.
func (s *Server) Change(edit func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.settings)
}

// Forwarded returns the addresses to which it has made connections.
func (s *Server) Forwarded() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.forwarded)
}

func (s *Server) serve(socket net.Conn) {
	defer func() { _ = socket.Close() }()
	var settings Settings
	if s.Change(func(now *Settings) { settings = *now }); settings.Down {
		return
	}
	authorized := func(key ssh.PublicKey) bool {
		return slices.ContainsFunc(settings.Authorized, func(other ssh.PublicKey) bool { return slices.Equal(key.Marshal(), other.Marshal()) })
	}
	checker := ssh.CertChecker{IsUserAuthority: authorized, UserKeyFallback: func(login ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if login.User() != settings.User || !authorized(key) {
			return nil, errors.New("not authorized")
		}
		return nil, nil
	}}
	config := &ssh.ServerConfig{PublicKeyCallback: checker.Authenticate}
	for _, key := range settings.HostKeys {
		config.AddHostKey(key)
	}
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for incoming := range channels {
		switch {
		case incoming.ChannelType() == "session" && s.root != "":
			go s.session(incoming)
		case incoming.ChannelType() == "direct-tcpip" && !settings.NoForwarding:
			go s.forward(incoming)
		default:
			_ = incoming.Reject(ssh.Prohibited, "open failed")
		}
	}
}

// forward connects only to loopback.
func (s *Server) forward(incoming ssh.NewChannel) {
	var request struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	var to *net.TCPConn
	if ssh.Unmarshal(incoming.ExtraData(), &request) == nil && request.Host == "127.0.0.1" {
		to, _ = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(request.Port)})
	}
	if to == nil {
		_ = incoming.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	s.Change(func(*Settings) { s.forwarded = append(s.forwarded, to.RemoteAddr().String()) })
	from, requests, err := incoming.Accept()
	if err == nil {
		go ssh.DiscardRequests(requests)
		go func() { _, _ = io.Copy(from, to); _ = from.Close() }()
		_, _ = io.Copy(to, from)
	}
	_ = to.Close()
}
