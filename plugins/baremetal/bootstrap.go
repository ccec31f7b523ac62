package main

import (
	"errors"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	if req.Host == nil {
		return abi.BootstrapResponse{}, errors.New(req.Machine.Name + " is none of the hosts")
	}
	cloud, err := sdk.Decode[config](req.Cluster.Cloud)
	return abi.BootstrapResponse{NodeName: req.Host.Name, NodeIP: req.Host.IP, Tunnel: cloud.Tunnel, PushAssets: cloud.PushAssets}, err
}

// endpoint is the address that the user gave, or else that of the only control plane.
func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	response := abi.EndpointResponse{Private: req.Cluster.Network.Private}
	switch api := req.Cluster.API; {
	case api.Address != "":
		response.External, response.Internal = api.Address, api.Address
	case api.Name != "":
		response.External = sdk.HostPort(api.Name, sdk.APIPort)
		response.Internal = response.External
	case len(req.Hosts) == 1:
		response.External, response.Internal = sdk.HostPort(req.Hosts[0].Address, sdk.APIPort), sdk.HostPort(req.Hosts[0].IP, sdk.APIPort)
	default:
		return response, errors.New("the control plane has no one address; set api.address")
	}
	return response, nil
}
