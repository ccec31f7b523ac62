// Package gobuild builds the programs that the CLI carries, and plugins for tests.
package gobuild

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Target is a main package, and the system to build it for.
type Target struct {
	// File is a name for the result that no other target has.
	File string
	// Package is relative to the module's root.
	Package      string
	GOOS, GOARCH string
}

// Plugins lists the folders of plugins/, and AgentArchs the machines' CPUs.
var (
	Plugins    = []string{"anexia", "aws", "azure", "baremetal", "digitalocean", "gcp", "hetzner", "kubevirt", "local", "openstack", "vsphere"}
	AgentArchs = []string{"amd64", "arm64"}
)

// Plugin is the target of a built-in plugin.
func Plugin(name string) Target { return Wasm("./plugins/" + name) }

// Wasm is the target of any plugin in the module.
func Wasm(pkg string) Target {
	file := strings.ReplaceAll(strings.TrimPrefix(pkg, "./"), "/", "-") + ".wasm"
	return Target{File: file, Package: pkg, GOOS: "wasip1", GOARCH: "wasm"}
}

// Agent is the target of the node agent.
func Agent(goarch string) Target {
	return Target{File: "slipway-node-" + goarch, Package: "./cmd/slipway-node", GOOS: "linux", GOARCH: goarch}
}

// BuildIn builds the target from the module at root into dir, and returns the
// result. Go links nothing if what is there already is current.
func (t Target) BuildIn(root, dir string) ([]byte, error) {
	out := filepath.Join(dir, t.File)
	// With a VCS stamp, every commit would make a new agent to upload.
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", out}
	if t.GOARCH == "wasm" {
		args = append(args, "-buildmode=c-shared")
	}
	if _, err := t.run(root, append(args, t.Package)...); err != nil {
		return nil, fmt.Errorf("building %s: %w", t.Package, err)
	}
	return os.ReadFile(out)
}

// run runs the go command for the target, whatever the user builds for otherwise.
func (t Target) run(root string, args ...string) (string, error) {
	return runGo(root, []string{
		"GOOS=" + t.GOOS, "GOARCH=" + t.GOARCH, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly",
	}, args...)
}

// goCommand falls back on the Go that built an installed program, since sudo has a PATH of its own.
func goCommand() string {
	if _, err := exec.LookPath("go"); err != nil && version() != "" {
		//nolint:staticcheck // that Go may be gone by now, which LookPath tells
		if path, err := exec.LookPath(filepath.Join(runtime.GOROOT(), "bin", "go")); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return "go"
}

func runGo(dir string, env []string, args ...string) (string, error) {
	cmd := exec.Command(goCommand(), args...)
	if cmd.Err != nil {
		return "", fmt.Errorf("this slipway carries no plugins or agent, and cannot build them without Go (%w); "+
			"put Go on PATH, or use a slipway from `make build`", cmd.Err)
	}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
