package main

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	securityGroups = collection[apiGroup]{api: neutron, path: "/security-groups", one: "security_group"}
	groupRules     = collection[apiRule]{api: neutron, path: "/security-group-rules", one: "security_group_rule"}
)

const (
	anyProtocol = "any"
	// ownGroup stands for the group that has the rule.
	ownGroup = "self"
	// rulesPerCall keeps a call within its time, since each rule takes a request.
	rulesPerCall = 15
)

type apiGroup struct {
	head
	Rules []apiRule `json:"security_group_rules"`
}

type apiRule struct {
	head
	Direction    string `json:"direction"`
	EtherType    string `json:"ethertype"`
	Protocol     string `json:"protocol"`
	FromPort     int    `json:"port_range_min"`
	ToPort       int    `json:"port_range_max"`
	Range        string `json:"remote_ip_prefix"`
	Group        string `json:"remote_group_id"`
	AddressGroup string `json:"remote_address_group_id"`
}

// opening lets in a range of addresses, or the members of a group.
type opening struct {
	Protocol string    `json:"protocol"`
	FromPort int       `json:"from_port"`
	ToPort   int       `json:"to_port"`
	From     reference `json:"from"`
}

// open gives all ports as none, since Neutron takes the two for the same rule.
func open(protocol string, fromPort, toPort int, from reference) opening {
	if fromPort <= 1 && toPort == 65535 {
		fromPort, toPort = 0, 0
	}
	return opening{protocol, fromPort, toPort, from}
}

func openTo(ranges []string, protocol string, fromPort, toPort int) (openings []opening) {
	for _, from := range ranges {
		openings = append(openings, open(protocol, fromPort, toPort, sdk.Known(from)))
	}
	return openings
}

// openings maps the group's rules for incoming IPv4 to their IDs.
func (g apiGroup) openings() (list []opening, ids map[opening]string) {
	ids = map[opening]string{}
	for _, r := range g.Rules {
		if r.Direction != "ingress" || r.EtherType != "IPv4" {
			continue
		}
		from := cmp.Or(r.Group, r.AddressGroup, r.Range, sdk.Everywhere)
		if from == g.ID {
			from = ownGroup
		}
		protocol := cmp.Or(map[string]string{"1": "icmp", "6": "tcp", "17": "udp"}[r.Protocol], r.Protocol, anyProtocol)
		o := open(protocol, r.FromPort, r.ToPort, sdk.Known(from))
		list, ids[o] = append(list, o), r.ID
	}
	return list, ids
}

func (o opening) request(groupID string) object {
	rule := object{"security_group_id": groupID, "direction": "ingress", "ethertype": "IPv4", "description": "slipway"}
	if o.Protocol != anyProtocol {
		rule["protocol"] = o.Protocol
	}
	if o.FromPort > 0 {
		rule["port_range_min"], rule["port_range_max"] = o.FromPort, o.ToPort
	}
	switch from := o.From.Get(); {
	case from == ownGroup:
		rule["remote_group_id"] = groupID
	case strings.Contains(from, "/"):
		rule["remote_ip_prefix"] = from
	default:
		rule["remote_group_id"] = from
	}
	return rule
}

type groupSpec struct {
	tagged
	Rules []opening `json:"rules"`
}

var securityGroup = managed[apiGroup, groupSpec]{
	from:    securityGroups,
	request: func(sdk.Write[groupSpec, outputs]) object { return object{} },
	view: func(_ abi.Cluster, g apiGroup) (groupSpec, outputs, error) {
		rules, _ := g.openings()
		return groupSpec{tagged{g.Tags}, rules}, outputs{}, nil
	},
	repair:  setRules,
	release: func(cluster abi.Cluster, g apiGroup) error { return groupUnused(cluster, g.ID) },
}.kind(sdk.Kind[groupSpec, outputs]{
	Name:   "security_group",
	Fields: []abi.Field{sdk.SharedSetField("rules")},
	Poll: func(_ abi.Cluster, tokens []string) ([]progress, error) {
		return slices.Repeat([]progress{{State: abi.PollResume}}, len(tokens)), nil
	},
})

// setRules adds before it removes, so that a range that has only grown is never shut out.
func setRules(w sdk.Write[groupSpec, outputs], g apiGroup) (more bool, err error) {
	_, ids := g.openings()
	sent := 0
	for _, o := range w.Spec.Rules {
		if ids[o] != "" {
			continue
		}
		if sent++; sent > rulesPerCall {
			return true, nil
		}
		if _, err := groupRules.create(o.request(g.ID)); err != nil && !says(err, "SecurityGroupRuleExists") {
			return false, err
		}
	}
	unwanted, err := sdk.Unwanted[opening](w.Changes, "rules")
	for _, o := range unwanted {
		if ids[o] == "" {
			continue
		}
		if sent++; sent > rulesPerCall {
			return true, nil
		}
		if err := groupRules.remove(ids[o]); err != nil {
			return false, err
		}
	}
	return false, err
}

func groupUnused(cluster abi.Cluster, id string) error {
	return noPorts(cluster, url.Values{"security_groups": {id}}, func(p apiPort) bool { return slices.Contains(p.Groups, id) })
}
