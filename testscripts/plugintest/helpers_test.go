//go:build unix

// Package plugintest runs `slipway plugin test` as an author does, against the scaffold's fake cloud.
package plugintest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/scaffold/acme/fake"
	"github.com/slipway/slipway/internal/testcli"
)

const (
	token = "canary-token-5hT8wQ2nVx"
	// Of the author's name, state and protect, none may reach the suite's clusters.
	clusterFile = "name = 'prod'\nprovider = './plugin.wasm'\nprotect = true\nstate = 'kept'\napi.load_balancer = 'none'\nworkers.web.type = 'medium'\n"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bench is a CLI, and a folder for its cache.
type bench struct{ cli, cache string }

func newBench(t *testing.T) bench { return bench{testcli.Path(t), t.TempDir()} }

// author has a folder with a plugin, and a cloud that already holds a network of someone's.
type author struct {
	bench
	t        *testing.T
	dir, url string
	env      []string
	cloud    *fake.Cloud
	writes   atomic.Int32
	// onWrite, if set, is called after each write with their number.
	onWrite atomic.Pointer[func(int32)]
}

func (b bench) author(t *testing.T, module string, settings ...func(*fake.Cloud)) *author {
	a := &author{bench: b, t: t, dir: t.TempDir(), cloud: fake.New(token)}
	for _, set := range settings {
		set(a.cloud) // before it is served
	}
	body := `{"name": "prod", "cidr": "10.9.0.0/16", "labels": {"slipway-cluster": "prod", "slipway-id": "aaaaaaaaaaaa", "slipway-task": "prod"}}`
	request := httptest.NewRequest(http.MethodPost, "/v1/networks", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	a.cloud.ServeHTTP(httptest.NewRecorder(), request)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.cloud.ServeHTTP(w, r); r.Method != http.MethodGet {
			if n, f := a.writes.Add(1), a.onWrite.Load(); f != nil {
				(*f)(n)
			}
		}
	}))
	t.Cleanup(server.Close)
	a.url = server.URL + "/v1"

	wasm, err := os.ReadFile(module)
	check(t, err)
	a.write("plugin.wasm", string(wasm))
	a.write("cluster.toml", clusterFile)
	check(t, os.Mkdir(filepath.Join(a.dir, "tmp"), 0o700))
	a.env = []string{
		"HOME=" + a.dir, "TMPDIR=" + filepath.Join(a.dir, "tmp"), "XDG_CACHE_HOME=" + b.cache,
		"ACME_TOKEN=" + token, "ACME_ENDPOINT=" + a.url, "ACME_URL=" + a.url,
	}
	return a
}

func (a *author) write(name, text string) {
	check(a.t, os.WriteFile(filepath.Join(a.dir, name), []byte(text), 0o644))
}

// start returns a function that waits for the command, and requires its status and a pattern in its output.
func (a *author) start(args ...string) (*os.Process, func(status int, pattern string) string) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(a.t.Context(), a.cli, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = a.dir, a.env, &stdout, &stderr
	check(a.t, cmd.Start())
	return cmd.Process, func(status int, pattern string) string {
		a.t.Helper()
		_ = cmd.Wait() // the status tells
		output := stdout.String() + stderr.String()
		if got := cmd.ProcessState.ExitCode(); got != status || !regexp.MustCompile(pattern).MatchString(output) || strings.Contains(output, token) {
			a.t.Fatalf("%q: want status %d, %q and no token, got %d:\n%s", args, status, pattern, got, output)
		}
		return stdout.String()
	}
}

func (a *author) run(status int, pattern string, args ...string) string {
	a.t.Helper()
	_, wait := a.start(args...)
	return wait(status, pattern)
}

func (a *author) test(status int, pattern string, args ...string) string {
	a.t.Helper()
	return a.run(status, pattern, append([]string{"plugin", "test"}, args...)...)
}

func (a *author) report(status int, args ...string) *conformance.Report {
	a.t.Helper()
	report := &conformance.Report{}
	check(a.t, json.Unmarshal([]byte(a.test(status, "", append(args, "-o", "json")...)), report))
	return report
}

// requireTidy requires that the cloud and the author's folder are as they were.
func (a *author) requireTidy() {
	a.t.Helper()
	if networks, servers := a.cloud.Networks(), a.cloud.Servers(); len(networks) != 1 || networks[0].Name != "prod" || len(servers) > 0 {
		a.t.Errorf("the cloud has %+v and %+v", networks, servers)
	}
	for _, pattern := range []string{"tmp/*", "slipway.lock", "kept", ".slipway"} {
		if left, _ := filepath.Glob(filepath.Join(a.dir, pattern)); len(left) > 0 {
			a.t.Errorf("%q is left", left)
		}
	}
}

// requirePasses runs the whole suite.
func (a *author) requirePasses() {
	passed, notRun := map[string]bool{}, map[string]bool{}
	report := a.report(0)
	if report.OwnListOnly {
		a.t.Error("the suite did not follow the traffic")
	}
	for _, result := range report.Results {
		scenario, _, _ := strings.Cut(result.Name, "/")
		passed[scenario] = result.Status == conformance.Passed
		notRun[scenario] = result.Status == conformance.NotRun && result.Reason != ""
	}
	for scenario := range strings.FieldsSeq("02-neighbours 04-kill 04-kill-destroy 04-dropped-replies 04-server-errors 05-lifecycle " +
		"10-throttling 11-credentials 11-unknown-type 12-user-data 13-canaries 19-pages offline shrink") {
		if !passed[scenario] {
			a.t.Errorf("%s did not pass", scenario)
		}
	}
	for scenario := range strings.FieldsSeq("01-blocker 01-sweep 10-hundred-machines 11-quota 15-ccm 21-lag 22-foreign-tag drift roll size") {
		if !notRun[scenario] {
			a.t.Errorf("%s cannot be judged, and is not reported so", scenario)
		}
	}
	a.requireTidy()
}
