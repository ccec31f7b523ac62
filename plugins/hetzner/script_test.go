//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/testcli"
)

// TestScripts runs the built CLI against a simulated project for each script.
func TestScripts(t *testing.T) {
	bin, cache := t.TempDir(), t.TempDir()
	cli, err := filepath.Abs(testcli.Path(t))
	if err == nil {
		err = os.Symlink(cli, filepath.Join(bin, "slipway"))
	}
	if err != nil {
		t.Fatal(err)
	}
	// The first command compiles the plugin for all that follow.
	warm := exec.Command(cli, "init", "hetzner", "--name", "demo")
	warm.Dir, warm.Env = t.TempDir(), []string{"XDG_CACHE_HOME=" + cache, "HOME=" + t.TempDir()}
	if out, err := warm.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"cloud": cloudCommand, "capture": captureCommand, "edit": editCommand,
		},
		Setup: func(env *testscript.Env) error {
			p := &project{Cloud: hetznersim.New(hetznersim.Options{Token: "token-that-writes", ReadOnlyToken: "token-that-reads"})}
			p.refusals = map[string]string{}
			listener := httptest.NewServer(p)
			env.Defer(listener.Close)
			mirror := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(env.WorkDir, "mirror"))))
			env.Defer(mirror.Close)
			env.Setenv("MIRROR", mirror.URL)
			env.Values[projectKey{}] = p
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("XDG_CACHE_HOME", cache)
			env.Setenv("HCLOUD_ENDPOINT", listener.URL+hetznersim.BasePath)
			env.Setenv("HCLOUD_TOKEN", "token-that-writes")
			return nil
		},
	})
}

type projectKey struct{}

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

// cloudCommand works on the project behind Slipway's back.
//
//	cloud list                       print "KIND NAME ID LABELS" for each resource
//	cloud requests                   print the CLI's requests since the last time
//	cloud quota N | sold-out TYPE
//	cloud withdraw NAME...           take types and images off offer
//	cloud refuse ACTION CODE         answer the next such request with that error
//	cloud claim NAME ID              make a loose volume as the CSI driver of the cluster "demo" with that ID would
//	cloud METHOD PATH [BODY...]      print the reply; the words of the body are joined
func cloudCommand(ts *testscript.TestScript, _ bool, args []string) {
	p := ts.Value(projectKey{}).(*project)
	var out string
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
		ts.Check(err)
		p.Change(func(c *hetznersim.Conditions) { c.MaxServers = &most })
	case "refuse":
		p.mu.Lock()
		p.refusals[args[1]] = args[2]
		p.mu.Unlock()
	case "withdraw":
		p.Change(func(c *hetznersim.Conditions) { c.Withdrawn = args[1:] })
	case "claim":
		offered, err := addons(abi.AddonsRequest{Cluster: abi.Cluster{Name: "demo", ID: args[2], CSI: true}})
		ts.Check(err)
		var values struct {
			Controller struct{ VolumeExtraLabels map[string]string }
		}
		ts.Check(json.Unmarshal(offered.Charts[0].Values, &values))
		values.Controller.VolumeExtraLabels["managed-by"] = "csi-driver"
		body, err := json.Marshal(object{"name": args[1], "size": 10, "location": "fsn1", "labels": values.Controller.VolumeExtraLabels})
		ts.Check(err)
		_, err = p.Do("POST", "/volumes", string(body))
		ts.Check(err)
	case "sold-out":
		p.Change(func(c *hetznersim.Conditions) { c.SoldOut = args[1] })
	default:
		reply, err := p.Do(args[0], args[1], strings.Join(args[2:], ""))
		ts.Check(err)
		out = string(reply)
	}
	_, err := fmt.Fprint(ts.Stdout(), out)
	ts.Check(err)
}

// capture VARIABLE PATTERN sets the variable to the pattern's group in stdout.
func captureCommand(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout has no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// edit OLD NEW replaces text that cluster.toml has exactly once.
func editCommand(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile("cluster.toml")
	if strings.Count(text, args[0]) != 1 {
		ts.Fatalf("cluster.toml does not have %q exactly once", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs("cluster.toml"), []byte(strings.Replace(text, args[0], args[1], 1)), 0o600))
}
