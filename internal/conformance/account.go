package conformance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
)

// DefaultMachines is the most that any scenario has at once, unless more are allowed.
const DefaultMachines = 10

// AccountOptions say what an author wants tested, and where.
type AccountOptions struct {
	// File is the author's cluster file, and Module the path of the plugin. Without
	// that, the file's provider is.
	File, Module string
	// Endpoints are each "URL" or "NAME=URL", and come before all other addresses.
	Endpoints []string
	// Scenarios names those to run. Empty means all.
	Scenarios []string
	// Machines is how large a cluster may grow, and at least [DefaultMachines].
	Machines int
	// Parallel is how many cases run at once. Zero leaves it to the endpoints.
	Parallel int
	// CLI is the absolute path of slipway.
	CLI string
}

// Account is a cloud that the suite cannot look into or rearrange, and in which
// others may have resources. All that is known of it comes from the traffic.
type Account struct {
	Plugin *host.PluginInfo
	// Endpoints has the base URL of each endpoint of the manifest.
	Endpoints map[string]*url.URL

	options AccountOptions
	file    authorsFile
	chosen  bool
	module  []byte
	lock    []byte
	report  *Report
}

// OpenAccount checks all that it can without a request.
func OpenAccount(ctx context.Context, options AccountOptions) (_ *Account, err error) {
	a := &Account{options: options, report: &Report{Results: []Result{}, Left: []string{}}}
	for _, name := range options.Scenarios {
		if !slices.Contains(scenarioNames(), name) {
			return nil, fmt.Errorf("there is no scenario %q; use one of %s", name, strings.Join(scenarioNames(), ", "))
		}
	}
	if a.file, err = readAuthorsFile(options.File); err != nil {
		return nil, err
	}
	path := cmp.Or(options.Module, a.file.module())
	if path == "" {
		return nil, fmt.Errorf("the provider in %s is no local .wasm file; name the one to test, as in `slipway plugin test plugin.wasm`", options.File)
	}
	if a.module, err = os.ReadFile(path); err != nil {
		return nil, fmt.Errorf("%w; build the plugin first, or name another .wasm file", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if a.Plugin, err = host.InspectPlugin(ctx, path, host.Options{}); err != nil {
		return nil, err
	}
	manifest := a.Plugin.Manifest
	if !slices.Contains(manifest.Interfaces, abi.InterfaceResource) {
		return nil, fmt.Errorf("plugin %s makes no resources, and the suite is about those; try it with `slipway validate` and `slipway apply`", manifest.Name)
	}
	a.file.anchor(manifest)
	if a.Endpoints, a.chosen, err = a.file.endpoints(manifest, options.Endpoints); err != nil {
		return nil, err
	}
	return a, nil
}

// IsFake reports whether there is no need to ask: the author has pointed every endpoint at
// loopback, and no secret goes there but the plugin's own.
func (a *Account) IsFake() bool {
	return a.chosen && a.loopback() && !borrowsCredential(a.Plugin.Manifest)
}

// loopback reports whether all endpoints are on this computer, as a fake's are.
func (a *Account) loopback() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(a.Endpoints)), func(u *url.URL) bool { return !isLoopback(u) })
}

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return err == nil && address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// parallel is how many cases run at once. A real account has quotas.
func (a *Account) parallel() int {
	if a.loopback() {
		return cmp.Or(a.options.Parallel, min(6*runtime.GOMAXPROCS(0), 16))
	}
	return cmp.Or(a.options.Parallel, 1)
}

func (a *Account) patience() time.Duration {
	if a.loopback() {
		return deadline
	}
	return 45 * time.Minute
}

// MostMachines is how many may exist at once, bastions aside.
func (a *Account) MostMachines() int { return a.options.Machines * a.parallel() }

// Progress is told how a test goes. Its functions are never called concurrently.
type Progress struct {
	// Began gets the pattern of the cluster files with which to tidy up after a kill.
	Began func(pattern string)
	Ended func(Result)
}

// Test runs the suite. Once ctx has ended, it
// only deletes what it made. An error means that no scenario has run.
func (a *Account) Test(ctx context.Context, progress Progress) (*Report, error) {
	dir, err := os.MkdirTemp("", "slipway-test-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if len(a.report.Left) == 0 {
			_ = os.RemoveAll(dir) // it is a temporary folder
		}
	}()
	s, err := a.session(ctx, dir)
	if err != nil {
		return nil, err
	}
	secrets := slices.Collect(maps.Values(s.Provider.Credentials))
	ready := &Report{}
	newCase(ctx, ready, secrets, nil).Run("ready", func(r Reporter) { s.try(r, Options{}, requireReady) })
	if ctx.Err() != nil {
		return nil, errors.New("interrupted before anything was made")
	} else if ready.Failed > 0 {
		// The suite's copy of the module is about to go.
		return nil, errors.New(strings.ReplaceAll(strings.Join(ready.Results[0].Messages, "\n"), s.Provider.Name, a.Plugin.Manifest.Name))
	}

	progress.Began(filepath.Join(dir, "test-*", "*", directDir, clusterFile))
	root := newCase(ctx, a.report, secrets, progress.Ended)
	run := func(wave []scenario, obstacle string) {
		each(root, wave, func(c scenario) string { return c.name }, func(r Reporter, c scenario) {
			if reason := cmp.Or(s.Provider.Inapplicable[c.name], obstacle); reason != "" {
				r.Skipf("%s", reason)
			}
			c.run(s, r)
		})
	}
	// A plugin that fails undisturbed is not given dozens more clusters to lose.
	first, rest := a.waves()
	run(first, "")
	obstacle := ""
	if slices.ContainsFunc(a.report.Results, func(r Result) bool { return r.Status == Failed && r.scenario() == basicScenario }) {
		obstacle = basicScenario + " must pass first"
	}
	run(rest, obstacle)
	a.report.finish(a.Plugin.Manifest, ctx.Err() != nil)
	return a.report, nil
}

// session grants the plugin its permissions, in the suite's folders alone.
func (a *Account) session(ctx context.Context, dir string) (s *session, err error) {
	if fmt.Sprintf("sha256:%x", sha256.Sum256(a.module)) != a.Plugin.Digest {
		return nil, errors.New("the module changed while it was read, so its permissions may not be those shown; run the command again")
	}
	// A copy, since the author may build again meanwhile.
	provider := filepath.Join(dir, "plugin.wasm")
	if err := errors.Join(os.WriteFile(provider, a.module, 0o600), writeFile(dir, table{"provider": provider})); err != nil {
		return nil, err
	}
	if _, err := host.InstallPlugin(ctx, filepath.Join(dir, clusterFile), host.InstallPluginOptions{}); err != nil {
		return nil, err
	}
	if a.lock, err = os.ReadFile(filepath.Join(dir, lockFile)); err != nil {
		return nil, err
	}
	s = &session{
		Suite: Suite{Module: a.module, CLI: a.options.CLI, Dir: dir},
		ctx:   ctx, manifest: a.Plugin.Manifest, slots: make(chan struct{}, a.parallel()), account: a,
	}
	// The cloud itself refuses user data that is too long.
	s.Provider = Provider{Name: provider, Credentials: a.credentials(), UserDataLimit: math.MaxInt}
	s.Provider.Inapplicable = a.unjudgeable(s)
	s.key, err = age.GenerateX25519Identity()
	return s, err
}

// credentials are the manifest's variables that hold a secret now.
func (a *Account) credentials() map[string]string {
	found := map[string]string{}
	for _, credential := range a.Plugin.Manifest.Permissions.Credentials {
		for _, name := range credential.Env {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" {
				found[name] = value
			}
		}
	}
	return found
}

// requireReady fails, before any write, on what would fail every scenario or endanger the account.
func requireReady(t *trial) {
	c := t.cluster("prod", Default)
	if o := c.run(faults{}, "validate"); o.status != 0 {
		t.Fatalf("the suite's copy of %s is not valid, so mend the original:\n%s", t.account.options.File, strings.TrimSpace(o.stderr))
	}
	claimed, err := t.relay.survey(c, randomWord(12))
	if err != nil {
		t.Fatalf("the plugin cannot list the cloud: %v", err)
	}
	if len(claimed) > 0 {
		t.Fatalf("nothing was changed, since the plugin would delete these for a cluster that has never existed:%s\nIt breaks the rule %s: %s",
			list(claimed), ruleOwner.Name, ruleOwner.Text)
	}
}
