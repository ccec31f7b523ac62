package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

func allow(methods, prefix string, paths ...string) (rules []abi.Rule) {
	for _, path := range paths {
		rules = append(rules, abi.Rule{Methods: strings.Fields(methods), Path: prefix + path})
	}
	return rules
}

// permissions allow just the requests that the plugin makes. None runs a command on a machine or
// exports a disk, and roles can be assigned only in a resource group or on a subnet.
func permissions() []abi.Rule {
	const subscription, group = "/subscriptions/*", "/subscriptions/*/resourceGroups/*"
	rules := slices.Concat(
		allow("GET", subscription, "/resourceGroups", "/operationresults/*",
			"/providers/Microsoft.Network/locations/**", "/providers/Microsoft.Compute/locations/**", skus.under(""), virtualMachines.under("")),
		allow("GET PUT PATCH DELETE", group, ""),
		allow("GET", group, "/resources", disks.under("")),
		allow("GET PATCH DELETE", disks.under(group), "/*"),
		allow("POST", virtualMachines.under(group), "/*/start", "/*/reapply"))
	for _, c := range []collection{virtualNetworks, securityGroups, natGateways, publicIPs, loadBalancers, networkInterfaces, virtualMachines, identities} {
		rules = slices.Concat(rules, allow("GET", c.under(group), ""), allow("GET PUT PATCH DELETE", c.under(group), "/*"))
	}
	for _, scope := range []string{group, virtualNetworks.under(group) + "/*/subnets/*"} {
		rules = slices.Concat(rules, allow("GET", roleAssignments.under(scope), ""), allow("PUT DELETE", roleAssignments.under(scope), "/*"))
	}
	return rules
}
