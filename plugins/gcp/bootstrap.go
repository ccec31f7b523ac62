package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// reach gives the address at which Slipway connects to an instance.
func (o outputs) reach(name string, private bool, port int) (string, error) {
	if private {
		o.Public = o.IP
	}
	if o.Public == "" {
		return "", sdk.Fatal("check that it runs and has an external address, and apply again", "the instance %s has no address to reach it at", name)
	}
	return sdk.HostPort(o.Public, port), nil
}

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	machine := req.Machine
	out, err := instance.Outputs(req.Resources, machine.Name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	at, err := out.reach(machine.Name, !sdk.IsPublic(req.Cluster, machine.Role), sdk.SSHPort)
	return abi.BootstrapResponse{
		SSH:        abi.SSH{Address: at, User: sshUser},
		NodeName:   machine.Name,
		NodeIP:     out.IP,
		ProviderID: "gce://" + configOf(req.Cluster).Project + "/" + machine.Zone + "/" + machine.Name,
		Tunnel:     true, // the network drops packets that bear a pod's address
	}, err
}

func endpoint(req abi.EndpointRequest) (e abi.EndpointResponse, err error) {
	cluster := req.Cluster
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		inner, err := address.Outputs(req.Resources, balancerName(cluster, internal))
		outer, missing := inner, error(nil)
		if e.Private = cluster.API.LoadBalancer == abi.LoadBalancerInternal; !e.Private {
			outer, missing = address.Outputs(req.Resources, balancerName(cluster, external))
		}
		e.External, e.Internal = sdk.HostPort(outer.IP, sdk.APIPort), sdk.HostPort(inner.IP, sdk.APIPort)
		return e, cmp.Or(err, missing)
	}
	first, err := sdk.FirstControlPlane(req, instance.Name)
	if err != nil {
		return e, err
	}
	out, err := instance.Outputs(req.Resources, first)
	if e.Private, e.Internal = cluster.Network.Private, sdk.HostPort(out.IP, sdk.APIPort); err == nil {
		e.External, err = out.reach(first, e.Private, sdk.APIPort)
	}
	return e, err
}
