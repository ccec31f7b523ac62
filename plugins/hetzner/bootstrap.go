package main

import (
	"cmp"
	"net/netip"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	cluster, name, isBastion := req.Cluster, req.Machine.Name, req.Machine.Role == abi.RoleBastion
	out, err := server.Outputs(req.Resources, name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	node := abi.BootstrapResponse{SSH: abi.SSH{User: "root"}, NodeName: name, NodeIP: out.Private, ProviderID: "hcloud://" + idText(out.ID), Tunnel: true}
	hidden := !sdk.IsPublic(cluster, req.Machine.Role)
	if node.SSH.Address, _, err = out.addresses("the server "+name, hidden, sdk.SSHPort); err != nil {
		return node, err
	}
	switch {
	case hidden:
		part, err := subnet.Outputs(req.Resources, cluster.Name)
		gateway, unparsed := netip.ParseAddr(part.Gateway)
		node.Before = egressSteps(gateway)
		return node, cmp.Or(err, unparsed)
	case isBastion && !usesExistingNetwork(cluster):
		nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster))
		node.Before = natSteps(nodes)
		return node, err
	}
	return node, nil
}

func endpoint(req abi.EndpointRequest) (e abi.EndpointResponse, err error) {
	cluster := req.Cluster
	var out outputs
	what := "the load balancer"
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		e.Private = cluster.API.LoadBalancer == abi.LoadBalancerInternal
		out, err = loadBalancer.Outputs(req.Resources, balancerName(cluster))
	} else {
		var first string
		if first, err = sdk.FirstControlPlane(req, server.Name); err != nil {
			return e, err
		}
		e.Private, what = cluster.Network.Private, "the server "+first
		out, err = server.Outputs(req.Resources, first)
	}
	if err == nil {
		e.External, e.Internal, err = out.addresses(what, e.Private, sdk.APIPort)
	}
	return e, err
}

// addresses returns a port's address for Slipway, and that for the nodes.
func (o outputs) addresses(what string, private bool, port int) (external, internal string, err error) {
	if private {
		o.Public = o.Private
	}
	if o.Private == "" {
		err = sdk.Fatal("detach it from the network in the Hetzner Console, and apply again", "%s has no address in network.nodes", what)
	} else if o.Public == "" {
		err = sdk.Fatal("assign it a primary IPv4 address in the Hetzner Console", "%s has no public address", what)
	}
	return sdk.HostPort(o.Public, port), sdk.HostPort(o.Private, port), err
}
