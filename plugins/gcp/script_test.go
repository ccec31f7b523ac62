//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/gcpsim"
)

// TestScripts runs the built CLI against a simulated project for each script.
func TestScripts(t *testing.T) {
	cloudscript.Run(t, "gcp", func(env *testscript.Env) cloudscript.Cloud {
		const refreshToken = "the-refresh-token"
		p := &project{Cloud: gcpsim.New(refreshToken)}
		server := httptest.NewServer(p)
		env.Defer(server.Close)
		for name, value := range gcpsim.Env(server.URL) {
			env.Setenv(name, value)
		}
		file := filepath.Join(env.WorkDir, "credentials.json")
		env.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
		if err := os.WriteFile(file, []byte(gcpsim.CredentialsFile(refreshToken, server.URL)), 0o600); err != nil {
			env.T().Fatal(err)
		}
		return p.command
	})
}

type project struct {
	*gcpsim.Cloud
	// throttles, races and denials are how many are still to come.
	throttles, races, denials atomic.Int64
}

func (p *project) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == "POST" && strings.HasSuffix(r.URL.Path, "/instances") && p.throttles.Load() > 0 {
		p.throttles.Add(-1)
		gcpsim.Throttle(w, r)
		return
	}
	if strings.HasSuffix(r.URL.Path, gcpsim.Project+":setIamPolicy") && p.races.Load() > 0 {
		p.Grant("roles/compute.viewer", fmt.Sprintf("user:racer-%d@example.com", p.races.Add(-1)), true)
	}
	if strings.HasSuffix(r.URL.Path, ".gserviceaccount.com:getIamPolicy") && p.denials.Load() > 0 {
		p.denials.Add(-1)
		http.Error(w, `{"error": {"code": 403, "status": "PERMISSION_DENIED",
			"message": "Permission 'iam.serviceAccounts.getIamPolicy' denied on resource (or it may not exist)."}}`, http.StatusForbidden)
		return
	}
	p.Cloud.ServeHTTP(w, r)
}

// command works on the project behind Slipway's back.
//
//	cloud list                          print "KIND PATH" for each resource
//	cloud fail VERB KIND CODE...        end the next such operations with those errors
//	cloud throttle N | race N           answer the next N requests for an instance with a 403, or change
//	                                    the project's policy between the next N reads and their writes
//	cloud deny N                        answer the next N reads of an account's policy as if it were not there yet
//	cloud withdraw NAME...              take images or types off offer
//	cloud due                           print how many of each are still to come
//	cloud grant ROLE MEMBER
//	cloud network NAME RANGE
//	cloud instance NAME DESCRIPTION SUBNETWORK
//	cloud services UID TAG INSTANCE     make the CCM's load balancers
//	cloud disk DIR NAME LABELS INSTANCE
//	cloud METHOD PATH [BODY...]         print the reply; the words of the body are joined
func (p *project) command(args []string) (out string, err error) {
	switch args[0] {
	case "list":
		for _, r := range p.Resources() {
			out += r.Kind + " " + r.Path + "\n"
		}
	case "fail":
		p.Change(func(c *gcpsim.Conditions) { c.Failures = map[string][]string{args[1] + " " + args[2]: args[3:]} })
	case "throttle", "race", "deny":
		var n int64
		n, err = strconv.ParseInt(args[1], 10, 64)
		map[string]*atomic.Int64{"throttle": &p.throttles, "race": &p.races, "deny": &p.denials}[args[0]].Store(n)
	case "due":
		failures := 0
		p.Change(func(c *gcpsim.Conditions) {
			for _, codes := range c.Failures {
				failures += len(codes)
			}
		})
		out = fmt.Sprintln(failures, "failures,", max(0, p.throttles.Load()), "throttles,", p.races.Load(), "races,", max(0, p.denials.Load()), "denials")
	case "withdraw":
		p.Change(func(c *gcpsim.Conditions) { c.Withdrawn = args[1:] })
	case "grant":
		p.Grant(args[1], args[2], true)
	case "network":
		_, err = p.AddNetwork(args[1], args[2])
	case "instance":
		err = p.AddInstance(args[1], args[2], args[3])
	case "services":
		err = p.AddServices(args[1], args[2], args[3])
	case "disk":
		err = p.AddDisk(args[1], args[2], args[3], args[4])
	default:
		reply, err := p.Do(args[0], args[1], strings.Join(args[2:], ""))
		text, _ := json.Marshal(reply) // it came from JSON
		return string(text), err
	}
	return out, err
}
