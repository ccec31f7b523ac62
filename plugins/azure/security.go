package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// rulePrefix starts the names of Slipway's rules. It leaves all others alone.
	rulePrefix = "slipway-"
	// The CCM's rules start at 500, and those below 200 are left for the user's.
	firstPriority, lastPriority, denyPriority = 200, 499, 4096

	// neighbours is Azure's tag for the virtual network, its peers and what a gateway connects it to.
	neighbours = "VirtualNetwork"
)

// rule has its lists joined by commas, although none of Slipway's has any.
type rule struct {
	Name      string `json:"name"`
	Access    string `json:"access"`
	Direction string `json:"direction"`
	Protocol  string `json:"protocol"`
	From      string `json:"from"`
	FromPort  string `json:"fromPort"`
	To        string `json:"to"`
	Port      string `json:"port"`
}

type securitySpec struct {
	common
	Rules []rule `json:"rules"`
}

type securityProperties struct {
	provisioning
	Rules []part[ruleProperties] `json:"securityRules"`
}

type ruleProperties struct {
	Access       string   `json:"access"`
	Direction    string   `json:"direction"`
	Protocol     string   `json:"protocol"`
	Source       string   `json:"sourceAddressPrefix"`
	Sources      []string `json:"sourceAddressPrefixes"`
	SourcePort   string   `json:"sourcePortRange"`
	SourcePorts  []string `json:"sourcePortRanges"`
	Destination  string   `json:"destinationAddressPrefix"`
	Destinations []string `json:"destinationAddressPrefixes"`
	Port         string   `json:"destinationPortRange"`
	Ports        []string `json:"destinationPortRanges"`
}

var securityGroup = managed[securitySpec, securityProperties]{
	from: securityGroups,
	view: func(_ site, r resource[securityProperties], c common) (securitySpec, outputs) {
		spec := securitySpec{common: c}
		either := func(one string, many []string) string { return cmp.Or(one, strings.Join(many, ",")) }
		for _, each := range r.Properties.Rules {
			if p := each.Properties; strings.HasPrefix(each.Name, rulePrefix) {
				spec.Rules = append(spec.Rules, rule{
					each.Name, p.Access, p.Direction, p.Protocol,
					either(p.Source, p.Sources), either(p.SourcePort, p.SourcePorts), either(p.Destination, p.Destinations), either(p.Port, p.Ports),
				})
			}
		}
		return spec, outputs{}
	},
	shape: func(_ site, w sdk.Write[securitySpec, outputs], body object) (err error) {
		properties := child(body, "properties")
		properties["securityRules"], err = mergeRules(listOf(properties, "securityRules"), w.Spec.Rules)
		return err
	},
}.kind(sdk.Kind[securitySpec, outputs]{
	Name: "security_group", Uses: containers, Fields: []abi.Field{sdk.SetField("rules")},
})

func (r rule) properties() object {
	return object{
		"access": r.Access, "direction": r.Direction, "protocol": r.Protocol,
		"sourceAddressPrefix": r.From, "sourcePortRange": r.FromPort, "destinationAddressPrefix": r.To, "destinationPortRange": r.Port,
	}
}

func (r rule) is(existing object) bool {
	for name, value := range r.properties() {
		if text(existing["properties"], name) != value {
			return false
		}
	}
	return text(existing, "name") == r.Name
}

// mergeRules keeps the rules of others and those that are as wanted, and gives each new one a free priority.
func mergeRules(existing []any, wanted []rule) (merged []any, err error) {
	missing, taken := slices.Clone(wanted), map[float64]bool{}
	for _, each := range existing {
		members, _ := each.(object)
		if i := slices.IndexFunc(missing, func(r rule) bool { return r.is(members) }); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if strings.HasPrefix(text(each, "name"), rulePrefix) {
			continue
		}
		properties, _ := members["properties"].(object)
		priority, _ := properties["priority"].(float64)
		merged, taken[priority] = append(merged, each), true
	}
	for _, r := range missing {
		priority, last, step := float64(firstPriority), float64(lastPriority), 1.0
		if r.Access == "Deny" {
			priority, last, step = denyPriority, lastPriority+1, -1
		}
		for ; taken[priority]; priority += step {
			if priority == last {
				return nil, sdk.Fatal("remove some rules from it, or some ranges from the file", "the security group has no priority left for the rule %s", r.Name)
			}
		}
		properties := r.properties()
		properties["priority"], taken[priority] = priority, true
		merged = append(merged, object{"name": r.Name, "properties": properties})
	}
	return merged, nil
}

// rulesFor gives the rules of the bastion's security group, or of the nodes'.
func rulesFor(cluster abi.Cluster, role abi.Role, hasBastion bool) (rules []rule) {
	nodes := cluster.Network.Nodes[0]
	add := func(access string, openings ...sdk.Opening) {
		for _, o := range openings {
			name := strings.ToLower(rulePrefix + access + "-" + cmp.Or(o.Protocol, "any") + "-" + cmp.Or(o.Port, "any") + "-" + strings.ReplaceAll(o.From, "/", "_"))
			protocol := map[string]string{"tcp": "Tcp", "udp": "Udp", "icmp": "Icmp", "": "*"}[o.Protocol]
			// With the nodes as its destination it opens no Service, whose packets bear the load balancer's address.
			if r := (rule{name, access, "Inbound", protocol, o.From, "*", nodes, cmp.Or(o.Port, "*")}); !slices.Contains(rules, r) {
				rules = append(rules, r)
			}
		}
	}
	tcp := func(port int, from string) sdk.Opening {
		return sdk.Opening{Protocol: "tcp", Port: strconv.Itoa(port), From: from}
	}
	// Azure's own rules let the neighbours in on every port, whatever ssh_from and api.from say.
	add("Deny", tcp(sdk.SSHPort, neighbours))
	if role == abi.RoleBastion || !hasBastion {
		add("Allow", sdk.OpenTCP(sdk.SSHPort, cluster.Network.SSHFrom)...)
	}
	if role == abi.RoleBastion {
		return rules
	}
	add("Allow", sdk.Opening{From: nodes})
	if cluster.API.LoadBalancer == abi.LoadBalancerInternal && len(cluster.API.From) == 0 {
		add("Allow", tcp(sdk.APIPort, neighbours))
	} else {
		// A load balancer keeps the client's address.
		add("Allow", sdk.OpenTCP(sdk.APIPort, cluster.API.From)...)
		add("Deny", tcp(sdk.APIPort, neighbours))
	}
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		add("Allow", tcp(sdk.APIPort, "AzureLoadBalancer"))
	}
	add("Allow", sdk.Openings(cluster.Network.Allow)...)
	return rules
}
