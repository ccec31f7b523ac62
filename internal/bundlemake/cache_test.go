package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/bundle"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStepRunsOnlyWhenItMust(t *testing.T) {
	var progress strings.Builder
	c, err := openCache(t.Context(), t.TempDir(), &progress)
	check(t, err)
	defer c.close()

	runs := 0
	step := func(input string, wantRuns int) string {
		t.Helper()
		files, err := c.step("echo", []string{input}, func(w workshop) error {
			runs++
			return os.WriteFile(filepath.Join(w.out, "result"), []byte(input), 0o644)
		})
		check(t, err)
		got, err := os.ReadFile(files["result"].path)
		check(t, err)
		if string(got) != input || runs != wantRuns || len(files) != 1 {
			t.Fatalf("got %q among %v after %d runs, want %q after %d", got, files, runs, input, wantRuns)
		}
		return files["result"].path
	}
	step("a", 1)
	step("a", 1)
	check(t, os.WriteFile(step("b", 2), []byte("damaged"), 0o644))
	step("b", 3)

	_, err = c.step("echo", []string{"c"}, func(w workshop) error {
		_, _ = io.WriteString(w.log, "the tool's last words\n")
		return errors.Join(errors.New("interrupted"), os.WriteFile(filepath.Join(w.out, "half"), nil, 0o644))
	})
	if err == nil || !strings.Contains(progress.String(), "last words") {
		t.Errorf("a failed step gave %v and showed %q", err, progress.String())
	}
	step("c", 4)
}

func TestAssembleUpdatesInPlace(t *testing.T) {
	cache, dir := t.TempDir(), t.TempDir()
	partOf := func(path, content string) part {
		file := filepath.Join(cache, content)
		check(t, os.WriteFile(file, []byte(content), 0o644))
		a, err := hashed(file)
		check(t, err)
		return part{bundle.File{Kind: bundle.Program, Path: path}, a}
	}
	check(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o644))
	check(t, assemble(dir, []part{partOf("bin/changed", "one"), partOf("bin/dropped", "two")}))
	check(t, assemble(dir, []part{partOf("bin/changed", "three")}))

	manifest, err := bundle.Read(dir)
	check(t, err)
	got, err := hashed(filepath.Join(dir, "bin", "changed"))
	check(t, err)
	if len(manifest.Files) != 1 || manifest.Files[0].SHA256 != got.sha256 {
		t.Errorf("the manifest lists %+v, but the file has %s", manifest.Files, got.sha256)
	}
	if _, err := os.Stat(filepath.Join(dir, "bin", "dropped")); err == nil {
		t.Error("a file that left the manifest is still there")
	}
	if _, err := os.Stat(filepath.Join(dir, "notes")); err != nil {
		t.Errorf("a file that was never the bundle's is gone: %v", err)
	}
}

func TestLookupFollowsLinksInsideTheTree(t *testing.T) {
	root := tree{
		"lib":            {link: "usr/lib"},
		"lib64/loader":   {link: "/lib/sub/../alias"},
		"usr/lib/alias":  {link: "real"},
		"usr/lib/real":   {data: []byte("found")},
		"usr/lib/circle": {link: "../../lib/circle"},
	}
	if n, err := root.lookup("lib64/loader"); err != nil || string(n.data) != "found" {
		t.Errorf("got %q, %v", n.data, err)
	}
	for _, name := range []string{"lib/circle", "lib/missing"} {
		if _, err := root.lookup(name); err == nil {
			t.Errorf("%s was found", name)
		}
	}
}
