package recipe

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

// hostsDir has a folder for each registry, which containerd reads at every pull.
const hostsDir = "/etc/containerd/certs.d"

// serverOf gives the host that containerd asks for a registry's images.
func serverOf(registry string) string {
	if registry == "docker.io" {
		return "registry-1.docker.io"
	}
	return registry
}

func (n Node) withRegistryFiles(steps []protocol.Step) ([]protocol.Step, error) {
	if n.Role == abi.RoleBastion {
		return steps, nil
	}
	for _, name := range slices.Sorted(maps.Keys(n.Registries)) {
		if registry := n.Registries[name]; registry.PlainHTTP || len(registry.Mirrors) > 0 {
			content, err := hostsFile(name, registry)
			if err != nil {
				return nil, err
			}
			path := hostsDir + "/" + name + "/hosts.toml"
			steps = append(steps, fileStep("write "+path, abi.File{Path: path, Content: content}))
		}
	}
	return steps, nil
}

// hostsFile encodes each mirror's table apart, since containerd tries them in the file's order.
func hostsFile(name string, registry state.Registry) (string, error) {
	type host struct {
		Capabilities []string `toml:"capabilities"`
		OverridePath bool     `toml:"override_path"`
	}
	server := "https://" + serverOf(name)
	if registry.PlainHTTP {
		server = "http://" + name
	}
	text, err := toml.Marshal(map[string]string{"server": server})
	if err != nil {
		return "", err
	}
	for _, mirror := range registry.Mirrors {
		u, err := url.Parse(mirror)
		if err != nil {
			return "", err
		}
		u.Path = "/v2" + u.Path
		table, err := toml.Marshal(map[string]map[string]host{"host": {u.String(): {[]string{"pull", "resolve"}, true}}})
		if err != nil {
			return "", err
		}
		// TOML allows a table's heading only once.
		text = append(text, strings.TrimPrefix(string(table), "[host]\n")...)
	}
	return string(text), nil
}

// registryConfig has the logins. hosts.toml could only send one as a header, and
// then whether or not a pod has a login of its own.
func (n Node) registryConfig() map[string]any {
	type auth struct {
		User     string `toml:"username"`
		Password string `toml:"password"`
	}
	config, logins := map[string]any{"config_path": hostsDir}, map[string]map[string]auth{}
	for name, registry := range n.Registries {
		if login := registry.Login; login != (state.Login{}) {
			logins[serverOf(name)] = map[string]auth{"auth": {string(n.Texts[login.User]), string(n.Texts[login.Password])}}
			config["configs"] = logins
		}
	}
	return config
}
