//go:build unix

package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/anexiasim"
	"github.com/slipway/slipway/internal/cloudscript"
)

// head begins each script's cluster.toml, and has five lines.
var head = fmt.Sprintf("name = 'demo'\nprovider = 'anexia'\ncloud.location = %q\ncloud.vlan = %q\ncloud.load_balancer = %q\n",
	anexiasim.Location, anexiasim.VLAN, anexiasim.LoadBalancer)

// TestScripts runs the built CLI against a simulated account for each script.
func TestScripts(t *testing.T) {
	const token = "token-of-the-account"
	cloudscript.Run(t, "anexia", func(env *testscript.Env) cloudscript.Cloud {
		a := &account{Cloud: anexiasim.New(token), dir: env.WorkDir, polled: make(chan struct{})}
		server := httptest.NewServer(a)
		env.Defer(func() {
			if server.Close(); len(a.Violations()) > 0 {
				t.Errorf("%s: %q", a.dir, a.Violations())
			}
		})
		env.Setenv("ANEXIA_ENDPOINT", server.URL+anexiasim.BasePath)
		env.Setenv("ANEXIA_TOKEN", token)
		return a.command
	})
}

type account struct {
	*anexiasim.Cloud
	dir string
	// polled is sent on when a task is asked after, if anyone waits for that.
	polled chan struct{}

	mu       sync.Mutex
	requests string
	// refusals are the statuses with which the next orders are answered.
	refusals []string
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.requests += r.Method + " " + r.URL.Path + "\n"
	var refusal string
	if len(a.refusals) > 0 && r.Method == http.MethodPost && strings.Contains(r.URL.Path, pathVMs) {
		refusal, a.refusals = a.refusals[0], a.refusals[1:]
	}
	a.mu.Unlock()
	refusal, late := strings.CutSuffix(refusal, "-late")
	if late {
		a.Change(func(c *anexiasim.Conditions) { c.Ahead += max(patience, reuseWithin) + time.Minute })
	}
	if status, err := strconv.Atoi(refusal); err == nil {
		http.Error(w, http.StatusText(status), status)
		return
	}
	a.Cloud.ServeHTTP(w, r)
	if strings.Contains(r.URL.Path, pathProgress) {
		select {
		case a.polled <- struct{}{}:
		default:
		}
	}
}

// writeFile writes cluster.toml. A line takes the place of the head's with that key, and a bare key drops it.
func (a *account) writeFile(lines []string) error {
	text := head
	for _, line := range lines {
		key, _, hasValue := strings.Cut(line, "=")
		text = regexp.MustCompile("(?m)^"+regexp.QuoteMeta(key)+" = .*").ReplaceAllString(text, "")
		if hasValue {
			text += line + "\n"
		}
	}
	return os.WriteFile(filepath.Join(a.dir, "cluster.toml"), []byte(text), 0o600)
}

// command works on the account behind Slipway's back.
//
//	cloud list            print "KIND NAME" and the addresses and template of each resource
//	cloud file LINE...    write cluster.toml
//	cloud requests        print the CLI's requests since the last time
//	cloud polled          wait until the CLI asks after a task
//	cloud refuse CODE...  answer the next orders so and make nothing; CODE-late also puts the clock past the plugin's patience
//	cloud add KIND NAME   add a resource
//	cloud off TEXT        switch off the VMs with that in their names
//	cloud set [WORD...]   replace the conditions; any word not named below is a shape, with one item to a page
func (a *account) command(args []string) (out string, err error) {
	switch args[0] {
	case "file":
		err = a.writeFile(args[1:])
	case "list":
		for _, r := range a.Resources() {
			if r.Kind == anexiasim.KindVM && r.VM.Hostname != "" {
				r.Name += fmt.Sprint(" ", r.VM.Network[0].IPs[0], " ", r.VM.TemplateID, " ", r.VM.DNS1, " ", r.VM.DNS2)
			}
			out += strings.Join(strings.Fields(fmt.Sprintln(r.Kind, r.Name, r.Part.Address, r.Part.IP, strings.Join(r.Tags, " "))), " ") + "\n"
		}
	case "requests", "refuse":
		a.mu.Lock()
		defer a.mu.Unlock()
		out, a.requests, a.refusals = a.requests, "", args[1:]
	case "polled":
		select {
		case <-a.polled:
		case <-time.After(5 * time.Minute):
			err = errors.New("no task was asked after")
		}
	case "add":
		a.Add(anexiasim.Resource{Kind: args[1], Name: args[2]})
	case "off":
		a.Edit(func(r *anexiasim.Resource) bool {
			r.Off = r.Off || r.Kind == anexiasim.KindVM && strings.Contains(r.Name, args[1])
			return true
		})
	case "set":
		a.Change(func(c *anexiasim.Conditions) {
			*c = anexiasim.Conditions{Ahead: c.Ahead}
			for _, word := range args[1:] {
				set(c, word)
			}
		})
	default:
		err = fmt.Errorf("unknown verb %q", args[0])
	}
	return out, err
}

func set(c *anexiasim.Conditions, word string) {
	switch word {
	case "stalled":
		c.Stalled = true
	case "slow-reservations":
		c.Reserving = func() { time.Sleep(200 * time.Millisecond) }
	case "no-prefix":
		c.NoCustomerPrefix = true
	case "no-volumes":
		c.NoVolumes = true
	case "failing-vms":
		c.VMFailure = "the datastore is full"
	case "failing-deployments":
		c.FailDeployments = true
	case "rotated-template":
		c.Withdrawn = []string{"debian-13-b11"}
	default:
		c.Shape, c.PageSize = anexiasim.Shape(word), 1
	}
}
