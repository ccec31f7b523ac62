package main

import (
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// targetSuffix follows the machine's name in that of its target.
const targetSuffix = "-target"

// targetSpec is a control plane's place behind the load balancer.
type targetSpec struct {
	Group    ref `json:"target_group"`
	Instance ref `json:"instance"`
}

func (t targetSpec) form() form {
	return form{"TargetGroupArn": t.Group.Get(), "Targets.member.1.Id": t.Instance.Get(), "Targets.member.1.Port": strconv.Itoa(sdk.APIPort)}
}

type targetFound struct {
	Instance string `select:"Target/Id"`
	Port     int    `select:"Target/Port"`
	State    string `select:"TargetHealth/State"`
}

var targets = listing[targetFound]{elb, "DescribeTargetHealth", "TargetHealthDescriptions/member", 0}

var target = sdk.Kind[targetSpec, outputs]{
	Name:    "target",
	Uses:    []string{targetGroup.Name, instance.Name},
	Fields:  fields[targetSpec]{{name: "target_group"}, {name: "instance"}}.describe(),
	Observe: observeTargets,
	Create: func(w write[targetSpec]) (result, error) {
		return result{Outputs: outputs{ID: w.Spec.Instance.Get()}}, elb.do("RegisterTargets", w.Spec.form())
	},
	Delete: func(w write[targetSpec]) (string, error) {
		return "", unlessGone(unless(elb.do("DeregisterTargets", w.Actual.Spec.form()), "InvalidTarget"))
	},
}

func observeTargets(cluster abi.Cluster, _ string) (p page[targetSpec], _ error) {
	g, exists, err := lookUp(targetGroups, cluster)
	if !exists {
		return p, err
	}
	all, err := targets.all(form{"TargetGroupArn": g.ARN})
	if err != nil {
		return p, err
	}
	registered := map[string]bool{}
	for _, t := range all {
		if t.Port == sdk.APIPort && t.State != "draining" && t.State != "unhealthy.draining" {
			registered[t.Instance] = true
		}
	}
	// This is the instances' own request, which the host then sends only once.
	machines, err := listing[instanceBrief](instances).all(liveInstances(cluster))
	for _, m := range machines {
		if owner, _ := sdk.Classify(cluster, m.Tags); registered[m.ID] && owner.Class == abi.ClassManaged {
			p.Items = append(p.Items, named(cluster, owner.Name+targetSuffix, m.ID, targetSpec{sdk.Known(g.ARN), sdk.Known(m.ID)}))
		}
	}
	return p, err
}
