package gcpsim

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// kind has the rules of one of Compute's collections. Its strings are lists of words.
type kind struct {
	scopes, requires string
	// patches are the members that PATCH can change, and verbs its other methods.
	patches, verbs              string
	fingerprinted, labelsAtOnce bool
	defaults                    Object
	// check judges and completes a request, and ready ends a creation. Either may be nil.
	check, ready func(c *Cloud, at string, o Object) *refusal
}

func (k kind) labelled() bool { return strings.Contains(k.verbs, "setLabels") }

var diskKind = kind{scopes: "zones regions", verbs: "setLabels", labelsAtOnce: true, defaults: Object{"status": "READY", "sizeGb": "10"}}

var kinds = map[string]kind{
	"networks": {scopes: "global", requires: "autoCreateSubnetworks", defaults: Object{"routingConfig": Object{"routingMode": "REGIONAL"}}},
	"subnetworks": {
		scopes: "regions", requires: "network ipCidrRange", fingerprinted: true, check: checkSubnetwork,
		defaults: Object{"purpose": "PRIVATE", "stackType": "IPV4_ONLY", "privateIpGoogleAccess": false},
	},
	"firewalls": {
		scopes: "global", requires: "network allowed", patches: "allowed sourceRanges sourceTags targetTags disabled priority description", check: checkFirewall,
		defaults: Object{"direction": "INGRESS", "priority": 1000, "disabled": false, "logConfig": Object{"enable": false}},
	},
	"routers":   {scopes: "regions", requires: "network", patches: "nats", check: checkRouter},
	"addresses": {scopes: "regions", verbs: "setLabels", check: checkAddress, ready: reserve, defaults: Object{"addressType": "EXTERNAL", "status": "RESERVING"}},
	"healthChecks": {
		scopes: "global regions", requires: "type", patches: "httpsHealthCheck",
		defaults: Object{"checkIntervalSec": 5, "timeoutSec": 5, "healthyThreshold": 2, "unhealthyThreshold": 2},
	},
	"httpHealthChecks":      {scopes: "global"},
	"networkEndpointGroups": {scopes: "zones", requires: "networkEndpointType network subnetwork", verbs: "attachNetworkEndpoints detachNetworkEndpoints"},
	"instanceGroups":        {scopes: "zones"},
	"backendServices": {
		scopes: "regions", requires: "healthChecks loadBalancingScheme", patches: "backends healthChecks", fingerprinted: true, check: checkBackends,
		defaults: Object{"sessionAffinity": "NONE", "timeoutSec": 30},
	},
	"targetPools":     {scopes: "regions"},
	"forwardingRules": {scopes: "regions", verbs: "setLabels", fingerprinted: true, check: checkForwardingRule, defaults: Object{"loadBalancingScheme": "EXTERNAL"}},
	"disks":           diskKind,
	"instances": {
		scopes: "zones", requires: "machineType disks networkInterfaces", verbs: "setLabels setTags start stop suspend resume setMachineType attachDisk",
		labelsAtOnce: true, check: checkInstance, ready: boot, defaults: Object{"status": "PROVISIONING", "tags": Object{}},
	},
}

func (c *Cloud) linked(o Object, key string) Object {
	if other := c.items[resolve(text(o, key))]; other != nil {
		return other.Object
	}
	return nil
}

func checkSubnetwork(c *Cloud, at string, o Object) *refusal {
	own, err := netip.ParsePrefix(text(o, "ipCidrRange"))
	if err != nil || !own.Addr().Is4() || own.Bits() > 29 {
		return invalid("ipCidrRange", "'%s'", o["ipCidrRange"])
	}
	for other, it := range c.items {
		if path.Dir(other) == path.Dir(at) && it.Object["network"] == o["network"] && netip.MustParsePrefix(text(it.Object, "ipCidrRange")).Overlaps(own) {
			return invalid("ipCidrRange", "it conflicts with '%s'", other)
		}
	}
	return nil
}

func checkFirewall(_ *Cloud, _ string, o Object) *refusal {
	if o["sourceRanges"] == nil && o["sourceTags"] == nil {
		o["sourceRanges"] = []any{"0.0.0.0/0"}
	}
	for _, from := range elements[string](o, "sourceRanges") {
		if _, err := netip.ParsePrefix(from); err != nil {
			return invalid("sourceRanges", "'%s'. Must be a CIDR address range.", from)
		}
	}
	for _, rule := range elements[Object](o, "allowed") {
		if rule["ports"] != nil && rule["IPProtocol"] != "tcp" && rule["IPProtocol"] != "udp" {
			return invalid("allowed", "Ports may only be specified on rules whose protocol is one of [TCP, UDP, SCTP].")
		}
	}
	return checkTags(slices.Concat(elements[string](o, "sourceTags"), elements[string](o, "targetTags")))
}

func checkRouter(_ *Cloud, _ string, o Object) *refusal {
	for _, nat := range elements[Object](o, "nats") {
		fill(nat, Object{"type": "PUBLIC", "enableEndpointIndependentMapping": true, "endpointTypes": []string{"ENDPOINT_TYPE_VM"}})
		if nat["enableDynamicPortAllocation"] == true && nat["enableEndpointIndependentMapping"] == true {
			return invalid("nats", "Endpoint Independent Mapping cannot be used with dynamic port allocation.")
		}
	}
	return nil
}

func checkAddress(_ *Cloud, _ string, o Object) *refusal {
	if (o["addressType"] == "INTERNAL") != (o["subnetwork"] != nil) {
		return invalid("subnetwork", "just an internal address has one")
	}
	return nil
}

func reserve(c *Cloud, _ string, o Object) *refusal {
	o["status"], o["address"] = "RESERVED", c.allocate(c.linked(o, "subnetwork"))
	return nil
}

// allocate gives a free address of a subnetwork or, with none, a public one. Both are of use to nobody.
func (c *Cloud) allocate(subnetwork Object) string {
	if subnetwork == nil {
		n := c.next()
		return fmt.Sprintf("198.18.%d.%d", n>>8&255, n&255)
	}
	taken := map[any]bool{}
	for _, it := range c.items {
		taken[it.Object["address"]], taken[it.Object["IPAddress"]], taken[cardOf(it.Object)["networkIP"]] = true, true, true
	}
	ip := netip.MustParsePrefix(text(subnetwork, "ipCidrRange")).Addr().Next().Next()
	for taken[ip.String()] {
		ip = ip.Next()
	}
	return ip.String()
}

func checkBackends(_ *Cloud, _ string, o Object) *refusal {
	checks := elements[string](o, "healthChecks")
	if len(checks) != 1 || o["loadBalancingScheme"] == "EXTERNAL" && (o["network"] != nil || !strings.Contains(checks[0], "/regions/")) {
		return invalid("healthChecks", "there must be one; an external service needs a regional one, and has no network")
	}
	for _, backend := range elements[Object](o, "backends") {
		if fill(backend, Object{"failover": false}); backend["balancingMode"] != "CONNECTION" {
			return invalid("backends", "a passthrough load balancer has the balancing mode CONNECTION")
		}
	}
	return nil
}

func checkForwardingRule(c *Cloud, _ string, o Object) *refusal {
	scheme := o["loadBalancingScheme"]
	if service := c.linked(o, "backendService"); o["target"] == nil && service["loadBalancingScheme"] != scheme {
		return invalid("backendService", "it must have the rule's load balancing scheme")
	} else if (scheme == "INTERNAL") != (o["subnetwork"] != nil) {
		return invalid("subnetwork", "just an internal rule has one")
	} else if o["IPAddress"] == nil {
		o["IPAddress"] = c.allocate(c.linked(o, "subnetwork"))
		return nil
	}
	return c.checkReserved("IPAddress", o["IPAddress"], o["subnetwork"])
}

// checkReserved asks for an unused address of a subnetwork or, with none, for a public one.
func (c *Cloud) checkReserved(field string, ip, subnetwork any) *refusal {
	for at, it := range c.items {
		if it.Object["address"] == ip && it.Object["subnetwork"] == subnetwork && c.userOf(at) == "" {
			return nil
		}
	}
	return invalid(field, "'%s'. The specified IP address is in use, or not allocated to the project.", ip)
}

func checkTags(tags []string) *refusal {
	if i := slices.IndexFunc(tags, func(tag string) bool { return !validName.MatchString(tag) }); i >= 0 {
		return invalid("tags", "'%s'. Must be a match of regex '%s'", tags[i], validName)
	}
	return nil
}
