//go:build conformance

package awssim_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/awssim"
	"github.com/slipway/slipway/internal/conformance"
)

// project is a folder with a cluster file, in which the CLI runs with nothing of the user's in reach.
type project struct {
	conformance.Cluster
	t        *testing.T
	cli, dir string
	env      map[string]string
}

// newProject describes one control plane and one worker. The file's own keys go in extra.
func newProject(t *testing.T, suite conformance.Suite, url string, user awssim.User, variant conformance.Variant, extra string) *project {
	p := &project{t: t, cli: suite.CLI, dir: t.TempDir(), env: environment(url)}
	p.Cluster = conformance.Cluster{Name: "prod", Variant: variant, ControlPlanes: 1, Workers: 1, Tags: tags{"team": "first team"}}
	stray := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was called", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(stray.Close)
	maps.Copy(p.env, credentialsOf(user))
	maps.Copy(p.env, map[string]string{"HOME": t.TempDir(), "XDG_CACHE_HOME": filepath.Join(suite.Dir, "cache"), "HTTP_PROXY": stray.URL, "HTTPS_PROXY": stray.URL})
	file := "name = 'prod'\nprovider = 'aws'\ntags.team = 'first team'\n" + region + files[variant] + extra
	if variant != full { // whose pool is an inline table
		file += "workers.general.count = 1\n"
	}
	if err := os.WriteFile(filepath.Join(p.dir, "cluster.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return p
}

// run requires an exit status, and returns all that was printed.
func (p *project) run(status int, args ...string) string {
	p.t.Helper()
	// Short of the ten minutes for which the host retries, so that retrying in vain fails.
	limited, cancel := context.WithTimeout(p.t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(limited, p.cli, args...)
	cmd.Dir = p.dir
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("slipway %v: %v, want status %d\n%s", args, err, status, output[max(0, len(output)-2000):])
	}
	return string(output)
}

var (
	applying   = []string{"apply", "--yes", "--until", "infra"}
	planning   = []string{"plan", "--until", "infra", "--detailed-exitcode"}
	destroying = []string{"destroy", "--yes"}
)

// requireChanges requires that a plan shows each "kind.field".
func (p *project) requireChanges(want []string) {
	p.t.Helper()
	var plan struct {
		Changes []struct {
			Kind   string
			Fields []struct{ Name string }
		}
	}
	output := p.run(2, append(planning, "-o", "json")...)
	must(0, json.NewDecoder(strings.NewReader(output[strings.Index(output, "{"):])).Decode(&plan))
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			want = keep(want, func(name string) bool { return name != change.Kind+"."+field.Name })
		}
	}
	if len(want) > 0 {
		p.t.Errorf("the plan does not show %v:\n%s", want, output)
	}
}

// converge applies, and requires that neither a plan nor AWS's SDK finds fault afterwards.
func (p *project) converge(a account) {
	p.t.Helper()
	p.run(0, applying...)
	var state struct{ Cluster struct{ ID string } }
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(p.dir, ".slipway", p.Name, "state.json"))), &state))
	p.ID = state.Cluster.ID
	p.run(0, planning...)
	if err := a.readBack(p.Cluster); err != nil {
		p.t.Fatalf("reading the cluster back: %v", err)
	}
}
