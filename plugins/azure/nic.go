package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const configurationName = "primary"

type interfaceSpec struct {
	common
	Subnet        string `json:"subnet,omitempty"`
	Accelerated   bool   `json:"accelerated"`
	SecurityGroup link   `json:"securityGroup"`
	PublicIP      link   `json:"publicIP"`
	// Balancers are those in whose pool for the API it is. The CCM adds it to other pools.
	Balancers []link `json:"loadBalancers,omitempty"`
}

type interfaceProperties struct {
	provisioning
	SecurityGroup  reference             `json:"networkSecurityGroup"`
	Configurations []part[configuration] `json:"ipConfigurations"`
}

// configuration is an address of an interface or a load balancer.
type configuration struct {
	PrivateIP string      `json:"privateIPAddress"`
	PublicIP  reference   `json:"publicIPAddress"`
	Pools     []reference `json:"loadBalancerBackendAddressPools"`
}

// networkInterface has the security group, so that the subnet can be the user's.
var networkInterface = managed[interfaceSpec, interfaceProperties]{
	from: networkInterfaces,
	view: viewInterface,
	shape: func(_ site, w sdk.Write[interfaceSpec, outputs], body object) error {
		properties := child(body, "properties")
		address := child(entry(properties, "ipConfigurations", configurationName), "properties")
		if len(address) == 0 {
			properties["enableAcceleratedNetworking"] = w.Spec.Accelerated
			address["subnet"], address["primary"], address["privateIPAllocationMethod"] = object{"id": w.Spec.Subnet}, true, "Dynamic"
		}
		refer(properties, "networkSecurityGroup", w.Spec.SecurityGroup.Get())
		refer(address, "publicIPAddress", w.Spec.PublicIP.Get())
		for _, balancer := range w.Spec.Balancers {
			include(address, "loadBalancerBackendAddressPools", balancer.Get()+poolPath)
		}
		return nil
	},
}.kind(sdk.Kind[interfaceSpec, outputs]{
	Name: "network_interface", Uses: []string{network.Name, securityGroup.Name, machineIP.Name, loadBalancer.Name, serviceBalancer.Name},
	Fields: slices.Concat(createOnly("subnet", "accelerated"), updated("securityGroup", "publicIP"), []abi.Field{sdk.SharedSetField("loadBalancers")}),
})

func viewInterface(s site, r resource[interfaceProperties], c common) (interfaceSpec, outputs) {
	address := named(r.Properties.Configurations, configurationName)
	spec := interfaceSpec{
		common: c, SecurityGroup: sdk.Known(s.spell(securityGroups, r.Properties.SecurityGroup.ID)), PublicIP: sdk.Known(s.spell(publicIPs, address.PublicIP.ID)),
	}
	for _, pool := range address.Pools {
		if balancer, ok := strings.CutSuffix(s.spell(loadBalancers, pool.ID), strings.ToLower(poolPath)); ok {
			spec.Balancers = append(spec.Balancers, sdk.Known(balancer))
		}
	}
	return spec, outputs{IP: address.PrivateIP}
}
