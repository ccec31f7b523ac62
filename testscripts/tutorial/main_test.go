//go:build e2e && unix

// Package tutorial follows docs/tutorial.md as a new author would: outside the checkout,
// with an empty module cache, and a Go proxy that has this module and no other.
package tutorial

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/scaffold"
	"github.com/slipway/slipway/internal/testcli"
)

const root = "../.."

func TestE2ETutorial(t *testing.T) {
	program, bin := testcli.Path(t), t.TempDir()
	check(t, os.Symlink(program, filepath.Join(bin, "slipway")))
	version := strings.TrimPrefix(output(t, program, "--version"), "slipway version ")
	proxy, buildCache := publish(t, cmp.Or(scaffold.SDKVersion(version, nil), "v0.1.0")), output(t, "go", "env", "GOCACHE")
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

// publish returns the folder of a Go proxy that has the checkout as its one version.
func publish(t *testing.T, version string) string {
	names := strings.FieldsFunc(output(t, "git", "-c", "safe.directory=*", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"),
		func(r rune) bool { return r == 0 })
	for _, name := range slices.Clone(names) {
		if dir, file := path.Split(name); dir != "" && file == "go.mod" { // another module's
			names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, dir) })
		}
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, and not yet committed
		}
		check(t, err)
		file, err := archive.Create(scaffold.SDKModule + "@" + version + "/" + name)
		check(t, err)
		_, err = file.Write(content)
		check(t, err)
	}
	check(t, archive.Close())
	goMod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	check(t, err)

	proxy := t.TempDir()
	dir := filepath.Join(proxy, scaffold.SDKModule, "@v")
	check(t, os.MkdirAll(dir, 0o755))
	for name, content := range map[string][]byte{
		"list": []byte(version + "\n"), version + ".info": []byte(`{"Version":"` + version + `"}`), version + ".mod": goMod, version + ".zip": zipped.Bytes(),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return proxy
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
