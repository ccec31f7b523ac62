//go:build e2e && linux

// Package e2e runs the built CLI on real clusters, of the local cloud and of
// simulated ones. `make e2e` runs the scripts in quick,
// and `make e2e-long` those in long.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	// Nothing in a test can then reach beyond this process's own network namespace.
	err := isolate()
	if err == nil && (os.Getenv("SLIPWAY_BIN") == "" || os.Getenv("SLIPWAY_BUNDLE") == "" || os.Getenv("SLIPWAY_SIMULATED_BUNDLE") == "") {
		err = errors.New("SLIPWAY_BIN, SLIPWAY_BUNDLE and SLIPWAY_SIMULATED_BUNDLE must be set; run `make e2e`")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestE2E(t *testing.T) { runScripts(t, "quick") }

// oneCluster keeps the scripts, which testscript runs in parallel, one at a time.
var oneCluster sync.Mutex

// testKey names the script's own test, for servers that are stopped when that ends.
type testKey struct{}

// commands are the scripts' own. A file may add to them while it is initialised.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	"roster": cmdRoster, "capture": cmdCapture, "eventually": cmdEventually, "kill-at": cmdKillAt, "host-is-clean": cmdHostIsClean,
	"serve-upstream": cmdServeUpstream, "serve-proxy": cmdServeProxy, "simulate-hetzner": cmdSimulateHetzner, "simulator-is-empty": cmdSimulatorIsEmpty,
	"delete-hetzner-server": cmdDeleteHetznerServer, "expire-certificates": cmdExpireCertificates, "writer": cmdWriter,
}

func runScripts(t *testing.T, dir string) {
	tools, err := filepath.Abs("tools")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Cmds:                commands,
		Setup: func(env *testscript.Env) error {
			oneCluster.Lock()
			env.Defer(oneCluster.Unlock)
			bin, bundle := os.Getenv("SLIPWAY_BIN"), os.Getenv("SLIPWAY_BUNDLE")
			for name, value := range map[string]string{
				"PATH":              strings.Join([]string{filepath.Dir(bin), filepath.Join(bundle, "bin"), tools, os.Getenv("PATH")}, ":"),
				"SLIPWAY_BUNDLE":    bundle,
				"SLIPWAY_LOCAL_DIR": filepath.Join(env.WorkDir, "cloud"),
				"HOME":              filepath.Join(env.WorkDir, "home"),
				"KUBECONFIG":        filepath.Join(env.WorkDir, "kubeconfig"),
			} {
				env.Setenv(name, value)
			}
			env.Setenv("SLIPWAY_SIMULATED_BUNDLE", os.Getenv("SLIPWAY_SIMULATED_BUNDLE"))
			env.Values[testKey{}] = env.T()
			env.Values[simulationKey{}] = &simulation{}
			env.Values[writerKey{}] = &writer{}
			before, err := surveyHost()
			env.Values[hostKey{}] = before
			env.Defer(func() { keepLogs(env); demolish(env) })
			return err
		},
	})
}

// keepLogs copies the state and the logs of the machines that a failed script left
// to $SLIPWAY_TEST_LOGS, if that is set.
func keepLogs(env *testscript.Env) {
	dir := os.Getenv("SLIPWAY_TEST_LOGS")
	if dir == "" {
		return
	}
	cmd := exec.Command("tools/keep-logs", env.WorkDir, filepath.Join(dir, filepath.Base(env.WorkDir)))
	if output, err := cmd.CombinedOutput(); err != nil {
		env.T().Log("keeping the logs:", err, string(output))
	}
}

// demolish removes what a failed script left running, whatever it did to the state.
func demolish(env *testscript.Env) {
	dir := filepath.Join(env.WorkDir, "demolish")
	networks, _ := filepath.Glob(filepath.Join(env.WorkDir, "cloud", "networks", "*-*"))
	for _, network := range networks {
		base := filepath.Base(network)
		name, id := base[:strings.LastIndex(base, "-")], base[strings.LastIndex(base, "-")+1:]
		_ = os.MkdirAll(dir, 0o755)
		_ = os.WriteFile(filepath.Join(dir, "cluster.toml"), fmt.Appendf(nil, "name = %q\nprovider = \"local\"\n", name), 0o644)
		cmd := exec.Command(os.Getenv("SLIPWAY_BIN"), "destroy", "--yes", "--id", id)
		cmd.Dir, cmd.Env = dir, env.Vars
		if output, err := cmd.CombinedOutput(); err != nil {
			env.T().Log("cleaning up:", err, string(output))
		}
	}
}
