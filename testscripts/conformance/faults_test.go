//go:build conformance

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/testcli"
)

const token = "canary-token-9fJ2mQx7LpR4vTzW"

// TestConformanceCatchesFaults gives one scenario at a time a plugin or a cloud
// with one mistake, and requires that the scenario fails for that very reason.
func TestConformanceCatchesFaults(t *testing.T) {
	dir := t.TempDir()
	module := buildFaulty(t, dir)
	cli := testcli.Build(t, dir, map[string][]byte{"local": module})
	// With no scenario the suite only compiles the module, which all the rest would do at once.
	if got := record("none", func(r conformance.Reporter) {
		conformance.Suite{Provider: local(), Module: module, CLI: cli, Dir: dir}.Run(t.Context(), r)
	}); got != "" {
		t.Fatal(got)
	}
	var group sync.WaitGroup
	defer group.Wait()
	for _, c := range []struct{ scenario, fault, want string }{
		{"01-sweep/delete-volumes", "", `these are left:\s+machines/leftovers`},
		{"01-blocker", "hides-blocker", `does not name its blocker`},
		{"01-blocker", "retries", `want a failure within 8 tries`},
		{"02-neighbours", "sweeps-by-name", `after destroy, these are gone:\s+machines/prod-`},
		{"04-kill/write-01", "labels-late", `killed at POST /v1/networks.* the cloud has .*networks:2`},
		{"04-dropped-replies/default", "labels-late", `the cloud has .*networks:([2-9]|1\d)`},
		{"04-server-errors", "gives-up", `status 502`},
		{"05-lifecycle/default", "trusts-order", `(?s)the plan is not empty.*blocked`},
		{"10-hundred-machines", "chatty", `too many requests`},
		{"10-throttling", "gives-up", `not waited out`},
		{"11-quota", "retries", `asked for again`},
		{"11-quota", "own-words", `want a failure with the cloud's message`},
		{"11-quota", "no-mend", `does not say what to do next`},
		{"11-unknown-type", "any-type", `want a quick failure before any write`},
		{"11-credentials/wrong", "", `want one of the cloud's messages \["the token is unknown"\], and then what to do`},
		{"12-user-data/default", "join-token", `holds a join token`},
		{"13-canaries", "keeps-key", `the file \.slipway/.* holds \["state\.host_keys`},
		{"15-ccm/default", "careless-ccm", `(?s)has no version.*no --cloud-provider.*cloud\.conf, which is not mounted`},
		{"19-pages/default", "first-page", `after apply, the plan is not empty|.slipway plan.* ended with status 1`},
		{"21-lag/plan", "lags-longer", `right after apply, the plan is not empty|.slipway plan.* ended with status 1`},
		{"22-foreign-tag/default", "replaces-tags", `took the foreign tag from:\s+machines/`},
		{"22-foreign-rule", "", `(?s)with a foreign rule, the plan is not empty.*198\.51\.100\.77`},
		{"drift/machine.running", "blind", `does not show the drift`},
		{"drift/machine.running", "forgotten-drift", `network\.range is compared, but has no drift`},
		{"roll/calm", "only-disowns", `after a roll, these are left of prod-`},
		{"shrink", "only-disowns", `after shrinking, the cloud has .*machines:10`},
		// These two do not apply to the real plugin, so it cannot show that they can pass.
		{"15-ccm", "", ""},
		{"21-lag", "", ""},
	} {
		name := strings.ReplaceAll(c.scenario, "/", "-") + "-" + c.fault
		group.Go(func() {
			t.Run(strings.TrimSuffix(name, "-"), func(t *testing.T) {
				provider := local()
				provider.Inapplicable, provider.Credentials = nil, map[string]string{"ACME_TOKEN": token}
				provider.New = func(options conformance.Options) (conformance.Cloud, error) {
					if c.fault == "lags-longer" {
						options.Lag *= 1000
					}
					return faulty{newCloud(options), c.fault}, nil
				}
				got := record(c.scenario, func(r conformance.Reporter) {
					conformance.Suite{Provider: provider, Module: module, CLI: cli, Dir: dir}.Run(t.Context(), r)
				})
				if (got == "") != (c.want == "") || !regexp.MustCompile(c.want).MatchString(got) {
					t.Errorf("want failures that match %q, got:\n%s", c.want, got)
				}
			})
		})
	}
}

// buildFaulty builds plugins/local with testdata/faults.go laid over it.
func buildFaulty(t *testing.T, dir string) []byte {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	plugin, err := filepath.Abs("../../plugins/local")
	check(err)
	_, err = os.ReadDir(plugin) // go test reuses a result until what the test itself opened changes
	check(err)
	main, err := os.ReadFile(filepath.Join(plugin, "main.go"))
	check(err)
	faults, err := os.ReadFile("testdata/faults.go")
	check(err)
	replace := map[string]string{}
	for name, source := range map[string][]byte{
		"main.go":   bytes.Replace(main, []byte("Validate:  validate,"), []byte("Validate: careless, CCM: ccm,"), 1),
		"faults.go": faults,
	} {
		replace[filepath.Join(plugin, name)] = filepath.Join(dir, name)
		check(os.WriteFile(filepath.Join(dir, name), source, 0o644))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(err)
	overlayFile, out := filepath.Join(dir, "faulty.json"), filepath.Join(dir, "faulty.wasm")
	check(os.WriteFile(overlayFile, overlay, 0o644))
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-buildmode=c-shared", "-overlay", overlayFile, "-o", out, ".")
	cmd.Dir, cmd.Env, cmd.Stderr = plugin, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"), t.Output()
	check(cmd.Run())
	module, err := os.ReadFile(out)
	check(err)
	return module
}

// faulty is the local cloud, with a file that asks the plugin for a fault.
type faulty struct {
	*cloud
	fault string
}

func (f faulty) File(variant conformance.Variant) (string, error) {
	file, err := f.cloud.File(variant)
	return file + fmt.Sprintf("cloud.fault = %q\n", f.fault), err
}

// ServeHTTP refuses a wrong token, for which the plugin knows no mend.
func (f faulty) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+token {
		http.Error(w, `{"message": "the token is unknown"}`, http.StatusUnauthorized)
		return
	}
	f.cloud.ServeHTTP(w, r)
}

// Plant also makes leftovers and volumes, for which the plugin never looks, and a
// rule in a set that the plugin takes to be all its own.
func (f faulty) Plant(what conformance.Planting, cluster conformance.Cluster) error {
	switch {
	case f.fault == "" && (what == conformance.Leftovers || what == conformance.Volumes):
		return f.Add(localapi.Machines, localapi.Spec{Name: string(what), Network: "zulu"})
	case what == conformance.Rule:
		rules := append(f.owned(localapi.Networks, cluster)[0].Blocked, netip.MustParsePrefix(conformance.ForeignRange))
		return f.patch(localapi.Networks, localapi.Patch{Blocked: &rules})(cluster)
	}
	return f.cloud.Plant(what, cluster)
}

func (f faulty) Drifts() []conformance.Drift {
	return slices.DeleteFunc(f.cloud.Drifts(), func(d conformance.Drift) bool { return f.fault == "forgotten-drift" && d.Field == "range" })
}

// record runs the cases at and below a path, and returns their failures.
func record(path string, run func(conformance.Reporter)) string {
	var failures strings.Builder
	var mu sync.Mutex
	recorder{path: append([]string{""}, strings.Split(path, "/")...), fail: func(message string) {
		mu.Lock()
		defer mu.Unlock()
		failures.WriteString(message + "\n")
	}}.Run("", run)
	return failures.String()
}

type recorder struct {
	path []string
	fail func(string)
}

func (r recorder) Run(name string, run func(conformance.Reporter)) {
	if len(r.path) > 0 {
		if r.path[0] != name {
			return
		}
		r.path = r.path[1:]
	}
	var group sync.WaitGroup
	group.Go(func() { run(r) })
	group.Wait()
}

func (r recorder) Logf(string, ...any) {}

func (r recorder) Errorf(format string, args ...any) { r.fail(fmt.Sprintf(format, args...)) }

func (r recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r recorder) Skipf(format string, args ...any) { r.Fatalf("skipped: "+format, args...) }
