package main

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type groupSpec struct {
	tagged
	VPC ref `json:"vpc"`
	// Rules let traffic in. The CCM adds its own to the nodes' group.
	Rules []rule `json:"rules"`
	// Egress says that all traffic may leave, as it may from a new group.
	Egress bool `json:"egress"`
}

type groupFound struct {
	ec2Tags
	ID      string       `select:"groupId"`
	Name    string       `select:"groupName"`
	Ingress []permission `select:"ipPermissions/item"`
	Egress  []permission `select:"ipPermissionsEgress/item"`
}

var groups = listing[groupFound]{ec2, "DescribeSecurityGroups", "securityGroupInfo/item", 1000}

var groupFields = fields[groupSpec]{
	{name: "vpc"},
	{name: "rules", compare: abi.CompareSharedSet, repair: repairRules},
	{name: "egress", repair: func(w write[groupSpec]) error {
		return unless(sendRules("AuthorizeSecurityGroupEgress", w.Actual.ID, allFrom(sdk.Known(sdk.Everywhere))), "InvalidPermission.Duplicate")
	}},
	tagsField[groupSpec](retagEC2),
}

var group = sdk.Kind[groupSpec, outputs]{
	Name:   "security_group",
	Uses:   []string{vpc.Name, serviceGroup.Name},
	Fields: groupFields.describe(),
	Observe: observer(groups, func(g groupFound) item[groupSpec] {
		return found(g.ID, groupSpec{
			tagged: tagsFound(g.Tags), Rules: rulesIn(g.ID, g.Ingress),
			Egress: slices.Contains(rulesIn(g.ID, g.Egress), allFrom(sdk.Known(sdk.Everywhere))),
		})
	}),
	Create: func(w write[groupSpec]) (result, error) {
		params := form{"VpcId": w.Spec.VPC.Get(), "GroupName": avoiding("sg", awsName(w.Cluster, w.Name)), "GroupDescription": "Slipway: " + w.Name}
		id, err := ec2.text("CreateSecurityGroup", tagging(w, params, "security-group"), "groupId")
		if err == nil {
			err = sendRules("AuthorizeSecurityGroupIngress", id, w.Spec.Rules...)
		}
		return result{Outputs: outputs{ID: id}}, err
	},
	Update: groupFields.update,
	Delete: func(w write[groupSpec]) (string, error) { return "", deleteGroup(w.Cluster, w.Actual.ID) },
}

// rule lets one source in.
type rule struct {
	// Protocol is "-1" for all, which has no ports. ICMP has -1 for both.
	Protocol string `json:"protocol"`
	FromPort int    `json:"from_port"`
	ToPort   int    `json:"to_port"`
	// From is a range, a group's ID, or self.
	From ref `json:"from"`
}

const allProtocols = "-1"

// self stands for the group that holds the rule.
var self = sdk.Known("self")

func allFrom(from ref) rule { return rule{Protocol: allProtocols, From: from} }

// permission is how EC2 gathers the rules that differ only in their source.
type permission struct {
	Protocol string `select:"ipProtocol"`
	FromPort int    `select:"fromPort"`
	ToPort   int    `select:"toPort"`
	Ranges   []struct {
		Range       string `select:"cidrIp"`
		Description string `select:"description"`
	} `select:"ipRanges/item"`
	Groups []string `select:"groups/item/groupId"`
}

func rulesIn(groupID string, permissions []permission) (rules []rule) {
	for _, p := range permissions {
		if p.Protocol == allProtocols {
			p.FromPort, p.ToPort = 0, 0
		}
		sources := refs(p.Groups)
		for _, r := range p.Ranges {
			sources = append(sources, sdk.Known(r.Range))
		}
		for _, from := range sources {
			if from.Get() == groupID {
				from = self
			}
			rules = append(rules, rule{p.Protocol, p.FromPort, p.ToPort, from})
		}
	}
	return rules
}

// rulesForm leaves out repeats, which EC2 refuses.
func rulesForm(groupID string, rules ...rule) form {
	params, seen := form{"GroupId": groupID}, map[rule]bool{}
	for _, r := range rules {
		if seen[r] {
			continue
		}
		at := nth("IpPermissions", len(seen))
		seen[r] = true
		params[at+".IpProtocol"] = r.Protocol
		if r.Protocol != allProtocols {
			params[at+".FromPort"], params[at+".ToPort"] = strconv.Itoa(r.FromPort), strconv.Itoa(r.ToPort)
		}
		switch from := r.From.Get(); {
		case r.From == self:
			params[at+".Groups.1.GroupId"] = groupID
		case isID("sg", from):
			params[at+".Groups.1.GroupId"] = from
		default:
			params[at+".IpRanges.1.CidrIp"] = from
		}
	}
	return params
}

func sendRules(action, groupID string, rules ...rule) error {
	if len(rules) == 0 {
		return nil
	}
	return ec2.do(action, rulesForm(groupID, rules...))
}

// repairRules adds before it removes, so that nobody who stays is locked out meanwhile.
func repairRules(w write[groupSpec]) error {
	unwanted, err := sdk.Unwanted[rule](w.Changes, "rules")
	if err != nil {
		return err
	}
	current, err := groups.all(where("group-id", w.Actual.ID))
	if err != nil {
		return err
	} else if len(current) == 0 {
		return sdk.Retry("the security group %s is not listed", w.Actual.ID)
	}
	have := rulesIn(w.Actual.ID, current[0].Ingress)
	missing := slices.DeleteFunc(w.Spec.Rules, func(r rule) bool { return slices.Contains(have, r) })
	if err := sendRules("AuthorizeSecurityGroupIngress", w.Actual.ID, missing...); codeOf(err) == "InvalidPermission.Duplicate" {
		return sdk.Retry("%v", err) // the list was behind
	} else if err != nil {
		return err
	}
	unwanted = slices.DeleteFunc(unwanted, func(r rule) bool { return !slices.Contains(have, r) })
	return sendRules("RevokeSecurityGroupIngress", w.Actual.ID, unwanted...)
}

// deleteGroup first takes the group out of the rules of the cluster's other groups.
func deleteGroup(cluster abi.Cluster, id string) error {
	others, err := groups.all(where("ip-permission.group-id", id))
	if err != nil {
		return err
	}
	for _, other := range others {
		naming := slices.DeleteFunc(rulesIn(other.ID, other.Ingress), func(r rule) bool { return r.From.Get() != id })
		if len(naming) > 0 && !isOurs(cluster, other.Tags) {
			return sdk.Fatal("remove that rule, and run the command again", "%s is named by a rule of the security group %s (%s)", id, other.ID, other.Name)
		}
		if err := unlessGone(sendRules("RevokeSecurityGroupIngress", other.ID, naming...)); err != nil {
			return err
		}
	}
	return blocked(cluster, unlessGone(ec2.do("DeleteSecurityGroup", form{"GroupId": id})), where("group-id", id))
}
