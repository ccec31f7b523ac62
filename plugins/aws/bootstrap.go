package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// machineOutputs gives a machine's addresses. An Elastic IP takes the place of its first public one.
func machineOutputs(resources []abi.Resource, name string) (outputs, error) {
	out, err := instance.Outputs(resources, name)
	if elastic, missing := address.Outputs(resources, name+addressSuffix); missing == nil {
		out = out.at(elastic.PublicIP)
	}
	return out, err
}

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	machine := req.Machine
	out, err := machineOutputs(req.Resources, machine.Name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	image, err := (&chooser{Pins: sdk.PinsOf(req.Cluster)}).image(machine.Settings.Image)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	host := out.PublicIP
	if !sdk.IsPublic(req.Cluster, machine.Role) {
		host = out.PrivateIP
	}
	if host == "" {
		return abi.BootstrapResponse{}, sdk.Fatal("check that it runs, and apply again", "the instance %s has no address to reach it at", out.ID)
	}
	return abi.BootstrapResponse{
		SSH:        abi.SSH{Address: sdk.HostPort(host, sdk.SSHPort), User: image.User},
		NodeName:   machine.Name,
		NodeIP:     out.PrivateIP,
		ProviderID: "aws:///" + machine.Zone + "/" + out.ID,
		Tunnel:     true, // EC2 drops packets that bear a pod's address
	}, nil
}

func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	cluster := req.Cluster
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		out, err := balancer.Outputs(req.Resources, apiName(cluster))
		at := sdk.HostPort(out.DNSName, sdk.APIPort)
		return abi.EndpointResponse{External: at, Internal: at, Private: cluster.API.LoadBalancer == abi.LoadBalancerInternal}, err
	}
	first, err := sdk.FirstControlPlane(req, instance.Name)
	if err != nil {
		return abi.EndpointResponse{}, err
	}
	out, err := machineOutputs(req.Resources, first)
	return abi.EndpointResponse{
		External: sdk.HostPort(cmp.Or(out.PublicIP, out.PrivateIP), sdk.APIPort),
		Internal: sdk.HostPort(out.PrivateIP, sdk.APIPort),
		Private:  cluster.Network.Private,
	}, err
}
