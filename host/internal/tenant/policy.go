package tenant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/internal/builtin"
)

// Policy is what the administrator allows. The zero Policy allows no plugin.
type Policy struct {
	// Plugins are names of built-in plugins. One that acts on the controller's own machine is refused even so.
	Plugins []string
	// Granted are the plugins that may be downloaded, from [ReadGrants].
	Granted []registry.Entry
	// Endpoints are allowed besides the plugin's own public ones. Each is a name, "*.domain", "*" or an address,
	// perhaps with a scheme and a port, or else a range. Loopback and link-local addresses are closed, to
	// endpoints and machines alike, unless they are listed here as addresses or ranges.
	Endpoints []string
	// Denied are more ranges to close in that way, such as the management cluster's own.
	Denied []string
}

// BuiltIn returns the names of all the built-in plugins.
func BuiltIn() []string { return builtin.Names() }

// Check finds what is malformed in a policy, so that a controller can refuse to start with it.
func (p Policy) Check() error {
	for _, name := range p.Plugins {
		if !slices.Contains(BuiltIn(), name) {
			return fmt.Errorf("there is no built-in plugin %q; allow some of %s", name, strings.Join(BuiltIn(), ", "))
		}
	}
	_, err := p.rules()
	return err
}

func (p Policy) rules() (outside.Rules, error) { return outside.ParseRules(p.Endpoints, p.Denied) }

// ReadGrants reads a slipway.lock that the administrator made with `slipway plugin install`.
// A tenant may name any provider in it, and gets the bytes and the permissions that it records.
func ReadGrants(path string) ([]registry.Entry, error) {
	entries, err := registry.ReadEntries(path)
	for _, entry := range entries {
		if entry.Module == "" {
			return nil, fmt.Errorf("%s has the plugin %s, which is a file and so has no digest; publish it with `slipway plugin push`, and install that", path, entry.Source)
		} else if entry.Granted == nil {
			return nil, fmt.Errorf("%s grants %s nothing; run `slipway plugin install` for it", path, entry.Source)
		}
	}
	return entries, err
}
