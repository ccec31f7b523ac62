package main

import "github.com/slipway/slipway/sdk"

// addressSpec is an Elastic IP: a NAT gateway's, or that of a control plane with
// no load balancer.
type addressSpec struct {
	tagged
	Instance ref `json:"instance,omitzero"`
}

type addressFound struct {
	ec2Tags
	ID          string `select:"allocationId"`
	IP          string `select:"publicIp"`
	Instance    string `select:"instanceId"`
	Association string `select:"associationId"`
	Interface   string `select:"networkInterfaceId"`
}

var addresses = listing[addressFound]{ec2, "DescribeAddresses", "addressesSet/item", 0}

var addressFields = fields[addressSpec]{
	{name: "instance", repair: func(w write[addressSpec]) error {
		if w.Spec.Instance.IsZero() {
			return nil
		}
		return ec2.do("AssociateAddress", form{"AllocationId": w.Actual.ID, "InstanceId": w.Spec.Instance.Get(), "AllowReassociation": "true"})
	}},
	tagsField[addressSpec](retagEC2),
}

var address = sdk.Kind[addressSpec, outputs]{
	Name:   "address",
	Fields: addressFields.describe(),
	Observe: observer(addresses, func(a addressFound) item[addressSpec] {
		it := found(a.ID, addressSpec{tagsFound(a.Tags), sdk.Known(a.Instance)})
		it.Outputs = it.Outputs.at(a.IP)
		return it
	}),
	Create: func(w write[addressSpec]) (result, error) {
		var made addressFound
		if err := ec2.call("AllocateAddress", tagging(w, form{"Domain": "vpc"}, "elastic-ip"), &made); err != nil {
			return result{}, err
		}
		return addressFields.finish(w, outputs{ID: made.ID}.at(made.IP), "instance")
	},
	Update: addressFields.update,
	Delete: releaseAddress,
}

// releaseAddress looks first, since EC2 can refuse one that is in use with
// AuthFailure, which is also its word for bad credentials.
func releaseAddress(w write[addressSpec]) (string, error) {
	current, err := addresses.all(where("allocation-id", w.Actual.ID))
	if err != nil || len(current) == 0 {
		return "", err
	}
	a := current[0]
	if a.Instance != "" {
		if err := unlessGone(ec2.do("DisassociateAddress", form{"AssociationId": a.Association})); err != nil {
			return "", err
		}
	}
	err = unlessGone(ec2.do("ReleaseAddress", form{"AllocationId": w.Actual.ID}))
	switch code, cause := codeOf(err), "the address "+a.IP+" is still associated"; {
	case code != "AuthFailure" && code != "InvalidIPAddress.InUse":
		return "", err
	case a.Interface == "":
		return "", sdk.Retry("%s", cause)
	default:
		return "", inUse(w.Cluster, cause, where("network-interface-id", a.Interface))
	}
}
