package registry

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// Grant is the part of a manifest that decides what the host will do for a plugin.
// It is kept as data, so that the words for it may change between releases.
type Grant struct {
	Credentials []abi.Credential `json:"credentials,omitempty"`
	Endpoints   []abi.Endpoint   `json:"endpoints,omitempty"`
	// Defaults are those of the [cloud] keys that go into endpoints' URLs.
	Defaults map[string]string `json:"defaults,omitempty"`
	// Files and PoolFiles are the keys of type file, in [cloud] and in a pool's own table.
	Files      []string          `json:"files,omitempty"`
	PoolFiles  []string          `json:"pool_files,omitempty"`
	Interfaces []abi.Interface   `json:"interfaces,omitempty"`
	Machines   abi.MachineSource `json:"machines,omitempty"`
	Features   []abi.Feature     `json:"features,omitempty"`
}

// Wanted returns what a sound manifest asks for. Help and pacing are left out, since they permit nothing.
func Wanted(m abi.Manifest) *Grant {
	g := &Grant{
		Files: fileKeys(m.Config), PoolFiles: fileKeys(m.PoolConfig), Defaults: map[string]string{},
		Interfaces: m.Interfaces, Machines: m.Machines, Features: m.Requires,
	}
	for _, credential := range m.Permissions.Credentials {
		credential.Help = ""
		g.Credentials = append(g.Credentials, credential)
	}
	for _, endpoint := range m.Permissions.Endpoints {
		endpoint.Rate, endpoint.Rules = nil, slices.Clone(endpoint.Rules)
		for i := range endpoint.Rules {
			endpoint.Rules[i].Rate, endpoint.Rules[i].Serial = nil, false
		}
		g.Endpoints = append(g.Endpoints, endpoint)
	}
	for _, key := range AddressKeys(m) {
		var text string
		if json.Unmarshal(key.Default, &text) == nil {
			g.Defaults[key.Name] = text
		}
	}
	return g
}

// AddressKeys returns the keys of [cloud] that say where requests go.
func AddressKeys(m abi.Manifest) []abi.ConfigKey {
	return slices.DeleteFunc(slices.Clone(m.Config), func(key abi.ConfigKey) bool {
		return !slices.ContainsFunc(m.Permissions.Endpoints, func(e abi.Endpoint) bool { return strings.Contains(e.URL, "{"+key.Name+"}") }) &&
			!slices.ContainsFunc(m.Permissions.Credentials, func(c abi.Credential) bool { return c.ServerKey == key.Name })
	})
}

func fileKeys(keys []abi.ConfigKey) (names []string) {
	for _, key := range keys {
		if key.Type == abi.TypeFile {
			names = append(names, key.Name)
		}
	}
	return names
}

// Permission is one thing that a plugin may do, in plain words. The text is not yet safe to print.
type Permission struct {
	// Place is where it may do that: at an API, in the cluster or on this computer.
	Place string
	Text  string
	// New says that the grant which it was compared with lacks it.
	New bool
}

// Permissions puts a grant into words, and marks what an earlier one, which may be nil, does not cover.
// cloud has the strings of the cluster file's [cloud] table, which are shown beside their keys,
// and those of each pool's under their whole key, such as "control_plane.cloud.notes".
func (g *Grant) Permissions(earlier *Grant, cloud map[string]string) (all []Permission) {
	had := map[string]bool{}
	if earlier != nil {
		for _, r := range (wording{earlier, nil}).rights() {
			had[r.id] = true
		}
	}
	// Rights that differ only in their object share a line.
	lines, seen := map[Permission]int{}, map[string]bool{}
	for _, r := range (wording{g, cloud}).rights() {
		line := Permission{Place: r.place, Text: r.verb, New: !had[r.id]}
		at, begun := lines[line]
		switch {
		case seen[r.id]:
		case r.object == "":
			all = append(all, line)
		case begun:
			all[at].Text += ", " + r.object
		default:
			lines[line] = len(all)
			line.Text += ": " + r.object
			all = append(all, line)
		}
		seen[r.id] = true
	}
	return all
}
