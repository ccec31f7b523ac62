package main

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// Words of an opening that only a network policy has.
const (
	anyProtocol = "all"
	ownMachines = "the cluster's VMs"
)

func policyFor(cluster abi.Cluster, role abi.Role, bastion bool) policySpec {
	var openings []sdk.Opening
	if sdk.IsPublic(cluster, role) || !bastion {
		openings = sdk.OpenTCP(sdk.SSHPort, cluster.Network.SSHFrom)
	}
	if role == abi.RoleControlPlane {
		openings = append(openings, sdk.OpenTCP(sdk.APIPort, cluster.API.From)...)
	}
	if role != abi.RoleBastion {
		openings = append(openings, sdk.Opening{Protocol: anyProtocol, From: ownMachines})
		openings = append(openings, sdk.Openings(cluster.Network.Allow)...)
		if cluster.CCM != "" {
			// Its load balancers call the node ports, from addresses that cannot be known.
			for _, protocol := range []string{"tcp", "udp"} {
				openings = append(openings, sdk.Opening{Protocol: protocol, Port: "30000-32767", From: sdk.Everywhere})
			}
		}
	}
	return policySpec{Role: role, Ingress: openings, Labels: cluster.Tags}
}

// rule admits each of its peers to each of its ports. An empty list stands for all.
type rule struct {
	From  []peer `json:"from,omitempty"`
	Ports []port `json:"ports,omitempty"`
}

type peer struct {
	Block      *block          `json:"ipBlock,omitempty"`
	Pods       json.RawMessage `json:"podSelector,omitempty"`
	Namespaces json.RawMessage `json:"namespaceSelector,omitempty"`
}

type block struct {
	Range  string   `json:"cidr"`
	Except []string `json:"except,omitempty"`
}

type port struct {
	Protocol string `json:"protocol"`
	// First is a number or a name.
	First json.RawMessage `json:"port,omitempty"`
	Last  int             `json:"endPort,omitempty"`
}

// pairs takes a rule apart into ones with at most one peer and one port.
func pairs(raw json.RawMessage) (all []rule) {
	var r rule
	_ = json.Unmarshal(raw, &r) // the server has checked it
	for i := range max(1, len(r.From)) {
		for j := range max(1, len(r.Ports)) {
			all = append(all, rule{From: r.From[i:min(i+1, len(r.From))], Ports: r.Ports[j:min(j+1, len(r.Ports))]})
		}
	}
	return all
}

func ownPeer(cluster abi.Cluster) peer {
	return peer{Pods: kit.JSON(object{"matchLabels": object{sdk.LabelID: cluster.ID}})}
}

// opening describes a pair. A peer that Slipway would not write is given as its JSON.
func (r rule) opening(cluster abi.Cluster) sdk.Opening {
	o := sdk.Opening{Protocol: anyProtocol, From: sdk.Everywhere}
	for _, p := range r.Ports {
		if o.Protocol, o.Port = strings.ToLower(p.Protocol), string(p.First); p.Last > 0 {
			o.Port += "-" + strconv.Itoa(p.Last)
		}
	}
	for _, p := range r.From {
		if o.From = string(kit.JSON(p)); o.From == string(kit.JSON(ownPeer(cluster))) {
			o.From = ownMachines
		} else if p.Block != nil && len(p.Block.Except) == 0 && p.Block.Range != sdk.Everywhere {
			o.From = p.Block.Range
		}
	}
	return o
}

// ruleFor names no peer for everywhere, since some networks count no pod as part of a range.
func ruleFor(cluster abi.Cluster, o sdk.Opening) (r rule) {
	if o.From == ownMachines {
		r.From = []peer{ownPeer(cluster)}
	} else if o.From != sdk.Everywhere {
		r.From = []peer{{Block: &block{Range: o.From}}}
	}
	if o.Protocol != anyProtocol {
		first, last, _ := strings.Cut(o.Port, "-")
		r.Ports = []port{{Protocol: strings.ToUpper(o.Protocol), First: json.RawMessage(first)}}
		r.Ports[0].Last, _ = strconv.Atoi(last) // a single port has none
	}
	return r
}

func openingsOf(cluster abi.Cluster, rules []json.RawMessage) (all []sdk.Opening) {
	for _, raw := range rules {
		for _, pair := range pairs(raw) {
			all = append(all, pair.opening(cluster))
		}
	}
	return all
}

// merged drops the unwanted openings and adds the wanted. It takes a rule apart only if it must.
func merged(cluster abi.Cluster, current []json.RawMessage, wanted, unwanted []sdk.Opening) (rules []json.RawMessage) {
	for _, raw := range current {
		kept := slices.DeleteFunc(pairs(raw), func(pair rule) bool { return slices.Contains(unwanted, pair.opening(cluster)) })
		if len(kept) == len(pairs(raw)) {
			rules = append(rules, raw)
			continue
		}
		for _, pair := range kept {
			rules = append(rules, kit.JSON(pair))
		}
	}
	present := openingsOf(cluster, rules)
	for _, o := range wanted {
		if !slices.Contains(present, o) {
			rules, present = append(rules, kit.JSON(ruleFor(cluster, o))), append(present, o)
		}
	}
	return rules
}
