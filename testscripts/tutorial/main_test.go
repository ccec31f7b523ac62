//go:build e2e && unix

// Package tutorial follows docs/tutorial.md as a new author would: outside the checkout,
// with an empty module cache, and a Go proxy that has this module and no other.
package tutorial

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/scaffold"
	"github.com/slipway/slipway/internal/testcli"
	"github.com/slipway/slipway/internal/testproxy"
)

const root = "../.."

func TestE2ETutorial(t *testing.T) {
	program, bin := testcli.Path(t), t.TempDir()
	check(t, os.Symlink(program, filepath.Join(bin, "slipway")))
	version := strings.TrimPrefix(output(t, program, "--version"), "slipway version ")
	proxy, buildCache := t.TempDir(), output(t, "go", "env", "GOCACHE")
	check(t, testproxy.Publish(root, cmp.Or(scaffold.SDKVersion(version, nil), "v0.1.0"), proxy))
	text, err := os.ReadFile(filepath.Join(root, "docs", "tutorial.md"))
	check(t, err)
	checkout, err := filepath.Abs(root)
	check(t, err)

	testscript.Run(t, testscript.Params{
		Dir:  ".",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"page": followPage},
		Setup: func(env *testscript.Env) error {
			for name, value := range map[string]string{
				"PATH": bin + string(filepath.ListSeparator) + env.Getenv("PATH"), "BIN": bin, "CHECKOUT": checkout,
				"HOME":    filepath.Join(env.WorkDir, "home"),
				"GOPROXY": "file://" + proxy, "GOSUMDB": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-modcacherw", "CGO_ENABLED": "0",
				"GOMODCACHE": filepath.Join(env.WorkDir, "modules"), "GOCACHE": buildCache,
			} {
				env.Setenv(name, value)
			}
			env.Values[pageKey{}] = string(text)
			return nil
		},
	})
}

func output(t *testing.T, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	check(t, err)
	return strings.TrimSpace(string(out))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
