package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type natSpec struct {
	tagged
	Subnet  ref `json:"subnet"`
	Address ref `json:"address"`
}

type natFound struct {
	ec2Tags
	ID        string   `select:"natGatewayId"`
	State     string   `select:"state"`
	Failure   string   `select:"failureMessage"`
	PublicIPs []string `select:"natGatewayAddressSet/item/publicIp"`
}

func (n natFound) alive() bool { return n.State == "pending" || n.State == "available" }

var nats = listing[natFound]{ec2, "DescribeNatGateways", "natGatewaySet/item", 1000}

// Neither a gateway's subnet nor its first address can change while it exists.
var natFields = fields[natSpec]{{name: "subnet"}, {name: "address"}, tagsField[natSpec](retagEC2)}

var nat = sdk.Kind[natSpec, outputs]{
	Name:   "nat_gateway",
	Uses:   []string{subnet.Name, address.Name},
	Fields: natFields.describe(),
	Observe: observer(nats, func(n natFound) (it item[natSpec]) {
		if n.alive() {
			it = found(n.ID, natSpec{tagged: tagsFound(n.Tags)})
		}
		if n.State == "pending" {
			it.Pending = coming + n.ID
		}
		return it
	}),
	Create: func(w write[natSpec]) (result, error) {
		params := form{"SubnetId": w.Spec.Subnet.Get(), "AllocationId": w.Spec.Address.Get(), "ClientToken": w.IdempotencyKey}
		id, err := ec2.text("CreateNatGateway", tagging(w, params, "natgateway"), "natGateway/natGatewayId")
		return result{Pending: coming + id}, err
	},
	Update: natFields.update,
	Delete: func(w write[natSpec]) (string, error) {
		return going + w.Actual.ID, unlessGone(ec2.do("DeleteNatGateway", form{"NatGatewayId": w.Actual.ID}))
	},
	Poll: pollNATs,
}

func pollNATs(_ abi.Cluster, tokens []string) ([]progress, error) {
	current, err := nats.all(where("nat-gateway-id", idsIn(tokens)...))
	rising, lingering := map[string]progress{}, map[string]bool{}
	for _, n := range current {
		lingering[n.ID] = n.alive() || n.State == "deleting"
		if n.State == "available" {
			rising[n.ID] = progress{State: abi.PollDone, Outputs: outputs{ID: n.ID}}
		} else if !n.alive() {
			rising[n.ID] = progress{Err: sdk.Fatal("apply again to make another", "the NAT gateway %s is %s: %s", n.ID, n.State, n.Failure)}
		}
	}
	return follow(tokens, rising, lingering), err
}
