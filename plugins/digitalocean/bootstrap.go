package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	name := req.Machine.Name
	out, err := droplet.Outputs(req.Resources, name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	address, err := out.address("the droplet "+name, !sdk.IsPublic(req.Cluster, req.Machine.Role), sdk.SSHPort)
	return abi.BootstrapResponse{
		SSH: abi.SSH{Address: address, User: "root"}, NodeName: name, NodeIP: out.Private, ProviderID: "digitalocean://" + out.ID,
		// A VPC drops what does not bear a droplet's own address.
		Tunnel: true,
	}, err
}

func endpoint(req abi.EndpointRequest) (e abi.EndpointResponse, err error) {
	cluster, what := req.Cluster, "the load balancer"
	var out outputs
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		e.Private = cluster.API.LoadBalancer == abi.LoadBalancerInternal
		out, err = loadBalancer.Outputs(req.Resources, cluster.Name+balancerSuffix)
	} else {
		var first string
		if first, err = sdk.FirstControlPlane(req, droplet.Name); err != nil {
			return e, err
		}
		e.Private, what = cluster.Network.Private, "the droplet "+first
		out, err = droplet.Outputs(req.Resources, first)
	}
	if err == nil {
		e.External, err = out.address(what, e.Private, sdk.APIPort)
	}
	if err == nil {
		e.Internal, err = out.address(what, true, sdk.APIPort)
	}
	return e, err
}

func (o outputs) address(what string, private bool, port int) (string, error) {
	side, ip := "public", o.Public
	if private {
		side, ip = "private", o.Private
	}
	if ip == "" {
		return "", sdk.Fatal("look at it in the control panel, and run the command again once it has one", "%s has no %s address", what, side)
	}
	return sdk.HostPort(ip, port), nil
}
