package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// bootstrap says how to reach a machine. Slipway installs Kubernetes on it.
func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := server.Outputs(req.Resources, req.Machine.Name)
	return abi.BootstrapResponse{
		SSH:      abi.SSH{Address: sdk.HostPort(out.PublicIP, sdk.SSHPort), User: "root"},
		NodeName: req.Machine.Name,
		NodeIP:   out.PrivateIP,
	}, err
}

// endpoint says where the API server is. With no load balancer, it is on the one control plane.
func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	first, err := sdk.FirstControlPlane(req, server.Name)
	if err != nil {
		return abi.EndpointResponse{}, err
	}
	out, err := server.Outputs(req.Resources, first)
	return abi.EndpointResponse{External: sdk.HostPort(out.PublicIP, sdk.APIPort), Internal: sdk.HostPort(out.PrivateIP, sdk.APIPort)}, err
}
