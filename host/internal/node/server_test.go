//go:build linux

package node

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// server is an SSH server that hands commands to a real sh. Its folder comes
// first on PATH, and takes the place of the agent's.
type server struct {
	dir   string
	login Login
	// logins has the connection of each login.
	logins chan net.Conn
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newServer(t *testing.T) *server {
	listener, host, client := listen(t), must(pki.NewSSHKey()), must(pki.NewSSHKey())
	s := &server{dir: t.TempDir(), logins: make(chan net.Conn, 100), login: Login{
		World: outside.Computer(),
		SSH:   abi.SSH{Address: listener.Addr().String(), User: "root"}, PrivateKey: client.Private, HostKeys: []string{host.Public},
	}}
	s.program(t, "uname", "echo x86_64")
	s.program(t, "stat", "echo cgroup2fs")
	s.program(t, "sudo", `echo "$1 $2" >>sudo.log; shift 2; exec "$@"`)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if string(ssh.MarshalAuthorizedKey(key)) != client.Public+"\n" {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(must(ssh.ParsePrivateKey([]byte(host.Private))))
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(socket, config)
		}
	}()
	return s
}

func (s *server) serve(socket net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	s.logins <- socket
	go ssh.DiscardRequests(requests)
	for incoming := range channels {
		if incoming.ChannelType() == "direct-tcpip" {
			go forward(incoming)
		} else if channel, requests, err := incoming.Accept(); err == nil {
			go s.session(channel, requests)
		}
	}
}

func forward(incoming ssh.NewChannel) {
	var to struct {
		Host   string
		Port   uint32
		Origin []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(incoming.ExtraData(), &to)
	socket, err := net.Dial("tcp", net.JoinHostPort(to.Host, fmt.Sprint(to.Port)))
	if err != nil {
		_ = incoming.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer socket.Close()
	channel, requests, err := incoming.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(channel, socket); _ = channel.Close() }()
	_, _ = io.Copy(socket, channel)
}

// forking keeps a child from inheriting a script that is open for writing.
var forking sync.Mutex

func (s *server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	request := <-requests
	var payload struct{ Command string }
	if request == nil || ssh.Unmarshal(request.Payload, &payload) != nil {
		return
	}
	_ = request.Reply(true, nil)
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(payload.Command, protocol.AgentPath, filepath.Join(s.dir, "agent")))
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + s.dir + ":" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	stdin := must(cmd.StdinPipe())
	go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
	forking.Lock()
	_ = cmd.Start()
	forking.Unlock()
	_ = cmd.Wait()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}

func (s *server) program(t *testing.T, name, script string) {
	forking.Lock()
	defer forking.Unlock()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

func (s *server) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func (s *server) dial(t *testing.T) *Conn {
	conn := must(Dial(t.Context(), s.login))
	t.Cleanup(conn.Close)
	return conn
}
