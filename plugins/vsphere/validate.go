package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// longestTag is the host's limit on a task's name.
const longestTag = 253

func validate(req abi.ValidateRequest) []abi.Problem {
	var p sdk.Problems
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	checkNames(&p, "cloud.", cluster.Cloud, "datacenter", "folder", "resource_pool", "datastore", "network", "template", "storage_policy")
	p.AddIf(strings.Contains(cloud.Datacenter, ",") && (cluster.CCM != "" || cluster.CSI), "cloud.datacenter",
		"the CCM and the CSI driver would take a name with a comma for two", "rename the datacenter")
	p.AddIf(cloud.StoragePolicy != "" && !cluster.CSI, "cloud.storage_policy", "has no effect without the CSI driver", "set csi.enabled = true, or remove this key")
	p.AddIf(cluster.API.Address == "", "api.address", "vSphere has no load balancer, and the API server needs an address that outlives a machine",
		"give a free one on the control planes' subnet and set api.kube_vip = true, or give that of your own load balancer")
	p.AddIf(len(cluster.Network.Nodes) > 0 && !slices.ContainsFunc(prefixes(cluster.Network.Nodes), func(p netip.Prefix) bool { return p.Addr().Is4() }),
		"network.nodes", "a node is known by its IPv4 address", "give the range that DHCP hands out, or remove this key")
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		name := tagName(key, cluster.Tags[key])
		p.AddIf(strings.Contains(key, "=") || name != strings.TrimSpace(name) || hasControl(name) || len(tagTask(name)) > longestTag,
			"tags."+key, "this cannot be a tag in vSphere", fmt.Sprintf(`keep it to %d characters when URL-escaped, on one line, with no space at either end and no "=" in its name`, longestTag))
		p.AddIf(key == sdk.LabelCluster, "tags."+key, "Slipway sets this tag itself", "remove it")
	}
	for _, pool := range req.Pools {
		s, table := pool.Settings, pool.Table()
		_, _, ok := parseType(s.Type)
		p.AddIf(!ok && s.Type != "", table+".type", fmt.Sprintf("%q is no type", s.Type), `give the CPUs and the GiB of memory, as in "C4-M16"`)
		p.AddIf(s.Image == "" && cloud.Template == "", table+".image", "vSphere has no images of its own", "name a VM template of yours here, or for all pools in cloud.template")
		p.AddIf(strings.HasPrefix(s.Image, chosenImage) || hasControl(s.Image), table+".image", fmt.Sprintf("%q is no path of a template", s.Image), "give its name, after any folders that it is in")
		checkNames(&p, table+".cloud.", s.Cloud, "resource_pool", "datastore", "network")
	}
	return p
}

// checkNames refuses what XML cannot carry, and an empty name, which would find the folder above.
func checkNames(p *sdk.Problems, table string, values abi.Values, keys ...string) {
	texts, _ := sdk.Decode[map[string]string](values) // those of the keys are strings
	for _, key := range keys {
		name, given := texts[key]
		p.AddIf(given && (strings.Trim(name, "/ ") == "" || hasControl(name)), table+key, fmt.Sprintf("%q is no name", name), "copy it from vCenter")
	}
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
