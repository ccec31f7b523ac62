package gobuild

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBuildFollowsTheSource(t *testing.T) {
	goCache, err := runGo("", nil, "env", "GOCACHE")
	must(t, err)
	t.Setenv("GOCACHE", goCache)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	write := func(name, content string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	write("go.mod", "module example\ngo 1.24\n")
	write("p/main.go", `package main; import "example/lib"; func main() { println(lib.Text) }`)
	target := Wasm("./p")
	expect := func(immutable bool, text string) {
		t.Helper()
		if wasm, err := target.buildCached(root, immutable); !bytes.Contains(wasm, []byte(text)) {
			t.Errorf("the module lacks %q (%v)", text, err)
		}
	}
	for _, text := range []string{"first edition", "second edition"} {
		write("lib/lib.go", `package lib; const Text = "`+text+`"`)
		expect(false, text)
	}
	if dirs, err := target.sourceDirs(root); !slices.Equal(dirs, []string{filepath.Join(root, "lib"), filepath.Join(root, "p")}) {
		t.Errorf("the sources are %q (%v)", dirs, err)
	}

	write("lib/lib.go", "package lib")
	if _, err := target.buildCached(root, false); err == nil || !strings.Contains(err.Error(), "undefined: lib.Text") {
		t.Errorf("a broken source gave %v", err)
	}

	t.Setenv("PATH", t.TempDir())
	expect(true, "second edition")
	if _, err := target.buildCached(root, false); err == nil || !strings.Contains(err.Error(), "put Go on PATH") {
		t.Errorf("without Go: %v", err)
	}
}

func TestBothWaysFindTheCheckout(t *testing.T) {
	want, err := os.Stat("../../..")
	must(t, err)
	for _, find := range []func() (string, error){Root, func() (string, error) { return askGo("") }} {
		root, err := find()
		must(t, err)
		if got, err := os.Stat(root); err != nil || !os.SameFile(got, want) {
			t.Errorf("found %s (%v)", root, err)
		}
	}
}
