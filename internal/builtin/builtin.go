// Package builtin gives the plugins and the node agent that belong to this build.
//
// With the build tag "embedded" they are inside the binary, as
// `go run ./internal/builtin/generate` left them. Without it they are built from
// source on first use, so that no test or `go run` can meet a stale one.
//
// A test that uses them only through a child process must call [Plugin] or
// [Agent] itself as well, or go test will reuse its result after they change.
package builtin

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

// Names lists the built-in plugins, in order.
func Names() []string { return slices.Clone(gobuild.Plugins) }

// Plugin returns a built-in plugin's module. Do not modify it.
func Plugin(name string) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return load(gobuild.Plugin(name))
}

// Stamp tells a built-in plugin's module from any other, without unpacking it.
func Stamp(name string) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	content, err := stored(gobuild.Plugin(name))
	sum := sha256.Sum256(content)
	return sum[:], err
}

func checkName(name string) error {
	if !slices.Contains(gobuild.Plugins, name) {
		return fmt.Errorf("no provider named %q is built in; use one of: %s", name, strings.Join(gobuild.Plugins, ", "))
	}
	return nil
}

// Agent returns the node agent for Linux on goarch. Do not modify it.
func Agent(goarch string) ([]byte, error) {
	if !slices.Contains(gobuild.AgentArchs, goarch) {
		return nil, fmt.Errorf("there is no node agent for %q; use machines with one of: %s", goarch, strings.Join(gobuild.AgentArchs, ", "))
	}
	return load(gobuild.Agent(goarch))
}
