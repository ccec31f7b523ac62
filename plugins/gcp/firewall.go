package main

import (
	"maps"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}
	// probeRanges are where the health checks of passthrough load balancers come from.
	probeRanges = []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"}
)

// firewallSpec is one rule. With neither ranges nor source tags it would admit everyone.
type firewallSpec struct {
	Network  link      `json:"network"`
	Allowed  []allowed `json:"allowed"`
	Ranges   []string  `json:"sourceRanges,omitempty"`
	Sources  []string  `json:"sourceTags,omitempty"`
	Targets  []string  `json:"targetTags"`
	Disabled bool      `json:"disabled"`
}

type allowed struct {
	Protocol string   `json:"IPProtocol"`
	Ports    []string `json:"ports,omitempty"`
}

var firewall = managed[firewallSpec]{from: firewalls}.kind(sdk.Kind[firewallSpec, outputs]{
	Name: "firewall", Uses: []string{network.Name},
	Fields: append(createOnly("network"), sdk.SharedSetField("sourceRanges"),
		sdk.SetField("allowed"), sdk.SetField("sourceTags"), sdk.SetField("targetTags"), abi.Field{Name: "disabled", Change: abi.ChangeUpdate}),
})

func tcp(ports ...int) (all []allowed) {
	for _, port := range ports {
		all = append(all, allowed{"tcp", []string{strconv.Itoa(port)}})
	}
	return all
}

// firewallTasks names each rule after what it opens, so that a range which someone has
// added to it never comes to stand for another port.
func firewallTasks(cluster abi.Cluster, network link, bastion bool) (tasks []abi.Task) {
	node, controlPlane := []string{tagOf(cluster, anyNode)}, []string{tagOf(cluster, abi.RoleControlPlane)}
	// A passthrough load balancer keeps the client's address, so the rule for the API is the
	// control planes' own. An internal one must not leave their public addresses open.
	clients := sdk.OrEverywhere(cluster.API.From)
	if len(cluster.API.From) == 0 && cluster.API.LoadBalancer == abi.LoadBalancerInternal {
		clients = privateRanges
	}
	rules := map[string]firewallSpec{
		"nodes": {Allowed: []allowed{{Protocol: "all"}}, Sources: node, Targets: node},
		"api":   {Allowed: tcp(sdk.APIPort), Ranges: clients, Targets: controlPlane},
	}
	entrance := node
	if bastion {
		entrance = []string{tagOf(cluster, abi.RoleBastion)}
		rules["bastion"] = firewallSpec{Allowed: tcp(sdk.SSHPort, sdk.APIPort), Sources: entrance, Targets: node}
	}
	rules["ssh"] = firewallSpec{Allowed: tcp(sdk.SSHPort), Ranges: sdk.OrEverywhere(cluster.Network.SSHFrom), Targets: entrance}
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		rules["health"] = firewallSpec{Allowed: tcp(sdk.APIPort), Ranges: probeRanges, Targets: controlPlane}
	}
	for _, opening := range sdk.Openings(cluster.Network.Allow) {
		name, what := "allow-"+opening.Protocol, allowed{Protocol: opening.Protocol}
		if opening.Port != "" {
			name, what.Ports = name+"-"+opening.Port, []string{opening.Port}
		}
		rules[name] = firewallSpec{Allowed: []allowed{what}, Ranges: append(rules[name].Ranges, opening.From), Targets: node}
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		spec := rules[name]
		spec.Network, spec.Ranges = network, slices.Compact(slices.Sorted(slices.Values(spec.Ranges)))
		tasks = append(tasks, firewall.Task(cluster.Name+"-"+name, spec))
	}
	return tasks
}
