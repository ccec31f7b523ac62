package main

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type listenerSpec struct {
	tagged
	Balancer    ref    `json:"load_balancer"`
	Protocol    string `json:"protocol"`
	Port        int    `json:"port"`
	TargetGroup ref    `json:"target_group"`
}

func (l listenerSpec) form(param, arn string) form {
	return form{
		param: arn, "Protocol": l.Protocol, "Port": strconv.Itoa(l.Port),
		"DefaultActions.member.1.Type": "forward", "DefaultActions.member.1.TargetGroupArn": l.TargetGroup.Get(),
	}
}

type listenerFound struct {
	ARN         string `select:"ListenerArn"`
	Protocol    string
	Port        int
	TargetGroup string `select:"DefaultActions/member/TargetGroupArn"`
}

var listeners = listing[listenerFound]{elb, "DescribeListeners", "Listeners/member", 0}

func modifyListener(w write[listenerSpec]) error {
	return elb.do("ModifyListener", w.Spec.form("ListenerArn", w.Actual.ID))
}

var listenerFields = fields[listenerSpec]{
	{name: "load_balancer"},
	{name: "protocol", repair: modifyListener},
	{name: "port", repair: modifyListener},
	{name: "target_group", repair: modifyListener},
	tagsField[listenerSpec](retagELB),
}

var listener = sdk.Kind[listenerSpec, outputs]{
	Name:    "listener",
	Uses:    []string{balancer.Name},
	Fields:  listenerFields.describe(),
	Observe: observeListener,
	Create: func(w write[listenerSpec]) (result, error) {
		params := w.Spec.form("LoadBalancerArn", w.Spec.Balancer.Get()).pairs("Tags.member", allTags(w))
		arn, err := elb.text("CreateListener", params, "CreateListenerResult/Listeners/member/ListenerArn")
		return result{Outputs: outputs{ID: arn}}, err
	},
	Update: listenerFields.update,
	Delete: deleter[listenerSpec](elb, "DeleteListener", "ListenerArn"),
}

// observeListener takes the one on the API's port for ours, or else the one with our tags.
func observeListener(cluster abi.Cluster, _ string) (p page[listenerSpec], _ error) {
	b, exists, err := lookUp(balancers, cluster)
	if !exists {
		return p, err
	}
	all, err := listeners.all(form{"LoadBalancerArn": b.ARN})
	if err != nil {
		return p, err
	}
	arns := make([]string, len(all))
	for i, l := range all {
		arns[i] = l.ARN
	}
	tags, err := balancerTags(elb, arns...)
	i := slices.IndexFunc(all, func(l listenerFound) bool { return l.Port == sdk.APIPort })
	if i < 0 {
		i = slices.IndexFunc(all, func(l listenerFound) bool { return isOurs(cluster, tags[l.ARN]) })
	}
	if i >= 0 {
		l := all[i]
		spec := listenerSpec{tagged: tagsFound(tags[l.ARN]), Protocol: l.Protocol, Port: l.Port, TargetGroup: sdk.Known(l.TargetGroup)}
		p.Items = append(p.Items, named(cluster, apiName(cluster), l.ARN, spec))
	}
	return p, err
}
