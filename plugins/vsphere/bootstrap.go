package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := vm.Outputs(req.Resources, req.Machine.Name)
	if err == nil && out.Address == "" {
		err = sdk.Fatal("power it on and check its VMware Tools, or replace it", "vCenter tells no address of %s", req.Machine.Name)
	}
	return abi.BootstrapResponse{
		SSH: abi.SSH{Address: sdk.HostPort(out.Address, sdk.SSHPort), User: "root"}, NodeName: req.Machine.Name, NodeIP: out.Address,
		ProviderID: "vsphere://" + strings.ToLower(strings.TrimSpace(out.UUID)),
		// Pools may be on different port groups, with a router between them.
		Tunnel: true,
	}, err
}

// endpoint is the address that kube-vip or the user's load balancer holds.
func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	return abi.EndpointResponse{External: req.Cluster.API.Address, Internal: req.Cluster.API.Address}, nil
}
