package main

import (
	"strings"

	"github.com/slipway/slipway/sdk"
)

// containers are what every resource must be deleted before.
var containers = []string{groupKind, keptGroupKind}

type networkSpec struct {
	common
	Range string `json:"range,omitempty"`
	// NATGateway is left to the user unless the nodes are private.
	NATGateway link `json:"natGateway,omitzero"`
}

type networkProperties struct {
	provisioning
	Subnets []part[subnetProperties] `json:"subnets"`
}

type subnetProperties struct {
	Prefix     string    `json:"addressPrefix"`
	Prefixes   []string  `json:"addressPrefixes"`
	NATGateway reference `json:"natGateway"`
	RouteTable reference `json:"routeTable"`
}

// network is a virtual network with one subnet that fills it. Those that others add stay.
var network = managed[networkSpec, networkProperties]{
	from: virtualNetworks,
	view: func(s site, r resource[networkProperties], c common) (networkSpec, outputs) {
		return networkSpec{common: c, NATGateway: sdk.Known(s.spell(natGateways, named(r.Properties.Subnets, subnetName).NATGateway.ID))}, outputs{}
	},
	shape: func(_ site, w sdk.Write[networkSpec, outputs], body object) error {
		properties := child(body, "properties")
		if properties["addressSpace"] == nil {
			properties["addressSpace"] = object{"addressPrefixes": []string{w.Spec.Range}}
		}
		subnet := child(entry(properties, "subnets", subnetName), "properties")
		if len(subnet) == 0 {
			subnet["addressPrefix"], subnet["defaultOutboundAccess"] = w.Spec.Range, false
		}
		if wanted := w.Spec.NATGateway.Get(); wanted != "" {
			refer(subnet, "natGateway", wanted)
		}
		return nil
	},
}.kind(sdk.Kind[networkSpec, outputs]{
	Name: "virtual_network", Uses: []string{natGateway.Name}, Fields: append(createOnly("range"), updated("natGateway")...),
})

type gatewaySpec struct {
	common
	PublicIP link `json:"publicIP"`
}

type gatewayProperties struct {
	provisioning
	Addresses []reference `json:"publicIpAddresses"`
}

// natGateway is the way out for private nodes. It keeps the addresses that others add, for more ports.
var natGateway = managed[gatewaySpec, gatewayProperties]{
	from: natGateways,
	view: func(s site, r resource[gatewayProperties], c common) (gatewaySpec, outputs) {
		spec, own := gatewaySpec{common: c}, s.id(publicIPs, s.Name+natSuffix)
		for _, address := range r.Properties.Addresses {
			if strings.EqualFold(address.ID, own) {
				spec.PublicIP = sdk.Known(own)
			}
		}
		return spec, outputs{}
	},
	shape: func(_ site, w sdk.Write[gatewaySpec, outputs], body object) error {
		child(body, "sku")["name"] = "Standard"
		include(child(body, "properties"), "publicIpAddresses", w.Spec.PublicIP.Get())
		return nil
	},
}.kind(sdk.Kind[gatewaySpec, outputs]{Name: "nat_gateway", Uses: []string{natIP.Name}, Fields: updated("publicIP")})
