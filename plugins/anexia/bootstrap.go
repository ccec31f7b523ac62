package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := addressed(req.Cluster, req.Resources, req.Machine.Name)
	node := abi.BootstrapResponse{
		SSH: abi.SSH{Address: sdk.HostPort(out.Address, sdk.SSHPort), User: "root"}, NodeName: req.Machine.Name, NodeIP: out.Address,
		// The CCM would write it with no scheme too.
		ProviderID: out.ID,
		// Whether a VLAN passes addresses that are not its prefix's is not documented.
		Tunnel: true,
	}
	if req.Cluster.CSI {
		node.Before = nfsSteps
	}
	return node, err
}

func endpoint(req abi.EndpointRequest) (e abi.EndpointResponse, err error) {
	cluster, port := req.Cluster, sdk.APIPort
	var out outputs
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		out, err = bind.Outputs(req.Resources, cluster.Name+apiSuffix)
		// The pin is right also while the bind has drifted.
		out.Address, port = cmp.Or(cluster.Pins[pinAPIAddress], out.Address), configOf(cluster).apiPort()
	} else {
		var first string
		if first, err = sdk.FirstControlPlane(req, vm.Name); err != nil {
			return e, err
		}
		out, err = addressed(cluster, req.Resources, first)
	}
	address := sdk.HostPort(out.Address, port)
	return abi.EndpointResponse{External: address, Internal: address, Private: cluster.API.LoadBalancer == abi.LoadBalancerInternal}, err
}

func addressed(cluster abi.Cluster, resources []abi.Resource, machine string) (outputs, error) {
	out, err := vm.Outputs(resources, machine)
	if err == nil && out.Address == "" {
		err = noAddress(cluster, machine)
	}
	return out, err
}

func noAddress(cluster abi.Cluster, machine string) error {
	return sdk.Fatal("start it in the Anexia Engine, or replace it", "Anexia tells no address of %s in %s", machine, nodeRange(cluster))
}
