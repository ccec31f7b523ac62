package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
)

// permissions allow just the requests that the plugin makes. None runs a command on a machine or
// exports a disk, and roles can be assigned only in a resource group or on a subnet.
func permissions() []abi.Rule {
	const subscription, group = "/subscriptions/*", "/subscriptions/*/resourceGroups/*"
	rules := slices.Concat(
		kit.Allow("GET", subscription, "/resourceGroups", "/operationresults/*",
			"/providers/Microsoft.Network/locations/**", "/providers/Microsoft.Compute/locations/**", skus.under(""), virtualMachines.under("")),
		kit.Allow("GET PUT PATCH DELETE", group, ""),
		kit.Allow("GET", group, "/resources", disks.under("")),
		kit.Allow("GET PATCH DELETE", disks.under(group), "/*"),
		kit.Allow("POST", virtualMachines.under(group), "/*/start", "/*/reapply"))
	for _, c := range []collection{virtualNetworks, securityGroups, natGateways, publicIPs, loadBalancers, networkInterfaces, virtualMachines, identities} {
		rules = slices.Concat(rules, kit.Allow("GET", c.under(group), ""), kit.Allow("GET PUT PATCH DELETE", c.under(group), "/*"))
	}
	for _, scope := range []string{group, virtualNetworks.under(group) + "/*/subnets/*"} {
		rules = slices.Concat(rules, kit.Allow("GET", roleAssignments.under(scope), ""), kit.Allow("PUT DELETE", roleAssignments.under(scope), "/*"))
	}
	return rules
}
