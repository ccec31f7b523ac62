// Command dist makes the archives of a release, and their checksums. Run it with `make dist`,
// which first builds the plugins and agents that go inside.
//
// The same source, version and release of Go give the same bytes on any computer.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const checksums = "SHA256SUMS"

var (
	systems = []system{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}
	// A version becomes part of file names and of the linker's flags.
	soundVersion = regexp.MustCompile(`^\w[\w.+-]*$`)
)

type system struct{ goos, goarch string }

func (s system) String() string { return s.goos + "/" + s.goarch }

// release is what to build, and where to put it.
type release struct{ root, version, out string }

func main() {
	r := release{root: "."}
	flag.StringVar(&r.version, "version", "", "what the CLI gives as its version")
	flag.StringVar(&r.out, "o", "dist/release", "the `folder` to write to")
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err == nil {
		err = r.write(chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// choose returns the systems of these names, or with no names all.
func choose(names []string) ([]system, error) {
	for _, name := range names {
		if !slices.ContainsFunc(systems, func(s system) bool { return s.String() == name }) {
			return nil, fmt.Errorf("there is no release for %q; use some of %v", name, systems)
		}
	}
	return slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return len(names) > 0 && !slices.Contains(names, s.String()) }), nil
}

// write replaces any earlier release in the folder. The checksums come last, so they mark a finished one.
func (r release) write(chosen []system) error {
	if !soundVersion.MatchString(r.version) {
		return fmt.Errorf("%q cannot be a version; give one such as VERSION=v1.2.3", r.version)
	}
	if err := r.clear(); err != nil {
		return err
	}
	var sums strings.Builder
	for _, s := range chosen {
		name, content, err := r.archive(s)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		if err := os.WriteFile(filepath.Join(r.out, name), content, 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(r.out, name))
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(filepath.Join(r.out, checksums), []byte(sums.String()), 0o644)
}

var ours = regexp.MustCompile(`^(` + checksums + `|slipway_.+_\w+_\w+\.(tar\.gz|zip))$`)

func (r release) clear() error {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(r.out)
	for _, entry := range entries {
		if ours.MatchString(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(r.out, entry.Name())))
		}
	}
	return err
}

func (r release) archive(s system) (name string, content []byte, err error) {
	program, extension, pack := "slipway", ".tar.gz", packTar
	if s.goos == "windows" {
		program, extension, pack = "slipway.exe", ".zip", packZip
	}
	files := []file{{name: program, mode: 0o755}, {name: "LICENSE", mode: 0o644}, {name: "README.md", mode: 0o644}, {name: "THIRD-PARTY.txt", mode: 0o644}}
	var errs [4]error
	files[0].content, errs[0] = r.build(s)
	files[1].content, errs[1] = os.ReadFile(filepath.Join(r.root, "LICENSE"))
	files[2].content, errs[2] = os.ReadFile(filepath.Join(r.root, "README.md"))
	files[3].content, errs[3] = r.notices(s)
	if err := errors.Join(errs[:]...); err != nil {
		return "", nil, err
	}
	folder := strings.Join([]string{"slipway", r.version, s.goos, s.goarch}, "_")
	content, err = pack(folder, files)
	return folder + extension, content, err
}

func (r release) build(s system) ([]byte, error) {
	dir, err := os.MkdirTemp("", "slipway-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "slipway")
	if _, err := r.goFor(s, "build", "-ldflags=-s -w -X main.version="+r.version, "-o", program, "./cmd/slipway"); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

// goFor runs the go command with none of the caller's own choices of how to build.
func (r release) goFor(s system, verb string, args ...string) (string, error) {
	cmd := exec.Command("go", append([]string{verb, "-tags=embedded", "-trimpath", "-buildvcs=false"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = r.root, &stderr
	cmd.Env = append(cmd.Environ(), "GOOS="+s.goos, "GOARCH="+s.goarch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w: %s", verb, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
