//go:build unix

// Package testscripts runs the *.txtar scripts in this folder against the real
// CLI and the real local plugin, each with a simulated cloud of its own at $API.
// They need no root, and the CLI never has it.
package testscripts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/manual"
	"github.com/slipway/slipway/internal/testcli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"slipway": launch})
}

func TestScripts(t *testing.T) { runScripts(t, ".") }

func runScripts(t *testing.T, dir string) {
	// Not t.TempDir, which another user cannot enter.
	shared, err := os.MkdirTemp("", "slipway-scripts-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(shared)) })
	check(t, os.Chmod(shared, 0o755))
	program, cache := testcli.Build(t, shared, nil), filepath.Join(shared, "cache")
	warm(t, program, cache)
	samples, err := filepath.Abs("../host/internal/backup/testdata")
	check(t, err)
	released, err := filepath.Abs("testdata/released")
	check(t, err)
	pages := manual.Read(t)

	testscript.Run(t, testscript.Params{
		Dir:                dir,
		WorkdirRoot:        shared,
		RequireUniqueNames: true,
		Cmds:               commands,
		Setup: func(env *testscript.Env) error {
			env.Setenv(programVariable, program)
			env.Setenv("XDG_CACHE_HOME", cache)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, "config"))
			env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "kubeconfig"))
			env.Setenv("SLIPWAY_LOCAL_DIR", filepath.Join(env.WorkDir, "local"))
			env.Setenv("TERM", "xterm")
			env.Setenv("SAMPLES", samples)
			env.Setenv("RELEASED", released)
			env.Values[manualKey{}] = pages
			if err := startCloud(env); err != nil {
				return err
			}
			return fillIn(env.WorkDir, env.Getenv("API"))
		},
	})
}

// fillIn replaces $API in a script's cluster files.
func fillIn(dir, api string) error {
	return filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".toml" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "$API", api)), 0o644)
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
