//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/digitaloceansim"
)

func TestScripts(t *testing.T) {
	cloudscript.Run(t, "digitalocean", func(env *testscript.Env) cloudscript.Cloud {
		team := &team{Cloud: digitaloceansim.New(digitaloceansim.Options{Token: "token-that-writes", ReadOnlyToken: "token-that-reads"})}
		listener := httptest.NewServer(team)
		env.Defer(listener.Close)
		env.Setenv("DIGITALOCEAN_API_URL", listener.URL)
		env.Setenv("DIGITALOCEAN_ACCESS_TOKEN", "token-that-writes")
		return team.command
	})
}

type team struct {
	*digitaloceansim.Cloud
	mu       sync.Mutex
	requests []string
	// refusal is a request's method and path, and the status and the message that the next such gets.
	refusal []string
}

func (t *team) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, r.Method+" "+r.URL.Path+"\n")
	if t.refusal == nil || t.refusal[0] != r.Method || t.refusal[1] != r.URL.Path {
		t.Cloud.ServeHTTP(w, r)
		if r.Method == http.MethodPost && r.URL.Path == "/v2/vpcs" {
			t.Change(func(c *digitaloceansim.Conditions) { c.Lag = 0 })
		}
		return
	}
	status, _ := strconv.Atoi(t.refusal[2])
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, fmt.Sprintf(`{"id": "refused", "message": %q}`, t.refusal[3]), status)
	t.refusal = nil
}

// command is a script's `cloud`.
//
//	cloud list                              print "KIND NAME ID TAGS" for each resource, and the mishaps
//	cloud requests                          print the CLI's requests since the last time
//	cloud refuse METHOD PATH STATUS MESSAGE answer the next such request so
//	cloud lag                               leave everything out of lists until the CLI next asks for a VPC
//	cloud limit-keys | failing TYPE | team NAME | withdraw NAME...
//	cloud METHOD PATH [BODY...]             print the reply; the words of the body are joined
func (t *team) command(args []string) (out string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch args[0] {
	case "list":
		for _, r := range t.Resources() {
			out += strings.Join(append([]string{r.Kind, r.Name, r.ID}, r.Tags...), " ") + "\n"
		}
		out += strings.Join(t.Mishaps(), "; ")
	case "requests":
		out, t.requests = strings.Join(t.requests, ""), nil
	case "refuse":
		t.refusal = args[1:]
	case "lag":
		t.Change(func(c *digitaloceansim.Conditions) { c.Lag = time.Hour })
	case "limit-keys":
		t.Change(func(c *digitaloceansim.Conditions) { c.LimitKeyLists = true })
	case "failing":
		t.Change(func(c *digitaloceansim.Conditions) { c.Failing = args[1] })
	case "team":
		t.Change(func(c *digitaloceansim.Conditions) { c.Team = args[1] })
	case "withdraw":
		t.Change(func(c *digitaloceansim.Conditions) { c.Withdrawn = args[1:] })
	default:
		reply, err := t.Do(args[0], args[1], strings.Join(args[2:], ""))
		return string(reply), err
	}
	return out, nil
}
