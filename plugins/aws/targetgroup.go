package main

import (
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const preserveClientIP = "preserve_client_ip.enabled"

type targetGroupSpec struct {
	tagged
	VPC    ref    `json:"vpc"`
	Health health `json:"health"`
	// PreserveClientIP would keep a control plane from reaching itself through the balancer.
	PreserveClientIP bool `json:"preserve_client_ip"`
}

type health struct {
	Protocol  string `json:"protocol" select:"HealthCheckProtocol"`
	Port      string `json:"port" select:"HealthCheckPort"`
	Path      string `json:"path" select:"HealthCheckPath"`
	Seconds   int    `json:"seconds" select:"HealthCheckIntervalSeconds"`
	Timeout   int    `json:"timeout" select:"HealthCheckTimeoutSeconds"`
	Healthy   int    `json:"healthy" select:"HealthyThresholdCount"`
	Unhealthy int    `json:"unhealthy" select:"UnhealthyThresholdCount"`
}

func (h health) form() form {
	return form{
		"HealthCheckProtocol": h.Protocol, "HealthCheckPort": h.Port, "HealthCheckPath": h.Path,
		"HealthCheckIntervalSeconds": strconv.Itoa(h.Seconds), "HealthCheckTimeoutSeconds": strconv.Itoa(h.Timeout),
		"HealthyThresholdCount": strconv.Itoa(h.Healthy), "UnhealthyThresholdCount": strconv.Itoa(h.Unhealthy),
	}
}

type targetGroupFound struct {
	ARN    string `select:"TargetGroupArn"`
	Name   string `select:"TargetGroupName"`
	Health health `select:"."`
}

var targetGroups = listing[targetGroupFound]{elb, "DescribeTargetGroups", "TargetGroups/member", 0}

var targetGroupFields = fields[targetGroupSpec]{
	{name: "vpc"},
	{name: "health", repair: func(w write[targetGroupSpec]) error {
		params := w.Spec.Health.form()
		params["TargetGroupArn"] = w.Actual.ID
		return elb.do("ModifyTargetGroup", params)
	}},
	{name: "preserve_client_ip", repair: func(w write[targetGroupSpec]) error {
		attributes := map[string]string{preserveClientIP: strconv.FormatBool(w.Spec.PreserveClientIP)}
		return elb.do("ModifyTargetGroupAttributes", form{"TargetGroupArn": w.Actual.ID}.pairs("Attributes.member", attributes))
	}},
	tagsField[targetGroupSpec](retagELB),
}

var targetGroup = sdk.Kind[targetGroupSpec, outputs]{
	Name:   "target_group",
	Uses:   []string{vpc.Name},
	Fields: targetGroupFields.describe(),
	Observe: func(cluster abi.Cluster, _ string) (p page[targetGroupSpec], _ error) {
		g, exists, err := lookUp(targetGroups, cluster)
		if !exists {
			return p, err
		}
		attributes, tags, err := attributesOf("DescribeTargetGroupAttributes", "TargetGroupArn", g.ARN)
		spec := targetGroupSpec{tagged: tags, Health: g.Health, PreserveClientIP: attributes[preserveClientIP] != "false"}
		p.Items = append(p.Items, named(cluster, apiName(cluster), g.ARN, spec))
		return p, err
	},
	Create: func(w write[targetGroupSpec]) (result, error) {
		params := w.Spec.Health.form().pairs("Tags.member", allTags(w))
		params["Name"], params["VpcId"] = balancerName(w.Cluster), w.Spec.VPC.Get()
		params["TargetType"], params["Protocol"], params["Port"] = "instance", "TCP", strconv.Itoa(sdk.APIPort)
		arn, err := elb.text("CreateTargetGroup", params, "CreateTargetGroupResult/TargetGroups/member/TargetGroupArn")
		if err != nil {
			return result{}, err
		}
		return targetGroupFields.finish(w, outputs{ID: arn}, "preserve_client_ip")
	},
	Update: targetGroupFields.update,
	Delete: deleter[targetGroupSpec](elb, "DeleteTargetGroup", "TargetGroupArn"),
}
