package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func hostPort(host string, port int) string { return fmt.Sprintf("%s:%d", host, port) }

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
	if req.Cluster.Network.Private && machine.Role != abi.RoleBastion {
		host = out.PrivateIP
	}
	if host == "" {
		return abi.BootstrapResponse{}, sdk.Fatal("check that it runs, and apply again", "the instance %s has no address to reach it at", out.ID)
	}
	return abi.BootstrapResponse{
		SSH:        abi.SSH{Address: hostPort(host, sshPort), User: image.User},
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
		at := hostPort(out.DNSName, apiPort)
		return abi.EndpointResponse{External: at, Internal: at, Private: cluster.API.LoadBalancer == abi.LoadBalancerInternal}, err
	}
	i := slices.IndexFunc(req.Resources, func(r abi.Resource) bool { return r.Kind == instance.Name })
	if i < 0 {
		return abi.EndpointResponse{}, sdk.Fatal("apply again", "there is no control plane to take the API's address from")
	}
	out, err := machineOutputs(req.Resources, req.Resources[i].Name)
	return abi.EndpointResponse{
		External: hostPort(cmp.Or(out.PublicIP, out.PrivateIP), apiPort),
		Internal: hostPort(out.PrivateIP, apiPort),
		Private:  cluster.Network.Private,
	}, err
}
