package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// Nova takes 50 tags, of which one is Slipway's.
	maxTags      = 49
	maxTagLength = 60
	// A subnet's first and last addresses, its router's, DHCP's and the load balancer's.
	keptAddresses = 8
	maxResolvers  = 5
)

type problems struct{ sdk.Problems }

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	p.AddIf(cluster.Cloud["region"] != nil && cloud.Region == "", "cloud.region", "it is empty", "see `openstack region list`")
	p.checkTags(cluster.Tags)
	p.checkNetwork(cluster, req.Pools)

	const key = "cloud.load_balancer_flavor"
	if cloud.BalancerFlavor != "" {
		p.AddIf(!isUUID(cloud.BalancerFlavor), key, fmt.Sprintf("%q is not an ID", cloud.BalancerFlavor), "see `openstack loadbalancer flavor list`")
		p.AddIf(cluster.API.LoadBalancer == abi.LoadBalancerNone, key, "the API servers have no load balancer", "remove this key")
		p.AddIf(cloud.BalancerProvider == ovn, key, "the provider ovn has no flavors", "remove this key")
	}
	return p.Problems
}

func (p *problems) checkTags(tags map[string]string) {
	p.AddIf(len(tags) > maxTags, "tags", fmt.Sprintf("there are %d tags, and a server has room for %d", len(tags), maxTags), "remove some")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		tag, at := key+"="+tags[key], "tags."+key
		p.AddIf(key == sdk.LabelCluster, at, "Slipway sets this tag itself, to find its servers", "give the tag another name")
		p.AddIf(strings.HasPrefix(key, servicePrefix), at, "the CCM takes such a tag for a Service's", "give the tag another name")
		p.AddIf(utf8.RuneCountInString(tag) > maxTagLength || strings.ContainsAny(tag, ",/"), at, fmt.Sprintf("OpenStack does not take the tag %q", tag),
			fmt.Sprintf(`use at most %d characters for name=value, and no "," or "/"`, maxTagLength))
	}
}

func (p *problems) checkNetwork(cluster abi.Cluster, pools []abi.Pool) {
	cloud := configOf(cluster)
	if nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster)); err != nil {
		p.AddIf(true, "network.nodes", "the machines are in one subnet, which has exactly one range", `use one such as "10.0.0.0/16"`)
	} else {
		p.CheckRoom(nodes, keptAddresses, pools)
	}
	p.AddIf(cluster.Network.Private && !sdk.HasBastion(pools) && cloud.Subnet == "", "network.bastion",
		"nothing would lead into a new private network", "use a bastion, or name in cloud.subnet one that you can reach")

	const key = "cloud.dns_servers"
	p.AddIf(len(cloud.DNSServers) > 0 && cloud.Subnet != "", key, "Slipway does not change a subnet of your own", "remove this key, and set the subnet's resolvers yourself")
	p.AddIf(len(cloud.DNSServers) > maxResolvers, key, fmt.Sprintf("a subnet takes %d resolvers", maxResolvers), "remove some")
	for i, text := range cloud.DNSServers {
		address, err := netip.ParseAddr(text)
		p.AddIf(err != nil || !address.Is4(), key, fmt.Sprintf("%q is not an IPv4 address", text), `write it like "9.9.9.9"`)
		p.AddIf(slices.Index(cloud.DNSServers, text) < i, key, fmt.Sprintf("%q is there twice", text), "remove one")
	}
	p.AddIf(cloud.VolumeZone != "" && !cluster.CSI, "cloud.volume_zone", "it is for the CSI driver's volumes, and the driver is off", "set csi.enabled = true, or remove this key")
}
