package main

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	name := req.Machine.Name
	vm, err := virtualMachine.Outputs(req.Resources, name)
	if err != nil {
		return abi.BootstrapResponse{}, err
	}
	b := abi.BootstrapResponse{
		SSH: abi.SSH{Address: sdk.HostPort(vm.Internal, sdk.SSHPort), User: "root"}, NodeName: name, NodeIP: vm.Internal, ProviderID: "kubevirt://" + name,
		// A pod network passes only the pod's own address.
		Tunnel: true,
	}
	if req.Machine.Zone != "" {
		// The CCM would need rights outside the namespace to find this out.
		b.KubeletArgs = map[string]string{"node-labels": labelZone + "=" + req.Machine.Zone}
	}
	if sdk.IsPublic(req.Cluster, req.Machine.Role) {
		var door outputs
		door, err = sshService.Outputs(req.Resources, name+sshSuffix)
		b.SSH.Address = door.External
		err = cmp.Or(err, require(door.External, "the Service for SSH to "+name))
	}
	return b, cmp.Or(err, require(vm.Internal, "the VM "+name), outside(req.Cluster, vm.Internal, "the VM "+name))
}

// endpoint has the nodes use the Service's cluster IP, which outlives every VM and needs no way back in from outside.
func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	const what = "the API servers' Service"
	out, err := apiService.Outputs(req.Resources, apiTask(req.Cluster))
	e := abi.EndpointResponse{External: out.External, Internal: sdk.HostPort(out.Internal, sdk.APIPort)}
	if req.Cluster.API.LoadBalancer == abi.LoadBalancerInternal {
		e.External, e.Private = e.Internal, true
	}
	return e, cmp.Or(err, require(out.Internal, what), require(e.External, what), outside(req.Cluster, out.Internal, what))
}

func require(address, what string) error {
	if address == "" {
		return sdk.Fatal("look at it in the infrastructure cluster, and run the command again once it has one", "%s has no address", what)
	}
	return nil
}

// outside refuses an address that the nodes would take for one of their own pods or Services.
func outside(cluster abi.Cluster, address, what string) error {
	ip, _ := netip.ParseAddr(address) // one that is none lies in no range
	for _, text := range slices.Concat(cluster.Network.Pods, cluster.Network.Services) {
		if own, _ := netip.ParsePrefix(text); own.Contains(ip) {
			return sdk.Fatal("destroy this cluster, and give it network.pods and network.services that the infrastructure cluster does not use",
				"%s has the address %s, which lies in the cluster's own range %s", what, address, text)
		}
	}
	return nil
}
