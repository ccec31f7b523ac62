//go:build unix

package testscripts

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/localsim"
)

// patience ends a script that waits for something that never happens.
const patience = 2 * time.Minute

// cloud is one script's simulated cloud.
type cloud struct {
	*localsim.Cloud
	gate atomic.Pointer[gate]
}

// gate holds back the answers to some requests, which have taken effect by then.
type gate struct {
	prefix        string
	reached, open chan struct{}
}

type cloudKey struct{}

func cloudOf(ts *testscript.TestScript) *cloud { return ts.Value(cloudKey{}).(*cloud) }

// startCloud serves a cloud at $API. Its machines hang up on whoever calls $SSH.
func startCloud(env *testscript.Env) error {
	ssh, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		for conn, err := ssh.Accept(); err == nil; conn, err = ssh.Accept() {
			_ = conn.Close()
		}
	}()
	c := &cloud{Cloud: localsim.New()}
	c.SetSSHAddress(ssh.Addr().String())
	server := httptest.NewServer(c)
	env.Defer(func() {
		c.release()
		server.Close()
		_ = ssh.Close()
	})
	env.Values[cloudKey{}] = c
	env.Setenv("API", server.URL)
	env.Setenv("SSH", ssh.Addr().String())
	return nil
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.Cloud.ServeHTTP(w, r) // the answer is buffered until this method returns
	if g := c.gate.Load(); g != nil && strings.HasPrefix(r.Method+" "+r.URL.Path, g.prefix) {
		select {
		case g.reached <- struct{}{}:
		default:
		}
		<-g.open
	}
}

func (c *cloud) release() {
	if g := c.gate.Swap(nil); g != nil {
		close(g.open)
	}
}

func (c *cloud) list(w io.Writer) {
	for _, kind := range localapi.Kinds {
		for _, r := range c.List(kind) {
			line := fmt.Sprintf("%s %s running=%t", kind, r.Name, r.Running)
			for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
				line += " " + key + "=" + r.Labels[key]
			}
			_, _ = fmt.Fprintln(w, line)
		}
	}
}

func (c *cloud) writes() []string {
	return slices.DeleteFunc(c.Requests(), func(request string) bool { return strings.HasPrefix(request, "GET ") })
}

// cloudCommand works on the cloud behind Slipway's back.
//
//	cloud list                     print each resource, with its labels
//	cloud requests|writes          print all requests so far, or all but the reads
//	cloud delete|stop MACHINE
//	cloud label MACHINE KEY VALUE
//	cloud page-size N
//	cloud hold 'METHOD /PATH'      hold back the answers to requests that start so
//	cloud await                    wait until one is held
//	cloud release
func cloudCommand(ts *testscript.TestScript, args []string) {
	c := cloudOf(ts)
	switch fmt.Sprint(args[0], "/", len(args)-1) {
	case "list/0":
		c.list(ts.Stdout())
	case "requests/0":
		_, _ = fmt.Fprintln(ts.Stdout(), strings.Join(c.Requests(), "\n"))
	case "writes/0":
		_, _ = fmt.Fprintln(ts.Stdout(), strings.Join(c.writes(), "\n"))
	case "delete/1":
		ts.Check(c.DeleteMachine(args[1]))
	case "stop/1":
		ts.Check(c.Change(localapi.Machines, args[1], localapi.Patch{Running: new(false)}))
	case "label/3":
		ts.Check(c.Change(localapi.Machines, args[1], localapi.Patch{SetLabels: localapi.Labels{args[2]: args[3]}}))
	case "page-size/1":
		size, err := strconv.Atoi(args[1])
		ts.Check(err)
		c.SetPageSize(size)
	case "hold/1":
		c.gate.Store(&gate{prefix: args[1], reached: make(chan struct{}, 1), open: make(chan struct{})})
	case "await/0":
		select {
		case <-c.gate.Load().reached:
		case <-time.After(patience):
			ts.Fatalf("no such request came")
		}
	case "release/0":
		c.release()
	default:
		ts.Fatalf("no such cloud command: %q", args)
	}
}
