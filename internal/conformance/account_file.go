package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
)

const lockFile = "slipway.lock"

// authorsFile is what the suite takes from an author's cluster file: all that says
// where and of what a cluster is made, and nothing that names or protects one.
type authorsFile struct {
	dir, provider string
	addresses     table
	// common goes into the file of every cluster, with workers as the pool "general".
	common, workers table
	// controlPlanes is the most that the plugin is known to take.
	controlPlanes int
}

func readAuthorsFile(path string) (f authorsFile, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return f, fmt.Errorf("%w; write one with `slipway init ./plugin.wasm`, or name yours with -f", err)
	}
	var all table
	if err := toml.Unmarshal(text, &all); err != nil {
		return f, fmt.Errorf("%s: %w; `slipway validate` says more", path, err)
	}
	if f.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return f, err
	}
	f.provider, _ = all["provider"].(string)
	f.addresses = within(all, "endpoints")
	controlPlane, pools := within(all, "control_plane"), within(all, "workers")
	count, _ := controlPlane["count"].(int64)
	f.controlPlanes = max(1, int(count))
	workers := controlPlane
	if len(pools) > 0 {
		workers = within(pools, slices.Min(slices.Collect(maps.Keys(pools))))
	}
	settings := []string{"type", "image", "disk_gb", "zones", "cloud"}
	f.workers, f.common = pick(workers, settings...), pick(all, "kubernetes", "tags", "cloud", "api", "network")
	f.common["control_plane"], f.common["workers"] = pick(controlPlane, settings...), table{"general": f.workers}
	return f, nil
}

// within is nil unless the key has a table.
func within(t table, key string) table {
	inner, _ := t[key].(table)
	return inner
}

func pick(from table, keys ...string) table {
	picked := table{}
	for _, key := range keys {
		if value, ok := from[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

func (f authorsFile) cloud() table { return within(f.common, "cloud") }

// module is the path of the file's provider, if that is a local file.
func (f authorsFile) module() string {
	if !strings.ContainsAny(f.provider, `/\.`) || strings.Contains(f.provider, "://") {
		return ""
	}
	return f.absolute(f.provider)
}

func (f authorsFile) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.dir, path)
}

// anchor makes the paths in the plugin's own keys hold in any folder.
func (f authorsFile) anchor(manifest abi.Manifest) {
	anchor := func(values table, keys []abi.ConfigKey) {
		for _, key := range keys {
			if path, ok := values[key.Name].(string); ok && (key.Type == abi.TypeFile || key.Type == abi.TypeSecretFile) {
				values[key.Name] = f.absolute(path)
			}
		}
	}
	anchor(f.cloud(), manifest.Config)
	for _, pool := range []table{f.workers, within(f.common, "control_plane"), within(within(f.common, "network"), "bastion")} {
		anchor(within(pool, "cloud"), manifest.PoolConfig)
	}
}

// endpoints finds each base URL as the host does, but for the author's flags, which come first.
// chosen says that the author meant each for this plugin, whose manifest may name any URL or variable.
func (f authorsFile) endpoints(manifest abi.Manifest, flags []string) (found map[string]*url.URL, chosen bool, err error) {
	declared := manifest.Permissions.Endpoints
	var names []string
	for _, e := range declared {
		names = append(names, e.Name)
	}
	given := map[string]string{}
	for _, flag := range flags {
		name, address, named := strings.Cut(flag, "=")
		if !named && len(names) == 1 {
			name, address = names[0], flag
		}
		if !slices.Contains(names, name) || address == "" {
			return nil, false, fmt.Errorf("--endpoint %q does not give one of the plugin's endpoints a URL; write NAME=URL, with one of %s", flag, strings.Join(names, ", "))
		}
		given[name] = address
	}
	for name, address := range f.addresses {
		if _, text := address.(string); !text || !slices.Contains(names, name) {
			return nil, false, fmt.Errorf("endpoints.%s does not give one of the plugin's endpoints a URL; use one of %s", name, strings.Join(names, ", "))
		}
	}
	found, chosen = map[string]*url.URL{}, true
	own := variablePrefix(manifest) + "ENDPOINT"
	for _, e := range declared {
		inFile, _ := f.addresses[e.Name].(string)
		address := cmp.Or(given[e.Name], inFile, os.Getenv(e.URLEnv), f.fill(e.URL, manifest.Config))
		base, err := url.Parse(strings.TrimSuffix(address, "/"))
		if err != nil || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Scheme != "http" && base.Scheme != "https" {
			return nil, false, fmt.Errorf("the endpoint %q has no base URL that the suite can use; give one, as in --endpoint %s=http://127.0.0.1:8780/v1", e.Name, e.Name)
		}
		if err := checkRelayable(e, credentialOf(manifest, e), base); err != nil {
			return nil, false, err
		}
		found[e.Name] = base
		chosen = chosen && (given[e.Name] != "" || inFile != "" || e.URLEnv == own && os.Getenv(own) != "")
	}
	return found, chosen, nil
}

// variablePrefix starts the plugin's own variables, as "ACME_" does for acme.
func variablePrefix(manifest abi.Manifest) string {
	return strings.ToUpper(strings.ReplaceAll(manifest.Name, "-", "_")) + "_"
}

// borrowsCredential reports whether the plugin may be sent a secret that the author did not set up for it:
// another's variable, a tool's stored token, or a login that the host finds by itself.
func borrowsCredential(manifest abi.Manifest) bool {
	given := []abi.Scheme{abi.SchemeBearer, abi.SchemeHeader, abi.SchemeBasic, abi.SchemeOAuth2, abi.SchemeSignature}
	foreign := func(name string) bool { return !strings.HasPrefix(name, variablePrefix(manifest)) }
	return slices.ContainsFunc(manifest.Permissions.Credentials, func(c abi.Credential) bool {
		return !slices.Contains(given, c.Scheme) || c.Tool != "" || slices.ContainsFunc(slices.Concat(c.Env, c.UserEnv), foreign)
	})
}

var urlKey = regexp.MustCompile(`\{[^{}]*\}`)

// fill leaves a key that has no plain value, which no URL's host can hold.
func (f authorsFile) fill(template string, keys []abi.ConfigKey) string {
	return urlKey.ReplaceAllStringFunc(template, func(match string) string {
		name := strings.Trim(match, "{}")
		value, _ := f.cloud()[name].(string)
		if i := slices.IndexFunc(keys, func(key abi.ConfigKey) bool { return key.Name == name }); i >= 0 && value == "" {
			_ = json.Unmarshal(keys[i].Default, &value) // there may be none
		}
		return cmp.Or(url.PathEscape(value), match)
	})
}

func credentialOf(manifest abi.Manifest, e abi.Endpoint) abi.Credential {
	for _, credential := range manifest.Permissions.Credentials {
		if credential.Name == e.Credential {
			return credential
		}
	}
	return abi.Credential{}
}

// checkRelayable refuses an endpoint that cannot work behind the proxy.
func checkRelayable(e abi.Endpoint, credential abi.Credential, base *url.URL) error {
	if signsHost(credential) && !isLoopback(base) {
		return fmt.Errorf("requests to the endpoint %q are signed for their host, so %s would refuse those that pass the suite's proxy; test against a fake on loopback", e.Name, base.Host)
	}
	return nil
}

func signsHost(credential abi.Credential) bool {
	return credential.Scheme == abi.SchemeAWS || slices.ContainsFunc(credential.Signatures, func(s abi.Signature) bool {
		return strings.Contains(s.Message, "{host}") || strings.Contains(s.Message, "{header:host}")
	})
}
