package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
)

func policyRules(resource string) []abi.Rule {
	return []abi.Rule{
		{Methods: []string{"POST"}, Path: resource + ":getIamPolicy", Read: true},
		{Methods: []string{"POST"}, Path: resource + ":setIamPolicy"},
	}
}

// computeRules allow just the requests that the plugin makes. None changes the
// metadata of an instance or of the project, which holds SSH keys, or reads a console.
func computeRules() []abi.Rule {
	const project = "/projects/*/"
	rules := slices.Concat(
		kit.Allow("GET", project, "regions/*", "zones/*/machineTypes/*", "global/images/*", "global/images/family/*"),
		kit.Allow("POST", project,
			"regions/*/addresses/*/setLabels", "regions/*/forwardingRules/*/setLabels", "zones/*/disks/*/setLabels",
			"zones/*/instances/*/setLabels", "zones/*/instances/*/setTags", "zones/*/instances/*/start", "zones/*/instances/*/resume",
			"zones/*/networkEndpointGroups/*/attachNetworkEndpoints", "zones/*/networkEndpointGroups/*/detachNetworkEndpoints"),
		[]abi.Rule{{Methods: []string{"POST"}, Path: project + "zones/*/networkEndpointGroups/*/listNetworkEndpoints", Read: true}})
	add := func(onList, onItem string, collections ...collection) {
		for _, c := range collections {
			path := c.in(config{Project: "*", Region: "*"}, "*")
			rules = slices.Concat(rules, kit.Allow(onList, path, ""), kit.Allow(onItem, path, "/*"))
		}
	}
	add("GET", "GET", collection{global, "operations"}, collection{regional, "operations"}, collection{zonal, "operations"})
	add("GET POST", "GET DELETE", networks, subnetworks, addresses, forwardingRules, endpointGroups, instances)
	add("GET POST", "GET PATCH DELETE", firewalls, routers, healthChecks, backendServices)
	add("GET", "GET DELETE", targetPools, globalHealthChecks, httpHealthChecks, instanceGroups, disks, regionalDisks)
	return rules
}
