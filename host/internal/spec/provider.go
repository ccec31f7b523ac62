package spec

import "github.com/slipway/slipway/host/internal/registry"

// Origin is what the file says of its plugin, besides [Cluster.Provider].
type Origin struct {
	// Path is absolute, and set if the provider is a local file.
	Path string
	// Key, if set, must have signed the plugin.
	Key *registry.Key
	// Was is the provider that the cluster may have been made with.
	Was string
}

// LoadProvider reads only as much of a cluster file as it takes to get its plugin: the provider's keys,
// [registries], [assets] and [node]. It also returns the strings in [cloud] by their names, and those in
// the pools' own tables by their whole keys. The rest may be unfinished.
func LoadProvider(path string) (c *Cluster, cloud map[string]string, err error) {
	r, top, c, err := begin(path)
	if err != nil {
		return nil, nil, err
	}
	readProvider(top, c)
	c.Registries = readRegistries(top.get("registries"))
	c.Assets = readAssets(top.get("assets").table())
	c.Node.TrustedCAs = readNode(top).TrustedCAs
	if len(r.problems) > 0 {
		return nil, nil, r.problems.sorted()
	}
	cloud = map[string]string{}
	collect := func(prefix string, parent any) {
		tables, _ := parent.(map[string]any)
		members, _ := tables["cloud"].(map[string]any)
		for key, member := range members {
			if text, ok := member.(string); ok {
				cloud[prefix+key] = text
			}
		}
	}
	collect("", top.members)
	collect("control_plane.cloud.", top.members["control_plane"])
	workers, _ := top.members["workers"].(map[string]any)
	for name, pool := range workers {
		collect("workers."+name+".cloud.", pool)
	}
	return c, cloud, r.overrideBundle(&c.Assets)
}

// readProvider leaves the provider empty if it is malformed, and returns its key.
func readProvider(top *table, c *Cluster) value {
	provider := top.get("provider").require(`add provider = "..." at the top; ` + "`slipway plugin list` has the names")
	ref := provider.reference()
	if c.Provider = ref.String(); ref.Kind == registry.File && top.r.tenant == nil {
		c.Origin.Path = provider.path()
	}
	if key := top.get("provider_key"); key.data != nil && c.Provider != "" {
		var err error
		if ref.Kind != registry.OCI {
			key.fail("only a plugin from a registry can be signed", "remove it, or give the provider as oci://host/repository:tag")
		} else if c.Origin.Key, err = registry.ParseKey(key.localText()); err != nil {
			key.fail(err.Error(), "name the cosign.pub of the plugin's author")
		}
	}
	c.Origin.Was = top.get("provider_was").reference().String()
	return provider
}

func (v value) reference() registry.Reference {
	ref, err := registry.Parse(v.string())
	if err != nil {
		v.failWith(err)
	}
	return ref
}

// ProviderPath is [Origin.Path] for a cluster file that is to be in a folder.
func ProviderPath(dir, provider string) (string, error) { return resolve(dir, provider) }
