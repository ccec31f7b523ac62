package main

import (
	"errors"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	sshPort = 22
	apiPort = 6443
)

// bootstrap says how to reach a machine. Slipway installs Kubernetes on it.
func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := server.Outputs(req.Resources, req.Machine.Name)
	return abi.BootstrapResponse{
		SSH:      abi.SSH{Address: sdk.HostPort(out.PublicIP, sshPort), User: "root"},
		NodeName: req.Machine.Name,
		NodeIP:   out.PrivateIP,
	}, err
}

// endpoint says where the API server is. With no load balancer, it is on the one control plane.
func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	for _, resource := range req.Resources {
		if resource.Kind == server.Name {
			out, err := sdk.Decode[serverOutputs](resource.Outputs)
			return abi.EndpointResponse{External: sdk.HostPort(out.PublicIP, apiPort), Internal: sdk.HostPort(out.PrivateIP, apiPort)}, err
		}
	}
	return abi.EndpointResponse{}, errors.New("the cluster has no control plane")
}
