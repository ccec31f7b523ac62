package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// addressesOf returns a machine's address for Slipway, and that for the nodes.
func addressesOf(resources []abi.Resource, machine string, hidden bool) (outer, inner string, err error) {
	fixed, err := port.Outputs(resources, machine+portSuffix)
	if err == nil && fixed.Address == "" {
		err = sdk.Fatal("replace the machine", "the port of %s has no IPv4 address", machine)
	}
	if err != nil || hidden {
		return fixed.Address, fixed.Address, err
	}
	floating, err := floatingIP.Outputs(resources, machine+addressSuffix)
	return floating.Address, fixed.Address, err
}

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	machine := req.Machine
	made, missing := server.Outputs(req.Resources, machine.Name)
	outer, inner, err := addressesOf(req.Resources, machine.Name, !sdk.IsPublic(req.Cluster, machine.Role))
	return abi.BootstrapResponse{
		SSH:      abi.SSH{Address: sdk.HostPort(outer, sdk.SSHPort), User: cmp.Or(poolConfigOf(machine.Settings).User, "root")},
		NodeName: machine.Name, NodeIP: inner, ProviderID: "openstack:///" + made.ID,
		// A port drops what has another address than its own.
		Tunnel: true,
	}, cmp.Or(missing, err)
}

func endpoint(req abi.EndpointRequest) (e abi.EndpointResponse, err error) {
	cluster := req.Cluster
	var outer, inner string
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		var balancer, floating outputs
		balancer, err = loadBalancer.Outputs(req.Resources, balancerName(cluster))
		if e.Private = !hasPublicBalancer(cluster); err == nil && !e.Private {
			floating, err = apiAddress.Outputs(req.Resources, balancerName(cluster))
		}
		outer, inner = cmp.Or(floating.Address, balancer.Address), balancer.Address
	} else {
		var first string
		if first, err = sdk.FirstControlPlane(req, server.Name); err != nil {
			return e, err
		}
		e.Private = cluster.Network.Private
		outer, inner, err = addressesOf(req.Resources, first, e.Private)
	}
	e.External, e.Internal = sdk.HostPort(outer, sdk.APIPort), sdk.HostPort(inner, sdk.APIPort)
	return e, err
}
