package main

import (
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const crossZone = "load_balancing.cross_zone.enabled"

type balancerSpec struct {
	tagged
	Scheme  string `json:"scheme"`
	Subnets []ref  `json:"subnets"`
	Groups  []ref  `json:"groups"`
	// CrossZone lets a zone that has no healthy control plane answer too.
	CrossZone bool `json:"cross_zone"`
}

type balancerFound struct {
	ARN     string `select:"LoadBalancerArn"`
	Name    string `select:"LoadBalancerName"`
	DNSName string
	Scheme  string
	State   string   `select:"State/Code"`
	Reason  string   `select:"State/Reason"`
	Subnets []string `select:"AvailabilityZones/member/SubnetId"`
	Groups  []string `select:"SecurityGroups/member"`
}

func (b balancerFound) outputs() outputs { return outputs{ID: b.ARN, DNSName: b.DNSName} }

var balancers = listing[balancerFound]{elb, "DescribeLoadBalancers", "LoadBalancers/member", 0}

// apiName is the task's name of all that stands in front of the API servers.
func apiName(cluster abi.Cluster) string { return cluster.Name + "-api" }

// balancerName, which is the target group's too, has 32 characters at most.
func balancerName(cluster abi.Cluster) string {
	const room = 32 - len("-") - 12
	return avoiding("internal", strings.TrimRight(cluster.Name[:min(len(cluster.Name), room)], "-")+"-"+cluster.ID)
}

// lookUp finds the API's load balancer or target group, by name.
func lookUp[R any](l listing[R], cluster abi.Cluster) (resource R, exists bool, err error) {
	all, err := l.all(form{"Names.member.1": balancerName(cluster)})
	if len(all) == 0 {
		return resource, false, unlessGone(err)
	}
	return all[0], true, nil
}

// attributesOf reads those of a load balancer or a target group, and its tags.
func attributesOf(action, param, arn string) (map[string]string, tagged, error) {
	attributes, err := listing[struct{ Key, Value string }]{elb, action, "Attributes/member", 0}.all(form{param: arn})
	if err != nil {
		return nil, tagged{}, err
	}
	values := map[string]string{}
	for _, attribute := range attributes {
		values[attribute.Key] = attribute.Value
	}
	tags, err := balancerTags(elb, arn)
	return values, tagsFound(tags[arn]), err
}

var balancerFields = fields[balancerSpec]{
	{name: "scheme", replace: true},
	{name: "subnets", compare: abi.CompareSet, repair: func(w write[balancerSpec]) error {
		return elb.do("SetSubnets", form{"LoadBalancerArn": w.Actual.ID}.list("Subnets.member", ids(w.Spec.Subnets)...))
	}},
	{name: "groups", compare: abi.CompareSet, repair: func(w write[balancerSpec]) error {
		return elb.do("SetSecurityGroups", form{"LoadBalancerArn": w.Actual.ID}.list("SecurityGroups.member", ids(w.Spec.Groups)...))
	}},
	{name: "cross_zone", repair: func(w write[balancerSpec]) error {
		attributes := map[string]string{crossZone: strconv.FormatBool(w.Spec.CrossZone)}
		return elb.do("ModifyLoadBalancerAttributes", form{"LoadBalancerArn": w.Actual.ID}.pairs("Attributes.member", attributes))
	}},
	tagsField[balancerSpec](retagELB),
}

var balancer = sdk.Kind[balancerSpec, outputs]{
	Name:    "load_balancer",
	Address: true,
	Uses:    []string{subnet.Name, group.Name, targetGroup.Name},
	Fields:  balancerFields.describe(),
	Observe: observeBalancer,
	Create: func(w write[balancerSpec]) (result, error) {
		params := form{"Name": balancerName(w.Cluster), "Type": "network", "Scheme": w.Spec.Scheme}.
			list("Subnets.member", ids(w.Spec.Subnets)...).list("SecurityGroups.member", ids(w.Spec.Groups)...).pairs("Tags.member", allTags(w))
		arn, err := elb.text("CreateLoadBalancer", params, "CreateLoadBalancerResult/LoadBalancers/member/LoadBalancerArn")
		if err == nil {
			_, err = balancerFields.finish(w, outputs{ID: arn}, "cross_zone")
		}
		// Its name does not resolve at first, and resolvers would remember that.
		return result{Pending: coming + arn}, err
	},
	Update: balancerFields.update,
	Delete: deleter[balancerSpec](elb, "DeleteLoadBalancer", "LoadBalancerArn"),
	Poll:   pollBalancer,
}

func observeBalancer(cluster abi.Cluster, _ string) (p page[balancerSpec], _ error) {
	b, exists, err := lookUp(balancers, cluster)
	if !exists {
		return p, err
	}
	attributes, tags, err := attributesOf("DescribeLoadBalancerAttributes", "LoadBalancerArn", b.ARN)
	it := named(cluster, apiName(cluster), b.ARN, balancerSpec{tags, b.Scheme, refs(b.Subnets), refs(b.Groups), attributes[crossZone] == "true"})
	if it.Outputs = b.outputs(); b.State == "provisioning" || b.State == "failed" {
		it.Pending = coming + b.ARN
	}
	return page[balancerSpec]{Items: []item[balancerSpec]{it}}, err
}

func pollBalancer(cluster abi.Cluster, tokens []string) ([]progress, error) {
	b, exists, err := lookUp(balancers, cluster)
	rising := map[string]progress{}
	if b.State == "failed" {
		rising[b.ARN] = progress{Err: sdk.Fatal("delete it, and apply again", "the load balancer %s has failed: %s", b.Name, b.Reason)}
	} else if exists && b.State != "provisioning" {
		rising[b.ARN] = progress{State: abi.PollDone, Outputs: b.outputs()}
	}
	return follow(tokens, rising, nil), err
}
