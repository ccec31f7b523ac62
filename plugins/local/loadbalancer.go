package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type loadBalancerSpec struct {
	common
	Network sdk.Value[string] `json:"network"`
}

var loadBalancer = sdk.Kind[loadBalancerSpec, outputs]{
	Name:    "load_balancer",
	Address: true,
	Uses:    []string{network.Name},
	Fields:  withCommon(abi.Field{Name: "network", Change: abi.ChangeCreateOnly}),
	Observe: observer(loadBalancers, func(r resource) loadBalancerSpec {
		return loadBalancerSpec{common: r.common(), Network: sdk.Known(r.Network)}
	}),
	Create: func(w sdk.Write[loadBalancerSpec, outputs]) (result, error) {
		return create(loadBalancers, resource{
			Name: withID(w.Cluster, w.Name), Labels: sdk.Labels(w.Cluster, w.Name), Network: w.Spec.Network.Get(),
			Selector: map[string]string{sdk.LabelID: w.Cluster.ID, labelRole: string(abi.RoleControlPlane)},
		})
	},
	Update: func(w sdk.Write[loadBalancerSpec, outputs]) (result, error) {
		return update(loadBalancers, w, patch{})
	},
	Delete: deleter[loadBalancerSpec](loadBalancers),
}
