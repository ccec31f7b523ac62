// Package testcli gives tests the real CLI to run.
package testcli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/builtin/gobuild"
)

// Path returns the CLI that SLIPWAY_BIN names, or else builds one.
func Path(t testing.TB) string {
	if given := os.Getenv("SLIPWAY_BIN"); given != "" {
		path, err := filepath.Abs(given)
		check(t, err)
		return path
	}
	return Build(t, t.TempDir(), nil)
}

// Build builds the CLI into dir as `make build` does, but with an agent that does nothing. An overlay
// puts fresh plugins in the place of whatever the checkout has, or lacks. The
// modules in instead stand in for the built-in plugins of their names.
func Build(t testing.TB, dir string, instead map[string][]byte) string {
	root, err := gobuild.Root()
	check(t, err)
	blobs := filepath.Join(root, "internal", "builtin", "blobs")
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	check(t, err)
	replace, idle := map[string]string{}, filepath.Join(dir, "agent.zst")
	check(t, os.WriteFile(idle, encoder.EncodeAll([]byte("#!/bin/sh\nexit 1\n"), nil), 0o644))
	for _, arch := range gobuild.AgentArchs {
		replace[filepath.Join(blobs, gobuild.Agent(arch).File+".zst")] = idle
	}
	for _, name := range builtin.Names() {
		wasm := instead[name]
		if wasm == nil {
			wasm, err = builtin.Plugin(name)
			check(t, err)
		}
		file := gobuild.Plugin(name).File + ".zst"
		replace[filepath.Join(blobs, file)] = filepath.Join(dir, file)
		check(t, os.WriteFile(filepath.Join(dir, file), encoder.EncodeAll(wasm, nil), 0o644))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))

	goCommand := func(verb string, args ...string) string {
		cmd := exec.Command("go", verb, "-tags=embedded", "-trimpath", "-buildvcs=false", "-overlay", filepath.Join(dir, "overlay.json"))
		cmd.Args = append(append(cmd.Args, args...), "./cmd/slipway")
		var stderr strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
		}
		return string(out)
	}
	program := filepath.Join(dir, "slipway")
	goCommand("build", "-ldflags=-s -w -X main.version=v0.0.0-test", "-o", program)
	check(t, os.Chmod(program, 0o755))

	// go test reuses a result until something that the test itself opened changes.
	sources := goCommand("list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}")
	for source := range strings.FieldsFuncSeq(sources, func(r rune) bool { return r == '\n' }) {
		_, err := os.ReadDir(source)
		check(t, err)
	}
	_, err = os.Stat(filepath.Join(root, "go.mod"))
	check(t, err)
	return program
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
