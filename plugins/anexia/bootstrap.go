package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := addressed(req.Cluster, req.Resources, req.Machine.Name)
	node := abi.BootstrapResponse{
		SSH: abi.SSH{Address: out.Address + ":22", User: "root"}, NodeName: req.Machine.Name, NodeIP: out.Address,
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
	cluster, port := req.Cluster, apiPort
	var out outputs
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		out, err = bind.Outputs(req.Resources, cluster.Name+apiSuffix)
		// The pin is right also while the bind has drifted.
		out.Address, port = cmp.Or(cluster.Pins[pinAPIAddress], out.Address), configOf(cluster).apiPort()
	} else if i := slices.IndexFunc(req.Resources, func(r abi.Resource) bool { return r.Kind == vm.Name }); i >= 0 {
		out, err = addressed(cluster, req.Resources, req.Resources[i].Name)
	} else {
		err = fmt.Errorf("the cluster %s has neither a load balancer nor a control plane", cluster.Name)
	}
	address := fmt.Sprintf("%s:%d", out.Address, port)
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
