//go:build e2e && linux

package e2e

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/bcrypt"
)

func init() {
	commands["serve-tinyproxy"], commands["serve-guarded"] = cmdServeTinyproxy, cmdServeGuarded
}

// cmdServeProxy serves, at $PROXY, a proxy that refuses everything, so that what
// should have gone past it fails. Each line of proxy.log is a host that it was asked for,
// and the file login-for-HOST has the last user and password that came with that.
func cmdServeProxy(ts *testscript.TestScript, _ bool, _ []string) {
	hosts, prefix := log.New(createLog(ts, "proxy.log"), "", 0), ts.MkAbs("login-for-")
	ts.Setenv("PROXY", serve(ts, outside+":0", "proxy-requests.log", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header["Authorization"] = r.Header["Proxy-Authorization"]
		if user, password, ok := r.BasicAuth(); ok {
			_ = os.WriteFile(prefix+r.URL.Hostname(), []byte(user+"\n"+password+"\n"), 0o600) // the script misses it
		}
		hosts.Println(r.Host)
		w.WriteHeader(http.StatusForbidden)
	})))
}

// cmdServeTinyproxy is `serve-tinyproxy USER PASSWORD`. It serves a real proxy at $PROXY, which logs
// to tinyproxy.log, and closes all else of the outside to machines. The nftables
// table "outside" counts their attempts to get past it.
func cmdServeTinyproxy(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("PROXY", "http://"+outside+":3128")
	// The tests' own namespace has no DNS in which to find the simulated cloud.
	writeFile(ts, "tinyproxy.conf", fmt.Sprintf("Listen %[1]s\nPort 3128\nTimeout 600\nMaxClients 100\nLogLevel Connect\nBasicAuth %s %s\nUpstream http %[1]s:80 \"api.hetzner.test\"\n", outside, args[0], args[1]))
	writeFile(ts, "outside.nft", `table ip outside {
	chain input {
		type filter hook input priority filter
		iifname != "lo" tcp flags & (syn | ack) == syn tcp dport != 3128 counter drop
	}
}
`)
	ts.Check(ts.Exec("nft", "--file", "outside.nft"))
	ts.Defer(func() { _ = exec.Command("nft", "delete", "table", "ip", "outside").Run() })
	startServer(ts, "3128", "tinyproxy.log", "tinyproxy", "-d", "-c", "tinyproxy.conf")
}

// cmdServeGuarded is `serve-guarded USER PASSWORD`. It serves what serve-upstream does once more: the
// mirror over TLS, at $TLS_MIRROR, and the images from real registries that want that login, over
// TLS at $GUARDED and without at $PLAIN. These log to guarded.log and plain.log.
func cmdServeGuarded(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp4", outside+":0")
	ts.Check(err)
	mirror := &http.Server{Handler: http.FileServer(http.Dir(ts.MkAbs("mirror")))}
	go func() { _ = mirror.ServeTLS(listener, ts.MkAbs("registry.crt"), ts.MkAbs("registry.key")) }() // until it is closed
	ts.Defer(func() { _ = mirror.Close() })
	ts.Setenv("TLS_MIRROR", "https://"+listener.Addr().String())

	hash, err := bcrypt.GenerateFromPassword([]byte(args[1]), bcrypt.MinCost)
	ts.Check(err)
	writeFile(ts, "htpasswd", args[0]+":"+string(hash)+"\n")
	start := func(variable, name, port, tls string) {
		ts.Setenv(variable, outside+":"+port)
		writeFile(ts, name+".yml", `version: 0.1
storage: {filesystem: {rootdirectory: registry}}
auth: {htpasswd: {realm: test, path: htpasswd}}
http: {addr: "`+outside+":"+port+`"`+tls+"}\n")
		startServer(ts, port, name+".log", "docker-registry", "serve", name+".yml")
	}
	start("GUARDED", "guarded", "5001", ", tls: {certificate: registry.crt, key: registry.key}")
	start("PLAIN", "plain", "5002", "")
}

func writeFile(ts *testscript.TestScript, name, content string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(content), 0o644))
}

// startServer runs a program until the script ends, and waits for it to listen at the outside's address.
func startServer(ts *testscript.TestScript, port, logName string, command ...string) {
	server := exec.Command(command[0], command[1:]...)
	server.Dir, server.Stdout = ts.MkAbs("."), createLog(ts, logName)
	server.Stderr = server.Stdout
	ts.Check(server.Start())
	ts.Defer(func() { _ = server.Process.Kill(); _ = server.Wait() })
	ts.Check(retry(func() error {
		conn, err := net.Dial("tcp4", outside+":"+port)
		if err == nil {
			err = conn.Close()
		}
		return err
	}))
}
