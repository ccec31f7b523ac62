package main

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const firewalls collection[apiFirewall] = "firewall"

const (
	maxRuleSources  = 100
	ruleDescription = "slipway"
)

type apiFirewall struct {
	head
	Rules     []apiRule `json:"rules"`
	AppliedTo []target  `json:"applied_to"`
}

type apiRule struct {
	Direction    string   `json:"direction"`
	Protocol     string   `json:"protocol"`
	Port         string   `json:"port,omitempty"`
	Sources      []string `json:"source_ips,omitempty"`
	Destinations []string `json:"destination_ips,omitempty"`
	Description  string   `json:"description,omitempty"`
}

type firewallSpec struct {
	tagged
	Rules []sdk.Opening `json:"rules"`
}

var firewall = managed[apiFirewall, firewallSpec]{
	from: firewalls,
	view: func(_ abi.Cluster, f apiFirewall) sdk.Item[firewallSpec, outputs] {
		return sdk.Item[firewallSpec, outputs]{Spec: firewallSpec{f.tagged(), openingsIn(f.Rules)}}
	},
	request: func(w sdk.Write[firewallSpec, outputs]) (object, error) {
		return object{"rules": mergeRules(nil, w.Spec.Rules, nil)}, nil
	},
	next: func(w sdk.Write[firewallSpec, outputs], f apiFirewall) (*step, error) {
		unwanted, err := sdk.Unwanted[sdk.Opening](w.Changes, "rules")
		rules := mergeRules(f.Rules, w.Spec.Rules, unwanted)
		if err != nil || slices.Equal(openingsIn(rules), openingsIn(f.Rules)) {
			return nil, err
		}
		return firewalls.action(f.ID, "set_rules", object{"rules": rules}), nil
	},
	release: func(_ abi.Cluster, f apiFirewall) error {
		var ids []int64
		var selectors []string
		for _, t := range f.AppliedTo {
			if t.Type == "server" {
				ids = append(ids, t.Server.ID)
			} else {
				selectors = append(selectors, "the label selector "+strconv.Quote(t.Selector.Selector))
			}
		}
		names, err := servers.named(ids, func(s apiServer) bool { return s.Status != "deleting" })
		return cmp.Or(err, sdk.BlockedBy(append(names, selectors...)))
	},
}.kind(sdk.Kind[firewallSpec, outputs]{
	Fields: []abi.Field{sdk.SharedSetField("rules")},
})

// openingsFor lists what a role's public side lets in. Nothing is needed between
// nodes, since a firewall does not cover the private network.
func openingsFor(cluster abi.Cluster, role abi.Role) []sdk.Opening {
	openings := sdk.OpenTCP(sdk.SSHPort, cluster.Network.SSHFrom)
	if role == abi.RoleControlPlane && cluster.API.LoadBalancer == abi.LoadBalancerNone {
		openings = append(openings, sdk.OpenTCP(sdk.APIPort, cluster.API.From)...)
	}
	return append(openings, sdk.Openings(cluster.Network.Allow)...)
}

func (r apiRule) opening(from string) sdk.Opening {
	return sdk.Opening{Protocol: r.Protocol, Port: r.Port, From: from}
}

func openingsIn(rules []apiRule) (openings []sdk.Opening) {
	for _, rule := range rules {
		for _, from := range rule.Sources {
			if rule.Direction == "in" {
				openings = append(openings, rule.opening(from))
			}
		}
	}
	return openings
}

// mergeRules returns current with the wanted openings and without the unwanted.
// All else stays as it is, since others may write to the firewall too.
func mergeRules(current []apiRule, wanted, unwanted []sdk.Opening) []apiRule {
	rules := []apiRule{}
	for _, rule := range current {
		if rule.Direction == "in" {
			rule.Sources = slices.DeleteFunc(slices.Clone(rule.Sources), func(from string) bool {
				return slices.Contains(unwanted, rule.opening(from))
			})
		}
		if rule.Direction != "in" || len(rule.Sources) > 0 {
			rules = append(rules, rule)
		}
	}
	have := openingsIn(rules)
	for _, o := range wanted {
		if slices.Contains(have, o) {
			continue
		}
		have = append(have, o)
		i := slices.IndexFunc(rules, func(r apiRule) bool {
			return r.Direction == "in" && r.Description == ruleDescription && r.Protocol == o.Protocol && r.Port == o.Port && len(r.Sources) < maxRuleSources
		})
		if i < 0 {
			i, rules = len(rules), append(rules, apiRule{Direction: "in", Protocol: o.Protocol, Port: o.Port, Description: ruleDescription})
		}
		rules[i].Sources = append(rules[i].Sources, o.From)
	}
	return rules
}
