package main

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/slipway/slipway/abi"
)

type statement struct {
	Effect    string
	Action    []string
	Principal map[string]string            `json:",omitempty"`
	Resource  string                       `json:",omitempty"`
	Condition map[string]map[string]string `json:",omitempty"`
}

func document(statements ...statement) string {
	text, _ := json.Marshal(struct { // it holds only text
		Version   string
		Statement []statement
	}{"2012-10-17", statements})
	return canonical(string(text))
}

// allow takes actions as "service:One Two", and equals as keys and values in turn.
func allow(resource string, actions []string, equals ...string) statement {
	s := statement{Effect: "Allow", Resource: resource}
	for _, line := range actions {
		service, names, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(names) {
			s.Action = append(s.Action, service+":"+name)
		}
	}
	if len(equals) > 0 {
		s.Condition = map[string]map[string]string{"StringEquals": {}}
	}
	for i := 0; i < len(equals); i += 2 {
		s.Condition["StringEquals"][equals[i]] = equals[i+1]
	}
	return s
}

func trustPolicy() string {
	return document(statement{Effect: "Allow", Action: []string{"sts:AssumeRole"}, Principal: map[string]string{"Service": "ec2.amazonaws.com"}})
}

// controlPlanePolicy is empty if nothing there needs a right.
func controlPlanePolicy(cluster abi.Cluster) string {
	var statements []statement
	if cluster.CCM == abi.PlacementCluster {
		statements = ccmRights(cluster)
	}
	if cluster.CSI {
		statements = append(statements, csiRights(cluster)...)
	}
	if statements == nil {
		return ""
	}
	return document(statements...)
}

// ccmRights let the CCM read, make what carries its tag, and change only that.
// The API servers' load balancer does not carry it.
func ccmRights(cluster abi.Cluster) []statement {
	const balancing = "elasticloadbalancing:"
	asked, has := "aws:RequestTag/"+ccmTag(cluster), "aws:ResourceTag/"+ccmTag(cluster)
	statements := []statement{
		allow("*", []string{
			"ec2:DescribeAccountAttributes DescribeAddresses DescribeAvailabilityZones DescribeInstanceTopology DescribeInstances",
			"ec2:DescribeInternetGateways DescribeRegions DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeVpcs GetSecurityGroupsForVpc",
			balancing + "DescribeListeners DescribeLoadBalancerAttributes DescribeLoadBalancerPolicies DescribeLoadBalancers",
			balancing + "DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth",
		}),
		allow("*", []string{"ec2:CreateSecurityGroup", balancing + "CreateLoadBalancer CreateTargetGroup"}, asked, "owned"),
		// A new group is judged once as itself, above, and once as a change to its VPC.
		allow("arn:aws:ec2:*:*:vpc/*", []string{"ec2:CreateSecurityGroup"}),
		allow("*", []string{"ec2:CreateTags"}, asked, "owned", "ec2:CreateAction", "CreateSecurityGroup"),
		allow("*", []string{
			"ec2:AuthorizeSecurityGroupIngress DeleteSecurityGroup RevokeSecurityGroupIngress",
			balancing + "AddTags ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck CreateListener",
			balancing + "CreateLoadBalancerListeners CreateLoadBalancerPolicy DeleteListener DeleteLoadBalancer DeleteLoadBalancerListeners",
			balancing + "DeleteTargetGroup DeregisterInstancesFromLoadBalancer DeregisterTargets DetachLoadBalancerFromSubnets ModifyListener",
			balancing + "ModifyLoadBalancerAttributes ModifyTargetGroup ModifyTargetGroupAttributes RegisterInstancesWithLoadBalancer",
			balancing + "RegisterTargets SetLoadBalancerPoliciesForBackendServer SetLoadBalancerPoliciesOfListener SetSecurityGroups",
		}, has, "owned"),
		allow("arn:aws:ec2:*:*:security-group/*", []string{"ec2:CreateTags"}, has, "owned"),
		allow("*", []string{"iam:CreateServiceLinkedRole"}, "iam:AWSServiceName", "elasticloadbalancing.amazonaws.com"),
	}
	for _, action := range []string{"CreateListener", "CreateLoadBalancer", "CreateTargetGroup"} {
		statements = append(statements, allow("*", []string{balancing + "AddTags"}, asked, "owned", balancing+"CreateAction", action))
	}
	return statements
}

// csiRights let the CSI driver read, make volumes and snapshots that carry the
// cluster's tag and its own, and change only those. Root disks lack its own.
func csiRights(cluster abi.Cluster) []statement {
	const volumes, snapshots = "arn:aws:ec2:*:*:volume/*", "arn:aws:ec2:*:*:snapshot/*"
	asked := []string{"aws:RequestTag/" + ccmTag(cluster), "owned", "aws:RequestTag/" + csiTag, "true"}
	has := []string{"aws:ResourceTag/" + ccmTag(cluster), "owned", "aws:ResourceTag/" + csiTag, "true"}
	statements := []statement{
		allow("*", []string{
			"ec2:DescribeAvailabilityZones DescribeInstanceTypes DescribeInstances DescribeSnapshots DescribeVolumeStatus DescribeVolumes DescribeVolumesModifications",
		}),
		allow(volumes, []string{"ec2:CopyVolumes CreateVolume"}, asked...),
		allow(snapshots, []string{"ec2:CreateSnapshot"}, asked...),
		// These also judge what a copy, a snapshot or a restored volume is made from.
		allow(volumes, []string{"ec2:AttachVolume CopyVolumes CreateSnapshot DeleteVolume DetachVolume ModifyVolume"}, has...),
		allow(snapshots, []string{"ec2:CreateVolume DeleteSnapshot"}, has...),
		allow("arn:aws:ec2:*:*:instance/*", []string{"ec2:AttachVolume DetachVolume"}, has[:2]...),
	}
	for _, action := range []string{"CopyVolumes", "CreateSnapshot", "CreateVolume"} {
		statements = append(statements, allow("*", []string{"ec2:CreateTags"}, asked[0], "owned", "ec2:CreateAction", action))
	}
	return statements
}

// canonical gives one text for the ways in which IAM may hand a policy back:
// URL-encoded, laid out anew, with a list of one as its element. What is not
// JSON stays as it is, and so differs from what is wanted.
func canonical(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && strings.HasPrefix(text, "%") {
		text = plain
	}
	var policy map[string]any
	if json.Unmarshal([]byte(text), &policy) != nil || policy["Statement"] == nil {
		return text
	}
	// IAM's older parser wants the version first. Both parts came from JSON.
	version, _ := json.Marshal(policy["Version"])
	delete(policy, "Version")
	rest, _ := json.Marshal(simplify(policy))
	return `{"Version":` + string(version) + "," + string(rest[1:])
}

func simplify(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if value["Sid"] == "" {
			delete(value, "Sid")
		}
		for key, member := range value {
			value[key] = simplify(member)
		}
	case []any:
		for i, element := range value {
			if text, ok := element.(string); ok && len(value) == 1 {
				return text
			}
			value[i] = simplify(element)
		}
	}
	return value
}
