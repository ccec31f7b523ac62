package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	out, err := machine.Outputs(req.Resources, req.Machine.Name)
	return abi.BootstrapResponse{
		SSH:          abi.SSH{Address: out.Published, User: "root"},
		NodeName:     req.Machine.Name,
		NodeIP:       out.Address,
		KubeletArgs:  kubeletArgs(req.Machine),
		SharedKernel: true,
		PushAssets:   true,
		AssetDir:     "/mnt/assets",
	}, err
}

func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	out, err := loadBalancer.Outputs(req.Resources, loadBalancerName(req.Cluster))
	return abi.EndpointResponse{External: out.Published, Internal: sdk.HostPort(out.Address, sdk.APIPort)}, err
}
