package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// small is a module with the checkout's layout, which builds in a moment.
func small(t *testing.T) release {
	root := t.TempDir()
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"go.mod":                   "module example\ngo 1.24\nrequire example.com/lib v1.0.0\nreplace example.com/lib => ./lib\n",
		"LICENSE":                  "ours",
		"README.md":                "read me",
		"cmd/slipway/main.go":      "//go:build embedded\npackage main\nimport _ \"example.com/lib\"\nvar version string\nfunc main() { print(version) }",
		"cmd/slipway-node/main.go": "package main\nfunc main() {}",
		"lib/go.mod":               "module example.com/lib\n",
		"lib/lib.go":               "package lib",
		"lib/LICENSE.txt":          "theirs",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	check(t, os.CopyFS(root, files))
	return release{root: root, version: "v1.2.3", out: filepath.Join(root, "out")}
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestArchivesUnpackAndRepeat(t *testing.T) {
	chosen := []system{{runtime.GOOS, runtime.GOARCH}}
	first, second := small(t), small(t)
	check(t, first.write(chosen))

	// Neither the folder, the caller's flags nor an earlier release may show in the result.
	t.Setenv("GOFLAGS", "-gcflags=-N")
	t.Setenv("GOAMD64", "v3")
	stale, other := filepath.Join(second.out, "slipway_v1.0.0_linux_arm64.tar.gz"), filepath.Join(second.out, "notes.txt")
	check(t, os.Mkdir(second.out, 0o700))
	check(t, os.WriteFile(stale, nil, 0o600))
	check(t, os.WriteFile(other, nil, 0o600))
	check(t, second.write(chosen))
	if got := run(t, second.out, "sha256sum", "--check", filepath.Join(first.out, checksums)); !strings.HasSuffix(got, ".tar.gz: OK\n") {
		t.Errorf("sha256sum says %q", got)
	}
	if _, err := os.Stat(stale); err == nil {
		t.Error("an archive that the checksums lack stays")
	}
	check(t, os.Remove(other))

	folder := "slipway_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	run(t, first.out, "tar", "-xzf", folder+".tar.gz")
	if got := run(t, first.out, "./"+folder+"/slipway"); got != "v1.2.3" {
		t.Errorf("the program says %q", got)
	}
	if text, err := os.ReadFile(filepath.Join(first.out, folder, "THIRD-PARTY.txt")); !bytes.HasSuffix(text, []byte("example.com/lib v1.0.0: LICENSE.txt\n\ntheirs")) {
		t.Errorf("the notices are %q (%v)", text, err)
	}
}

func TestZip(t *testing.T) {
	content, err := packZip("folder", []file{{"slipway.exe", 0o755, []byte("program")}})
	check(t, err)
	zipped, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	check(t, err)
	if got, err := fs.ReadFile(zipped, "folder/slipway.exe"); string(got) != "program" || !zipped.File[0].Modified.Equal(stamp) {
		t.Errorf("got %q of %v (%v)", got, zipped.File[0].Modified, err)
	}
}

func TestRefusals(t *testing.T) {
	if got, err := choose(nil); !slices.Equal(got, systems) {
		t.Errorf("with no names: %v (%v)", got, err)
	}
	if got, err := choose([]string{"darwin/arm64"}); !slices.Equal(got, []system{{"darwin", "arm64"}}) {
		t.Errorf("with one name: %v (%v)", got, err)
	}
	if _, err := choose([]string{"macos"}); err == nil || !strings.Contains(err.Error(), "darwin/arm64") {
		t.Errorf("with a wrong name: %v", err)
	}
	r := small(t)
	check(t, os.Remove(filepath.Join(r.root, "lib", "LICENSE.txt")))
	if _, err := r.notices(systems[0]); err == nil || !strings.Contains(err.Error(), "example.com/lib v1.0.0 has no licence") {
		t.Errorf("with no licence: %v", err)
	}
	for _, r.version = range []string{"", "release/1", "v1 -X other=1"} {
		if err := r.write(systems); err == nil || !strings.Contains(err.Error(), "cannot be a version") {
			t.Errorf("with the version %q: %v", r.version, err)
		}
	}
}
