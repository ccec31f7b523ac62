//go:build unix

package testscripts

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/internal/sshsim"
)

func init() {
	commands["servers"], commands["server"] = command(1, startServers), command(2, changeServer)
}

// racks holds each script's servers, by name.
var racks sync.Map

// servers NAME... starts an SSH server for each, whose "/" is the folder NAME. They let the
// user "admin" in with the key in the file id. $PORT_NAME is set, and filled in in cluster files.
func startServers(ts *testscript.TestScript, names []string) {
	user, private := sshsim.NewKey()
	block, err := ssh.MarshalPrivateKey(private, "")
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("id"), pem.EncodeToMemory(block), 0o600))
	rack := map[string]*sshsim.Server{}
	racks.Store(ts, rack)
	var ports []string
	for _, name := range names {
		key, _ := sshsim.NewKey()
		server, err := sshsim.Start(ts.MkAbs(name), sshsim.Settings{HostKeys: []ssh.Signer{key}, User: "admin", Authorized: []ssh.PublicKey{user.PublicKey()}})
		ts.Check(err)
		ts.Defer(server.Close)
		rack[name], ports = server, append(ports, "$PORT_"+name, fmt.Sprint(server.Address().Port()))
		ts.Setenv("PORT_"+name, fmt.Sprint(server.Address().Port()))
	}
	files, err := filepath.Glob(ts.MkAbs("*.toml"))
	ts.Check(err)
	for _, file := range files {
		ts.Check(os.WriteFile(file, []byte(strings.NewReplacer(ports...).Replace(ts.ReadFile(file))), 0o644))
	}
}

// server NAME VERB acts on one. With "known" it prints its line for known_hosts, and with "forwarded" where it has connected to.
func changeServer(ts *testscript.TestScript, args []string) {
	rack, _ := racks.Load(ts)
	server := rack.(map[string]*sshsim.Server)[args[0]]
	if args[1] == "forwarded" {
		_, _ = fmt.Fprintln(ts.Stdout(), strings.Join(server.Forwarded(), "\n"))
		return
	}
	server.Change(func(s *sshsim.Settings) {
		switch args[1] {
		case "known":
			_, _ = fmt.Fprintln(ts.Stdout(), knownhosts.Line([]string{server.Address().String()}, s.HostKeys[0].PublicKey()))
		case "rekey":
			key, _ := sshsim.NewKey()
			s.HostKeys = []ssh.Signer{key}
		case "down", "up":
			s.Down = args[1] == "down"
		case "no-forwarding":
			s.NoForwarding = true
		default:
			ts.Fatalf("a server cannot %s", args[1])
		}
	})
}
