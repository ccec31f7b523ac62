//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/cloudscript"
	"github.com/slipway/slipway/internal/hetznersim"
)

// TestScripts runs the built CLI against a simulated project for each script.
func TestScripts(t *testing.T) {
	cloudscript.Run(t, "hetzner", func(env *testscript.Env) cloudscript.Cloud {
		p := &project{Cloud: hetznersim.New(hetznersim.Options{Token: "token-that-writes", ReadOnlyToken: "token-that-reads"})}
		p.refusals = map[string]string{}
		listener := httptest.NewServer(p)
		env.Defer(listener.Close)
		mirror := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(env.WorkDir, "mirror"))))
		env.Defer(mirror.Close)
		env.Setenv("MIRROR", mirror.URL)
		env.Setenv("HCLOUD_ENDPOINT", listener.URL+hetznersim.BasePath)
		env.Setenv("HCLOUD_TOKEN", "token-that-writes")
		return p.command
	})
}

type project struct {
	*hetznersim.Cloud
	mu       sync.Mutex
	requests []string
	// refusals maps the end of a path to the error code that its next request gets.
	refusals map[string]string
}

func (p *project) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests = append(p.requests, r.Method+" "+r.URL.Path+"\n")
	code, refused := p.refusals[path.Base(r.URL.Path)]
	delete(p.refusals, path.Base(r.URL.Path))
	p.mu.Unlock()
	if refused {
		http.Error(w, fmt.Sprintf(`{"error": {"code": %q, "message": "not now"}}`, code), http.StatusUnprocessableEntity)
		return
	}
	p.Cloud.ServeHTTP(w, r)
}

// command works on the project behind Slipway's back.
//
//	cloud list                       print "KIND NAME ID LABELS" for each resource
//	cloud requests                   print the CLI's requests since the last time
//	cloud quota N | sold-out TYPE
//	cloud withdraw NAME...           take types and images off offer
//	cloud refuse ACTION CODE         answer the next such request with that error
//	cloud claim NAME ID              make a loose volume as the CSI driver of the cluster "demo" with that ID would
//	cloud METHOD PATH [BODY...]      print the reply; the words of the body are joined
func (p *project) command(args []string) (out string, _ error) {
	switch args[0] {
	case "list":
		for _, r := range p.Resources() {
			out += fmt.Sprintf("%s %s %d", r.Kind, r.Name, r.ID)
			for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
				out += " " + key + "=" + r.Labels[key]
			}
			out += "\n"
		}
	case "requests":
		p.mu.Lock()
		out, p.requests = strings.Join(p.requests, ""), nil
		p.mu.Unlock()
	case "quota":
		most, err := strconv.Atoi(args[1])
		p.Change(func(c *hetznersim.Conditions) { c.MaxServers = &most })
		return "", err
	case "refuse":
		p.mu.Lock()
		p.refusals[args[1]] = args[2]
		p.mu.Unlock()
	case "withdraw":
		p.Change(func(c *hetznersim.Conditions) { c.Withdrawn = args[1:] })
	case "claim":
		return "", p.claim(args[1], args[2])
	case "sold-out":
		p.Change(func(c *hetznersim.Conditions) { c.SoldOut = args[1] })
	default:
		reply, err := p.Do(args[0], args[1], strings.Join(args[2:], ""))
		return string(reply), err
	}
	return out, nil
}

func (p *project) claim(name, clusterID string) error {
	offered, err := addons(abi.AddonsRequest{Cluster: abi.Cluster{Name: "demo", ID: clusterID, CSI: true}})
	if err != nil {
		return err
	}
	var values struct {
		Controller struct{ VolumeExtraLabels map[string]string }
	}
	if err := json.Unmarshal(offered.Charts[0].Values, &values); err != nil {
		return err
	}
	values.Controller.VolumeExtraLabels["managed-by"] = "csi-driver"
	body, err := json.Marshal(object{"name": name, "size": 10, "location": "fsn1", "labels": values.Controller.VolumeExtraLabels})
	if err == nil {
		_, err = p.Do("POST", "/volumes", string(body))
	}
	return err
}
