package main

import (
	"cmp"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// addresses gives a machine's own address, and that at which Slipway reaches it.
func addresses(resources []abi.Resource, machine string, private bool) (inner, outer string, err error) {
	nic, err := networkInterface.Outputs(resources, machine+nicSuffix)
	if private || err != nil {
		return nic.IP, nic.IP, err
	}
	public, err := machineIP.Outputs(resources, machine+ipSuffix)
	return nic.IP, public.IP, err
}

// providerID has the subscription and the resource group in lower case, as cloud-node-manager writes them.
func (s site) providerID(machine string) string {
	return "azure://" + virtualMachines.under(s.subscription()+"/resourceGroups/"+strings.ToLower(s.groupName())) + "/" + machine
}

func bootstrap(req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	machine := req.Machine
	inner, outer, err := addresses(req.Resources, machine.Name, !sdk.IsPublic(req.Cluster, machine.Role))
	return abi.BootstrapResponse{
		SSH:        abi.SSH{Address: sdk.HostPort(outer, sdk.SSHPort), User: sshUser},
		NodeName:   machine.Name,
		NodeIP:     inner,
		ProviderID: siteOf(req.Cluster).providerID(machine.Name),
		Tunnel:     true, // the network drops packets that bear a pod's address
	}, err
}

func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	cluster := req.Cluster
	if cluster.API.LoadBalancer == abi.LoadBalancerNone {
		first, err := sdk.FirstControlPlane(req, virtualMachine.Name)
		if err != nil {
			return abi.EndpointResponse{}, err
		}
		inner, outer, err := addresses(req.Resources, first, cluster.Network.Private)
		return abi.EndpointResponse{External: sdk.HostPort(outer, sdk.APIPort), Internal: sdk.HostPort(inner, sdk.APIPort), Private: cluster.Network.Private}, err
	}
	private := cluster.API.LoadBalancer == abi.LoadBalancerInternal
	inner, err := loadBalancer.Outputs(req.Resources, cluster.Name+internalSuffix)
	outer, missing := inner, error(nil)
	if !private {
		outer, missing = apiIP.Outputs(req.Resources, cluster.Name+apiSuffix)
	}
	return abi.EndpointResponse{External: sdk.HostPort(outer.IP, sdk.APIPort), Internal: sdk.HostPort(inner.IP, sdk.APIPort), Private: private}, cmp.Or(err, missing)
}
