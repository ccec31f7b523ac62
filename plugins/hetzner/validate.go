package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// Hetzner's limits.
const (
	maxServers       = 100 // in one network
	maxRules         = 50
	maxOpenings      = 500
	maxLabelLength   = 63
	maxPrefixLength  = 253
	narrowestNetwork = 24
	// A subnet's first and last addresses, the gateway's and the load balancer's.
	keptAddresses = 4
)

// publicGateway is where every server sends its public traffic.
var publicGateway = netip.AddrFrom4([4]byte{172, 31, 1, 1})

type problems struct{ sdk.Problems }

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	p.checkTags(req.Cluster.Tags)
	p.checkRanges(req.Cluster, req.Pools)
	p.checkAccess(req.Cluster, sdk.HasBastion(req.Pools))
	return p.Problems
}

func (p *problems) checkTags(tags map[string]string) {
	const syntax = `use at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		prefix, name, prefixed := strings.Cut(key, "/")
		if !prefixed {
			name = key
		}
		at := "tags." + key
		p.AddIf(slices.Contains(ownLabels, key), at, "Slipway sets this label itself, to know its resources", "give the tag another name")
		p.AddIf(prefixed && (prefix == "hetzner.cloud" || prefix == "hcloud-ccm"), at, "the prefix "+prefix+"/ is reserved", "give the tag another name")
		p.AddIf(!kit.IsLabel(name, maxLabelLength) || prefixed && !kit.IsLabel(prefix, maxPrefixLength), at, "Hetzner does not take this as a label's name", syntax)
		p.AddIf(tags[key] != "" && !kit.IsLabel(tags[key], maxLabelLength), at, fmt.Sprintf("Hetzner does not take %q as a label's value", tags[key]), syntax)
	}
}

func (p *problems) checkRanges(cluster abi.Cluster, pools []abi.Pool) {
	machines, largest := 0, abi.Pool{}
	for _, pool := range pools {
		if machines += pool.Count; pool.Count > largest.Count {
			largest = pool
		}
	}
	p.AddIf(machines > maxServers, largest.Table()+".count",
		fmt.Sprintf("the cluster has %d machines, and a Hetzner network takes %d", machines, maxServers), "use fewer, larger machines")

	const key = "network.nodes"
	nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster))
	// A wider range that starts in a private one leaves it.
	if err != nil || !nodes.Addr().IsPrivate() || nodes.Bits() < map[byte]int{10: 8, 172: 12, 192: 16}[nodes.Addr().As16()[12]] {
		p.AddIf(true, key, "Hetzner takes exactly one range for the machines, within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", `use one such as "10.0.0.0/16"`)
		return
	}
	if nodes.Bits() > narrowestNetwork && !usesExistingNetwork(cluster) {
		p.AddIf(true, key, fmt.Sprintf("%s is narrower than the /%d that a Hetzner network needs", nodes, narrowestNetwork), "use a larger range")
	} else {
		p.CheckRoom(nodes, keptAddresses, pools)
	}
	for _, r := range []struct {
		key    string
		ranges []string
	}{{key, cluster.Network.Nodes}, {"network.pods", cluster.Network.Pods}, {"network.services", cluster.Network.Services}} {
		for _, text := range r.ranges {
			prefix, _ := netip.ParsePrefix(text) // the host has checked it
			p.AddIf(prefix.Contains(publicGateway), r.key, fmt.Sprintf("%s holds %s, which is the gateway of every Hetzner server", text, publicGateway), "use another range")
		}
	}
}

// checkAccess refuses what a firewall cannot give effect to. It covers only the
// public side of servers.
func (p *problems) checkAccess(cluster abi.Cluster, bastion bool) {
	const unfiltered = "Hetzner's firewalls do not cover private networks, so this would have no effect"
	private, limited := cluster.Network.Private, len(cluster.API.From) > 0
	switch cluster.API.LoadBalancer {
	case abi.LoadBalancerInternal:
		p.AddIf(limited, "api.from", unfiltered, "remove this key: only the cluster's network reaches an internal load balancer")
	case abi.LoadBalancerNone:
		p.AddIf(limited && private, "api.from", unfiltered, "remove this key")
	default:
		p.AddIf(limited, "api.from", "Hetzner's firewalls do not cover load balancers, so a public one would still be open to all",
			`remove this key and set load_balancer = "internal", or with one control plane keep it and set "none"`)
	}
	p.AddIf(private && len(cluster.Network.Allow) > 0, "network.allow", unfiltered, "remove this key, and use a LoadBalancer Service to let traffic in")
	p.AddIf(private && !bastion && len(cluster.Network.SSHFrom) > 0, "network.ssh_from", unfiltered, "remove this key, or use a bastion")
	p.AddIf(private && !bastion && !usesExistingNetwork(cluster), "network.bastion",
		"nothing would lead into or out of a new private network", "use a bastion, or name in cloud.network one that you can reach and that has a NAT gateway")

	rules := mergeRules(nil, openingsFor(cluster, abi.RoleControlPlane), nil)
	key, openings := "network.allow", len(openingsIn(rules))
	if len(cluster.Network.Allow) == 0 {
		key = "network.ssh_from"
	}
	p.AddIf(len(rules) > maxRules || openings > maxOpenings, key,
		fmt.Sprintf("the firewall would have %d rules with %d ranges in all, and Hetzner allows %d with %d", len(rules), openings, maxRules, maxOpenings),
		"join some ports or ranges")
}
