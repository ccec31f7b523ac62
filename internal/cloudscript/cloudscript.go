// Package cloudscript runs a plugin's scripts: the built CLI against a simulated cloud.
package cloudscript

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/manual"
	"github.com/slipway/slipway/internal/testcli"
)

// Cloud does a script's `cloud` command behind Slipway's back, and returns what that prints.
type Cloud func(args []string) (string, error)

type cloudKey struct{}

// Run validates the manual's cluster files for the provider, and runs the scripts in testdata.
// setup starts a cloud for one of them, and leads the CLI to it. Besides `cloud`, a script has these commands:
//
//	capture VARIABLE PATTERN   set the variable to the pattern's group in stdout
//	edit OLD NEW               replace text that cluster.toml has exactly once
func Run(t *testing.T, provider string, setup func(*testscript.Env) Cloud) {
	cli, bin, cache := testcli.Path(t), t.TempDir(), t.TempDir()
	if err := os.Symlink(cli, filepath.Join(bin, "slipway")); err != nil {
		t.Fatal(err)
	}
	// The first command compiles the plugin for all that follow.
	warm := exec.Command(cli, "init", provider, "--name", "demo")
	warm.Dir, warm.Env = t.TempDir(), []string{"XDG_CACHE_HOME=" + cache, "HOME=" + t.TempDir()}
	if out, err := warm.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Run("manual", func(t *testing.T) {
		for _, file := range manual.ClusterFiles(manual.Read(t))[provider] {
			validate := exec.Command(cli, "validate")
			validate.Dir, validate.Env = t.TempDir(), warm.Env
			if err := os.WriteFile(filepath.Join(validate.Dir, "cluster.toml"), []byte(file.Text), 0o600); err != nil {
				t.Fatal(err)
			}
			if out, err := validate.CombinedOutput(); err != nil {
				t.Errorf("%s: %v: %s", file.Place, err, out)
			}
		}
	})
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"cloud": cloud, "capture": capture, "edit": edit},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("XDG_CACHE_HOME", cache)
			env.Values[cloudKey{}] = setup(env)
			return nil
		},
	})
}

func cloud(ts *testscript.TestScript, _ bool, args []string) {
	out, err := ts.Value(cloudKey{}).(Cloud)(args)
	ts.Check(err)
	_, err = fmt.Fprint(ts.Stdout(), out)
	ts.Check(err)
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout has no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile("cluster.toml")
	if strings.Count(text, args[0]) != 1 {
		ts.Fatalf("cluster.toml does not have %q exactly once", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs("cluster.toml"), []byte(strings.Replace(text, args[0], args[1], 1)), 0o600))
}
