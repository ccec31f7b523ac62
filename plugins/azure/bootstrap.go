package main

import (
	"cmp"
	"slices"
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
	inner, outer, err := addresses(req.Resources, machine.Name, req.Cluster.Network.Private && machine.Role != abi.RoleBastion)
	return abi.BootstrapResponse{
		SSH:        abi.SSH{Address: sdk.HostPort(outer, sshPort), User: sshUser},
		NodeName:   machine.Name,
		NodeIP:     inner,
		ProviderID: siteOf(req.Cluster).providerID(machine.Name),
		Tunnel:     true, // the network drops packets that bear a pod's address
	}, err
}

func endpoint(req abi.EndpointRequest) (abi.EndpointResponse, error) {
	cluster := req.Cluster
	if cluster.API.LoadBalancer == abi.LoadBalancerNone {
		i := slices.IndexFunc(req.Resources, func(r abi.Resource) bool { return r.Kind == virtualMachine.Name })
		if i < 0 {
			return abi.EndpointResponse{}, sdk.Fatal("apply again", "there is no control plane to take the API's address from")
		}
		inner, outer, err := addresses(req.Resources, req.Resources[i].Name, cluster.Network.Private)
		return abi.EndpointResponse{External: sdk.HostPort(outer, apiPort), Internal: sdk.HostPort(inner, apiPort), Private: cluster.Network.Private}, err
	}
	private := cluster.API.LoadBalancer == abi.LoadBalancerInternal
	inner, err := loadBalancer.Outputs(req.Resources, cluster.Name+internalSuffix)
	outer, missing := inner, error(nil)
	if !private {
		outer, missing = apiIP.Outputs(req.Resources, cluster.Name+apiSuffix)
	}
	return abi.EndpointResponse{External: sdk.HostPort(outer.IP, apiPort), Internal: sdk.HostPort(inner.IP, apiPort), Private: private}, cmp.Or(err, missing)
}
