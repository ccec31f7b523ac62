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

// DigitalOcean's limits.
const (
	maxTagLength     = 255
	maxRules         = 50
	maxBalancerNodes = 100
	// keptAddresses is an allowance for those that DigitalOcean, the load balancer and the NAT gateway take.
	keptAddresses = 8
)

type problems struct{ sdk.Problems }

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	cluster, nodes := req.Cluster, configOf(req.Cluster).BalancerNodes
	for _, pool := range req.Pools {
		p.AddIf(strings.HasPrefix(pool.Settings.Type, "gpu-"), pool.Table()+".type",
			"DigitalOcean lists GPU droplets apart, and not by tag, so Slipway could lose sight of them", "choose a type with no GPU")
		p.AddIf(strings.ContainsAny(pool.Settings.Image, `/\%`) || pool.Settings.Image != "" && strings.Trim(pool.Settings.Image, ".") == "",
			pool.Table()+".image", "this is neither a slug nor an ID", `use one such as "`+defaultImage+`"`)
	}
	p.AddIf(nodes < 1 || nodes > maxBalancerNodes, "cloud.load_balancer_nodes", fmt.Sprintf("a load balancer has from 1 to %d nodes", maxBalancerNodes), "use 1, or 2 for one that outlives a failure")
	p.AddIf(nodes > 1 && cluster.API.LoadBalancer == abi.LoadBalancerNone, "cloud.load_balancer_nodes", "the cluster has no load balancer", "remove this key")
	p.checkTags(cluster.Tags)
	p.checkRange(cluster, sdk.MachineCount(req.Pools))
	p.checkAccess(cluster, sdk.HasBastion(req.Pools))
	return p.Problems
}

func (p *problems) checkTags(tags map[string]string) {
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		at, name := "tags."+key, joinTag(key, tags[key])
		lower := strings.ToLower(name)
		p.AddIf(len(name) > maxTagLength || !kit.MadeOf(name, kit.Alphanumeric+"-_:"), at,
			fmt.Sprintf("DigitalOcean does not take %q as a tag", name), `use at most 255 letters, digits, "-", "_" and ":"`)
		p.AddIf(strings.HasPrefix(lower, tagMark) || strings.HasPrefix(lower, "k8s:"), at, "Slipway and DigitalOcean know their clusters by tags that start like this", "give the tag another name")
		p.AddIf(seen[lower], at, fmt.Sprintf("to DigitalOcean, %q is the same as another of these tags", name), "remove one of them")
		seen[lower] = true
	}
}

func (p *problems) checkRange(cluster abi.Cluster, machines int) {
	const key = "network.nodes"
	nodes, _ := netip.ParsePrefix(sdk.NodeRange(cluster))
	if !slices.ContainsFunc([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, func(text string) bool {
		private := netip.MustParsePrefix(text)
		return private.Overlaps(nodes) && private.Bits() <= nodes.Bits()
	}) || nodes.Bits() > narrowestVPC {
		p.AddIf(true, key, "a VPC has exactly one range, of at least a /28, within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", `use one such as "10.20.0.0/20"`)
		return
	}
	if usesExistingVPC(cluster) {
		return
	}
	_, err := freeRange(nodes.String(), nil)
	p.AddIf(err != nil, key, "DigitalOcean keeps "+strings.Join(reservedRanges, ", ")+" for itself", "use another range")
	room := 1<<(32-vpcBits(nodes)) - keptAddresses
	p.AddIf(room < machines, key, fmt.Sprintf("the VPC would have room for %d machines, and the cluster has %d", room, machines), "use a larger range, up to a /16")
}

func (p *problems) checkAccess(cluster abi.Cluster, bastion bool) {
	limited := len(cluster.API.From) > 0
	switch cluster.API.LoadBalancer {
	case abi.LoadBalancerNone:
	case abi.LoadBalancerInternal:
		p.AddIf(limited, "api.from", "an internal load balancer must stay open to the VPC, and nothing else reaches it", "remove this key")
	default:
		p.AddIf(limited && !hasOwnGateway(cluster), "api.from", "the load balancer has only a public address, so this would shut out the nodes, whose own addresses are not known ahead",
			`set network.private = true in a VPC that Slipway makes, or remove this key and set load_balancer = "internal", or with one control plane keep it and set "none"`)
	}
	p.AddIf(hasOwnGateway(cluster) && !bastion, "network.bastion", "nothing would lead into a new private VPC", "use a bastion, or name in cloud.vpc one that you can reach and that has a NAT gateway")

	rules := ruleSet{}.merged(openingsFor(cluster, abi.RoleControlPlane, bastion), nil)
	count := len(rules.In) + len(rules.Out)
	p.AddIf(count > maxRules, "network.allow", fmt.Sprintf("the firewall would have %d rules, and DigitalOcean allows %d", count, maxRules), "join some ports into ranges")
}
