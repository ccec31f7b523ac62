package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type networkSpec struct {
	common
	Range    string `json:"range"`
	Internet bool   `json:"internet"`
	// Blocked ranges are the cluster's own, which must not leak out of it.
	Blocked []string `json:"blocked"`
}

var network = sdk.Kind[networkSpec, outputs]{
	Name: "network",
	Fields: withCommon(
		abi.Field{Name: "range", Change: abi.ChangeReplace},
		abi.Field{Name: "internet", Change: abi.ChangeUpdate},
		sdk.SetField("blocked"),
	),
	Observe: observer(networks, func(r resource) networkSpec {
		return networkSpec{common: r.common(), Range: r.Range, Internet: r.Internet, Blocked: r.Blocked}
	}),
	Create: func(w sdk.Write[networkSpec, outputs]) (result, error) {
		return create(networks, resource{
			Name: withID(w.Cluster, w.Name), Labels: sdk.Labels(w.Cluster, w.Name),
			Range: w.Spec.Range, Internet: w.Spec.Internet, Blocked: w.Spec.Blocked,
		})
	},
	Update: func(w sdk.Write[networkSpec, outputs]) (result, error) {
		return update(networks, w, patch{Internet: &w.Spec.Internet, Blocked: w.Spec.Blocked})
	},
	Delete: deleter[networkSpec](networks),
}
