package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var gateways = collection[apiGateway]{"/v2/vpc_nat_gateways", "vpc_nat_gateway"}

type apiGateway struct {
	head
	State string `json:"state"`
	VPCs  []struct {
		ID id `json:"vpc_uuid"`
	} `json:"vpcs"`
	Egresses struct {
		Public []struct {
			IP string `json:"ipv4"`
		} `json:"public_gateways"`
	} `json:"egresses"`
}

type gatewaySpec struct {
	Region string    `json:"region,omitempty"`
	VPC    reference `json:"vpc,omitzero"`
}

var ownGateways = named[apiGateway, gatewaySpec]{from: gateways, suffixes: []string{""}, view: func(g apiGateway) (item sdk.Item[gatewaySpec, outputs]) {
	if g.State != "ACTIVE" || len(g.Egresses.Public) == 0 {
		item.Pending = string(g.ID)
	} else {
		item.Outputs.Public = g.Egresses.Public[0].IP
	}
	return item
}}

// natGateway is the way out for private nodes. DigitalOcean gives them their route
// and their resolver, if it is the VPC's default gateway.
var natGateway = sdk.Kind[gatewaySpec, outputs]{
	Name:   "nat_gateway",
	Uses:   []string{vpc.Name},
	Fields: sdk.Fields(abi.ChangeCreateOnly, "region", "vpc"),
	Observe: func(cluster abi.Cluster, cursor string) (sdk.Page[gatewaySpec, outputs], error) {
		page, err := ownGateways.observe(cluster, cursor)
		if sdk.Status(err) == statusForbidden && !cluster.Network.Private {
			return page, nil // a token for public nodes needs no such scope
		}
		return page, err
	},
	Create: func(w sdk.Write[gatewaySpec, outputs]) (result, error) {
		return ownGateways.create(w, object{
			"type": "PUBLIC", "region": w.Spec.Region, "size": 1, "vpcs": []object{{"vpc_uuid": w.Spec.VPC, "default_gateway": true}},
			// Quiet connections, such as a watch on the API server, must not be cut.
			"tcp_timeout_seconds": 300,
		})
	},
	Delete: func(w sdk.Write[gatewaySpec, outputs]) (string, error) {
		if g, err := gateways.find(id(w.Actual.ID)); g == nil || g.State == "DELETING" {
			return deleting + w.Actual.ID, err
		}
		return gateways.removeSlowly(w.Actual.ID)
	},
	Poll: gateways.pollEach(func(g apiGateway) progress {
		if g.State == "ERROR" || g.State == "INVALID" {
			return progress{Err: sdk.Fatal("delete it in the control panel, and apply again", "the %s is in the state %s", g.named("NAT gateway"), g.State)}
		}
		return ownGateways.progress(g)
	}),
}
