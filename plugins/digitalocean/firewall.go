package main

import (
	"cmp"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var firewalls = collection[apiFirewall]{"/v2/firewalls", "firewall"}

type apiFirewall struct {
	head
	ruleSet
	Droplets []int64  `json:"droplet_ids"`
	Tags     []string `json:"tags"`
}

type firewallSpec struct {
	// Tags choose its droplets, and do not label it.
	Tags  []string  `json:"applies_to"`
	Rules []opening `json:"rules"`
}

var ownFirewalls = named[apiFirewall, firewallSpec]{
	from: firewalls, suffixes: []string{"-" + string(abi.RoleControlPlane), "-" + string(abi.RoleWorker), "-" + string(abi.RoleBastion)},
	view: func(f apiFirewall) sdk.Item[firewallSpec, outputs] {
		return sdk.Item[firewallSpec, outputs]{Spec: firewallSpec{f.Tags, f.openings()}}
	},
}

var firewall = sdk.Kind[firewallSpec, outputs]{
	Name:    "firewall",
	Uses:    []string{tag.Name},
	Fields:  []abi.Field{sdk.SharedSetField("applies_to"), sdk.SharedSetField("rules")},
	Observe: ownFirewalls.observe,
	Create: func(w sdk.Write[firewallSpec, outputs]) (result, error) {
		return ownFirewalls.create(w, apiFirewall{}.request(w.Spec, nil))
	},
	Update: func(w sdk.Write[firewallSpec, outputs]) (result, error) {
		f, err := firewalls.get(id(w.Actual.ID))
		unwanted, unread := sdk.Unwanted[opening](w.Changes, "rules")
		if err := cmp.Or(err, unread); err != nil {
			return result{}, err
		}
		return ownFirewalls.result(firewalls.send("PUT", firewalls.at(f.ID), f.request(w.Spec, unwanted)))
	},
	Delete: deleteFirewall,
}

// request is the whole firewall, with all that others have put in it.
func (f apiFirewall) request(want firewallSpec, unwanted []opening) object {
	rules := f.merged(want.Rules, unwanted)
	appliesTo, _ := sdk.MergeSet(nil, "", f.Tags, want.Tags)
	return object{
		"name": f.Name, "droplet_ids": f.Droplets, "tags": appliesTo,
		"inbound_rules": forRequest(rules.In), "outbound_rules": forRequest(rules.Out),
	}
}

// deleteFirewall looks first, since DigitalOcean would leave its droplets open to all.
func deleteFirewall(w sdk.Write[firewallSpec, outputs]) (string, error) {
	f, err := firewalls.find(id(w.Actual.ID))
	if f == nil {
		return "", err
	}
	var guarded []string
	for _, name := range f.Tags {
		bearers, err := dropletsTagged(name)
		if guarded = append(guarded, bearers...); err != nil {
			return "", err
		}
	}
	for _, number := range f.Droplets {
		d, err := droplets.find(id(strconv.FormatInt(number, 10)))
		if err != nil {
			return "", err
		} else if d != nil {
			guarded = append(guarded, d.named("droplet"))
		}
	}
	if err := sdk.BlockedBy(guarded); err != nil {
		return "", err
	}
	return "", firewalls.remove(w.Actual.ID)
}

// Where a Service's load balancer sends its traffic and its checks.
const nodePorts, proxyHealthPort = "30000-32767", "10256"

// openingsFor lists what a role lets in and out. A firewall covers the VPC too, and
// lets out nothing that it is not told to.
func openingsFor(cluster abi.Cluster, role abi.Role, hasBastion bool) (openings []opening) {
	open := func(all []sdk.Opening) {
		for _, o := range all {
			openings = append(openings, opening{inward, o.Protocol, plainPorts(o.Port), sdk.Known(plainAddress(o.From))})
		}
	}
	// A load balancer calls from addresses of the VPC that it does not tell.
	openToVPC := func(protocol, ports string) {
		openings = append(openings, opening{inward, protocol, ports, sdk.Output[string](vpc.Ref(cluster.Name), "range")})
	}
	for _, protocol := range []string{"tcp", "udp", "icmp"} {
		openings = append(openings, opening{outward, protocol, allPorts, sdk.Known(sdk.Everywhere)})
		if role != abi.RoleBastion {
			open([]sdk.Opening{{Protocol: protocol, From: byTag + clusterTag(cluster)}})
		}
	}
	if role == abi.RoleBastion || !hasBastion {
		open(sdk.OpenTCP(sdk.SSHPort, cluster.Network.SSHFrom))
	}
	if role == abi.RoleBastion {
		return openings
	}
	openToVPC("tcp", nodePorts)
	openToVPC("udp", nodePorts)
	openToVPC("tcp", proxyHealthPort)
	if role == abi.RoleControlPlane && cluster.API.LoadBalancer == abi.LoadBalancerNone {
		open(sdk.OpenTCP(sdk.APIPort, cluster.API.From))
	} else if role == abi.RoleControlPlane {
		openToVPC("tcp", strconv.Itoa(sdk.APIPort))
	}
	open(sdk.Openings(cluster.Network.Allow))
	return openings
}
