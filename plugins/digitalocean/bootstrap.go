package main

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const sshPort = 22

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	name := req.Machine.Name
	out, err := droplet.Outputs(req.Resources, name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	address, err := out.address("the droplet "+name, req.Cluster.Network.Private && req.Machine.Role != abi.RoleBastion, sshPort)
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
	} else if i := slices.IndexFunc(req.Resources, func(r abi.Resource) bool { return r.Kind == droplet.Name }); i >= 0 {
		e.Private, what = cluster.Network.Private, "the droplet "+req.Resources[i].Name
		out, err = droplet.Outputs(req.Resources, req.Resources[i].Name)
	} else {
		err = fmt.Errorf("the cluster %s has neither a load balancer nor a control plane", cluster.Name)
	}
	if err == nil {
		e.External, err = out.address(what, e.Private, apiPort)
	}
	if err == nil {
		e.Internal, err = out.address(what, true, apiPort)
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
