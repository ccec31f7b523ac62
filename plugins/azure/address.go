package main

import "github.com/slipway/slipway/sdk"

const apiSuffix, natSuffix = "-api", "-nat"

type addressSpec struct {
	common
	Zones []string `json:"zones,omitempty"`
}

type addressProperties struct {
	provisioning
	IP string `json:"ipAddress"`
}

var (
	apiIP     = publicIP("api_ip", apiSuffix)
	natIP     = publicIP("nat_ip", natSuffix)
	machineIP = publicIP("machine_ip", ipSuffix)
)

func publicIP(name, suffix string) sdk.Kind[addressSpec, outputs] {
	return managed[addressSpec, addressProperties]{
		from: publicIPs, suffix: suffix,
		view: func(_ site, r resource[addressProperties], c common) (addressSpec, outputs) {
			return addressSpec{common: c}, outputs{IP: r.Properties.IP}
		},
		shape: func(_ site, w sdk.Write[addressSpec, outputs], body object) error {
			if body["sku"] == nil && len(w.Spec.Zones) > 0 {
				body["zones"] = w.Spec.Zones
			}
			child(body, "sku")["name"] = "Standard"
			child(body, "properties")["publicIPAllocationMethod"] = "Static"
			return nil
		},
	}.kind(sdk.Kind[addressSpec, outputs]{Name: name, Address: suffix == apiSuffix, Uses: containers, Fields: createOnly("zones")})
}
