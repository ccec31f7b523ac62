package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type networkSpec struct {
	// AutoSubnetworks must be sent as false. Left out, it would make a legacy network.
	AutoSubnetworks bool `json:"autoCreateSubnetworks"`
}

var network = managed[networkSpec]{from: networks}.kind(sdk.Kind[networkSpec, outputs]{
	Name: "network", Fields: createOnly("autoCreateSubnetworks"),
})

type subnetworkSpec struct {
	Network      link   `json:"network"`
	Range        string `json:"ipCidrRange"`
	GoogleAccess bool   `json:"privateIpGoogleAccess"`
}

var subnetwork = managed[subnetworkSpec]{from: subnetworks}.kind(sdk.Kind[subnetworkSpec, outputs]{
	Name: "subnetwork", Uses: []string{network.Name}, Fields: createOnly("network", "ipCidrRange", "privateIpGoogleAccess"),
})

type routerSpec struct {
	Network link  `json:"network"`
	NATs    []nat `json:"nats"`
}

type nat struct {
	Name      string `json:"name"`
	Addresses string `json:"natIpAllocateOption"`
	Sources   string `json:"sourceSubnetworkIpRangesToNat"`
	// With fixed ports a node, with all its pods, could have only 64 connections to one server.
	DynamicPorts       bool `json:"enableDynamicPortAllocation"`
	IndependentMapping bool `json:"enableEndpointIndependentMapping"`
}

var egress = nat{Name: "nodes", Addresses: "AUTO_ONLY", Sources: "ALL_SUBNETWORKS_ALL_IP_RANGES", DynamicPorts: true}

// router holds Cloud NAT, which private nodes need from their first boot.
var router = managed[routerSpec]{from: routers}.kind(sdk.Kind[routerSpec, outputs]{
	Name: "router", Uses: []string{subnetwork.Name}, Fields: slices.Concat(createOnly("network"), sdk.Fields(abi.ChangeUpdate, "nats")),
})
