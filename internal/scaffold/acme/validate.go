package main

import (
	"net/netip"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// validate finds the faults in a cluster file that need no request.
func validate(req abi.ValidateRequest) []abi.Problem {
	var problems sdk.Problems
	problems.AddIf(req.Cluster.API.LoadBalancer != abi.LoadBalancerNone,
		"api.load_balancer", "Acme has no load balancers", `set it to "none", and have one control plane`)

	nodes, err := netip.ParsePrefix(sdk.NodeRange(req.Cluster))
	problems.AddIf(err != nil || !nodes.Addr().Is4(),
		"network.nodes", "Acme takes one range of IPv4 addresses", `use one such as "10.0.0.0/16"`)

	for _, label := range sdk.OwnLabels() {
		_, taken := req.Cluster.Tags[label]
		problems.AddIf(taken, "tags."+label, "Slipway knows its resources by this label", "give the tag another name")
	}
	return problems
}
