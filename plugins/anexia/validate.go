package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	// longestNames is what a DNS label leaves for the names of the cluster and a pool,
	// beside a customer's number of 6 digits, the random part, the ID and 4 hyphens.
	longestNames = 63 - 6 - randomLength - idLength - 4
	// keptAddresses are a prefix's first and last, and its gateway's.
	keptAddresses = 3
	mostDNS       = 4
)

type checker struct {
	sdk.Problems
	cluster abi.Cluster
	config
}

func validate(req abi.ValidateRequest) []abi.Problem {
	c := checker{cluster: req.Cluster, config: configOf(req.Cluster)}
	c.checkTags()
	c.checkNetwork(req.Pools)
	c.checkBalancer()
	c.checkStorage()
	for _, pool := range req.Pools {
		_, _, ok := parseType(pool.Settings.Type)
		c.AddIf(!ok && pool.Settings.Type != "", pool.Table()+".type", fmt.Sprintf("%q is no type", pool.Settings.Type), `give the CPUs and the GiB of memory, as in "C4-M16"`)
		c.AddIf(len(req.Cluster.Name+pool.Name) > longestNames, pool.Table(), "its VMs' host names would be too long",
			fmt.Sprintf("shorten the names of the cluster and the pool to %d characters together", longestNames))
	}
	return c.Problems
}

// isPlain reports whether text has only ASCII letters, digits and hyphens.
func isPlain(text string) bool { return kit.MadeOf(text, kit.Alphanumeric+"-") }

func (c *checker) checkIdentifier(key, id string) {
	c.AddIf(!isPlain(id), "cloud."+key, fmt.Sprintf("%q is no identifier", id), "copy that from the Anexia Engine")
}

// checkTags allows for a tag's being a segment of a path, and an entry of a list with commas.
func (c *checker) checkTags() {
	for _, key := range slices.Sorted(maps.Keys(c.cluster.Tags)) {
		text := key + c.cluster.Tags[key]
		c.AddIf(strings.Trim(key, ".") == "" || strings.Contains(key, "=") || strings.ContainsAny(text, `,/\%`) || strings.ContainsFunc(text, unicode.IsSpace),
			"tags."+key, "this cannot be a tag at Anexia", `leave out spaces, ",", "/", "\" and "%", and "=" in its name`)
	}
}

func (c *checker) checkNetwork(pools []abi.Pool) {
	c.checkIdentifier("vlan", c.VLAN)
	c.AddIf(len(c.DNS) > mostDNS, "cloud.dns_servers", fmt.Sprintf("Anexia takes %d DNS servers", mostDNS), "list fewer")
	for _, server := range c.DNS {
		_, err := netip.ParseAddr(server)
		c.AddIf(err != nil, "cloud.dns_servers", fmt.Sprintf("%q is no IP address", server), `give one such as "192.0.2.53"`)
	}
	const key = "network.nodes"
	nodes, machines := nodeRange(c.cluster), sdk.MachineCount(pools)
	if len(c.cluster.Network.Nodes) != 1 || !nodes.Addr().Is4() {
		c.AddIf(true, key, "the machines need exactly one IPv4 range", `set it to a prefix of cloud.vlan, such as "10.0.0.0/24"`)
		return
	}
	room := max(0, 1<<(32-nodes.Bits())-keptAddresses)
	c.AddIf(room < machines, key, fmt.Sprintf("%s has room for %d machines, and the cluster has %d", nodes, room, machines), "use a larger prefix, or fewer machines")
}

func (c *checker) checkBalancer() {
	const key, remove = "cloud.load_balancer", "remove this key"
	forAPI, forServices := c.cluster.API.LoadBalancer != abi.LoadBalancerNone, len(c.ServicePrefixes) > 0
	if c.LoadBalancer != "" {
		c.checkIdentifier("load_balancer", c.LoadBalancer)
		c.AddIf(!forAPI && !forServices, key, `has no effect with api.load_balancer = "none" and no cloud.service_prefixes`, remove)
	} else {
		c.AddIf(forAPI, key, "Slipway cannot make a load balancer at Anexia", `give the identifier of one of yours, or with one control plane set api.load_balancer = "none"`)
		c.AddIf(!forAPI && forServices, "cloud.service_prefixes", "Services need a load balancer", "set "+key)
	}
	for _, prefix := range c.ServicePrefixes {
		c.checkIdentifier("service_prefixes", prefix)
	}
	c.AddIf(forServices && c.cluster.CCM == "", "cloud.service_prefixes", "has no effect without the CCM", remove)

	const unused = `has no effect with api.load_balancer = "none"`
	c.AddIf(!forAPI && c.APIPort != nil, "cloud.api_port", unused, remove)
	c.AddIf(c.apiPort() < 1 || c.apiPort() > 65535, "cloud.api_port", "this is no port", "use one from 1 to 65535")
	if c.APIAddress != "" {
		address, _ := netip.ParseAddr(c.APIAddress)
		c.AddIf(!forAPI, "cloud.api_address", unused, remove)
		c.AddIf(!address.Is4() || address.IsUnspecified(), "cloud.api_address", fmt.Sprintf("%q is no IPv4 address of a machine", c.APIAddress), "give one that the load balancer listens on")
	}
}

func (c *checker) checkStorage() {
	const unused, mend = "has no effect without the CSI driver", "set csi.enabled = true, or remove this key"
	if c.StorageInterface != "" {
		c.checkIdentifier("storage_interface", c.StorageInterface)
		c.AddIf(!c.cluster.CSI, "cloud.storage_interface", unused, mend)
	} else {
		c.AddIf(c.cluster.CSI, "csi.enabled", "the driver needs a storage server interface", "make one in the Anexia Engine, and put its identifier in cloud.storage_interface")
	}
	if c.StorageClass != "" {
		c.AddIf(!isPlain(c.StorageClass), "cloud.storage_class", fmt.Sprintf("%q is no class", c.StorageClass), `give one such as "ENT2"`)
		c.AddIf(!c.cluster.CSI, "cloud.storage_class", unused, mend)
	}
}
