package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

const (
	inward, outward = "in", "out"
	allPorts        = "0"
	// byTag begins a peer that is a tag, and no range.
	byTag = "tag "
	// maxPeers is the most that one rule takes.
	maxPeers = 1000
)

// opening lets one peer through. Rules are compared as openings, so that it does
// not matter how they are grouped, ordered or spelt.
type opening struct {
	Direction string    `json:"direction"`
	Protocol  string    `json:"protocol"`
	Ports     string    `json:"ports"`
	Peer      reference `json:"peer"`
}

type ruleSet struct {
	In  []apiRule `json:"inbound_rules"`
	Out []apiRule `json:"outbound_rules"`
}

type apiRule struct {
	Protocol string `json:"protocol"`
	Ports    string `json:"ports,omitempty"`
	// Action is "allow" if it is absent.
	Action       string `json:"action,omitempty"`
	Sources      peers  `json:"sources,omitzero"`
	Destinations peers  `json:"destinations,omitzero"`
}

type peers struct {
	Addresses []string `json:"addresses,omitempty"`
	Tags      []string `json:"tags,omitempty"`
	Droplets  []int64  `json:"droplet_ids,omitempty"`
	Balancers []string `json:"load_balancer_uids,omitempty"`
	Clusters  []string `json:"kubernetes_ids,omitempty"`
}

func (p peers) count() int {
	return len(p.Addresses) + len(p.Tags) + len(p.Droplets) + len(p.Balancers) + len(p.Clusters)
}

func plainPorts(ports string) string {
	if ports == "" || ports == "all" || ports == "1-65535" {
		return allPorts
	}
	return ports
}

// forRequest spells all ports as the API takes them. It has been known to refuse the "0" of its own replies.
func forRequest(rules []apiRule) []apiRule {
	rules = slices.Clone(rules)
	for i, rule := range rules {
		if rule.Protocol == "icmp" {
			rules[i].Ports = ""
		} else if plainPorts(rule.Ports) == allPorts {
			rules[i].Ports = "1-65535"
		}
	}
	return rules
}

func plainAddress(address string) string { return strings.TrimSuffix(address, "/32") }

func (r *apiRule) peers(direction string) *peers {
	if direction == inward {
		return &r.Sources
	}
	return &r.Destinations
}

func (r apiRule) allows() bool { return r.Action == "" || r.Action == "allow" }

func (r apiRule) opening(direction, peer string) opening {
	return opening{direction, r.Protocol, plainPorts(r.Ports), sdk.Known(plainAddress(peer))}
}

func (s ruleSet) openings() []opening {
	return append(openingsIn(inward, s.In), openingsIn(outward, s.Out)...)
}

func openingsIn(direction string, rules []apiRule) (openings []opening) {
	for _, rule := range rules {
		if !rule.allows() {
			continue
		}
		for _, address := range rule.peers(direction).Addresses {
			openings = append(openings, rule.opening(direction, address))
		}
		for _, name := range rule.peers(direction).Tags {
			openings = append(openings, rule.opening(direction, byTag+name))
		}
	}
	return openings
}

// merged returns the rules with the wanted openings and without the unwanted.
// All else stays as it is, since others may write to the firewall too.
func (s ruleSet) merged(wanted, unwanted []opening) ruleSet {
	return ruleSet{mergeRules(inward, s.In, wanted, unwanted), mergeRules(outward, s.Out, wanted, unwanted)}
}

func mergeRules(direction string, current []apiRule, wanted, unwanted []opening) (rules []apiRule) {
	for _, rule := range current {
		without := func(list []string, prefix string) []string {
			return slices.DeleteFunc(slices.Clone(list), func(peer string) bool {
				return rule.allows() && slices.Contains(unwanted, rule.opening(direction, prefix+peer))
			})
		}
		p := rule.peers(direction)
		if p.Addresses, p.Tags = without(p.Addresses, ""), without(p.Tags, byTag); p.count() > 0 {
			rules = append(rules, rule)
		}
	}
	have := openingsIn(direction, rules)
	for _, o := range wanted {
		if o.Direction != direction || slices.Contains(have, o) {
			continue
		}
		have = append(have, o)
		i := slices.IndexFunc(rules, func(r apiRule) bool {
			return r.allows() && r.Protocol == o.Protocol && plainPorts(r.Ports) == o.Ports && r.peers(direction).count() < maxPeers
		})
		if i < 0 {
			i, rules = len(rules), append(rules, apiRule{Protocol: o.Protocol, Ports: o.Ports})
		}
		p := rules[i].peers(direction)
		if name, ok := strings.CutPrefix(o.Peer.Get(), byTag); ok {
			p.Tags = append(p.Tags, name)
		} else {
			p.Addresses = append(p.Addresses, name)
		}
	}
	return rules
}
