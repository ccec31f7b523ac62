package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	kubeletPort = 10250
	// vxlanPort is that of flannel, Cilium and "routes".
	vxlanPort        = 8472
	ciliumHealthPort = 4240
	hubblePort       = 4244
	calicoVXLANPort  = 4789
	typhaPort        = 5473
)

// firewall holds the security groups. A control plane is in two, and only the
// nodes' has the CCM's tag, since the CCM refuses a node with two that do.
type firewall struct{ node, controlPlane, api, bastion ref }

func tcp(port int, from ref) rule { return rule{"tcp", port, port, from} }

// open admits the ranges or, with none, everyone.
func open(port int, ranges []string) (rules []rule) {
	for _, from := range refs(sdk.OrEverywhere(ranges)) {
		rules = append(rules, tcp(port, from))
	}
	return rules
}

// admitsNodesByAddress says that api.from would lock the nodes out: they reach
// a public load balancer from their public addresses, which no group stands for.
func admitsNodesByAddress(cluster abi.Cluster) bool {
	return cluster.API.LoadBalancer == abi.LoadBalancerPublic && len(cluster.API.From) > 0 && !slices.Contains(cluster.API.From, sdk.Everywhere)
}

func (m *modeller) firewall(n network, hasBastion bool) (f firewall) {
	cluster := m.cluster
	add := func(name string, tags tagged, rules []rule) ref {
		return m.add(group.Task(name, groupSpec{tags, n.vpc, rules, true}))
	}
	ssh := open(sdk.SSHPort, cluster.Network.SSHFrom)
	var insiders []rule // who reaches the API from within the VPC
	if hasBastion {
		f.bastion = add(cluster.Name+"-bastion", m.tags, ssh)
		ssh, insiders = []rule{tcp(sdk.SSHPort, f.bastion)}, []rule{tcp(sdk.APIPort, f.bastion)}
	}
	f.node = add(cluster.Name+"-node", m.forCCM(), append(ssh, nodeRules(cluster.Network)...))
	insiders = append(insiders, tcp(sdk.APIPort, f.node))

	clients := open(sdk.APIPort, cluster.API.From)
	if cluster.API.LoadBalancer == abi.LoadBalancerInternal {
		clients = append(clients, insiders...)
	} else if admitsNodesByAddress(cluster) {
		for _, exit := range n.exits {
			clients = append(clients, tcp(sdk.APIPort, exit))
		}
	}
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		f.api = add(apiName(cluster), m.tags, clients)
		clients = []rule{tcp(sdk.APIPort, f.api)}
	}
	etcd := rule{"tcp", 2379, 2380, self}
	f.controlPlane = add(controlPlaneName(cluster), m.tags, slices.Concat(clients, insiders, []rule{etcd}))
	return f
}

func nodeRules(network abi.Network) []rule {
	rules := []rule{
		{"udp", vxlanPort, vxlanPort, self}, tcp(kubeletPort, self), {"icmp", -1, -1, self},
		{"tcp", 30000, 32767, self}, {"udp", 30000, 32767, self},
	}
	switch network.CNI {
	case "cilium":
		rules = append(rules, tcp(ciliumHealthPort, self), tcp(hubblePort, self))
	case "calico":
		rules[0] = rule{"udp", calicoVXLANPort, calicoVXLANPort, self}
		rules = append(rules, tcp(typhaPort, self))
	case "none": // the user's own may use any protocol
		rules = []rule{allFrom(self)}
	}
	for _, allow := range network.Allow {
		if allow.Protocol == "icmp" {
			allow.FromPort, allow.ToPort = -1, -1
		}
		for _, from := range allow.From {
			rules = append(rules, rule{allow.Protocol, allow.FromPort, allow.ToPort, sdk.Known(from)})
		}
	}
	return rules
}
