package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const sshPort = 22

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	cluster, name, isBastion := req.Cluster, req.Machine.Name, req.Machine.Role == abi.RoleBastion
	out, err := server.Outputs(req.Resources, name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	node := abi.BootstrapResponse{SSH: abi.SSH{User: "root"}, NodeName: name, NodeIP: out.Private, ProviderID: "hcloud://" + idText(out.ID), Tunnel: true}
	hidden := cluster.Network.Private && !isBastion
	if node.SSH.Address, _, err = out.addresses("the server "+name, hidden, sshPort); err != nil {
		return node, err
	}
	switch {
	case hidden:
		part, err := subnet.Outputs(req.Resources, cluster.Name)
		gateway, unparsed := netip.ParseAddr(part.Gateway)
		node.Before = egressSteps(gateway)
		return node, cmp.Or(err, unparsed)
	case isBastion && !usesExistingNetwork(cluster):
		nodes, err := netip.ParsePrefix(nodeRange(cluster))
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
	} else if i := slices.IndexFunc(req.Resources, func(r abi.Resource) bool { return r.Kind == server.Name }); i >= 0 {
		e.Private, what = cluster.Network.Private, "the server "+req.Resources[i].Name
		out, err = server.Outputs(req.Resources, req.Resources[i].Name)
	} else {
		err = fmt.Errorf("the cluster %s has neither a load balancer nor a control plane", cluster.Name)
	}
	if err == nil {
		e.External, e.Internal, err = out.addresses(what, e.Private, apiPort)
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
	return fmt.Sprintf("%s:%d", o.Public, port), fmt.Sprintf("%s:%d", o.Private, port), err
}
