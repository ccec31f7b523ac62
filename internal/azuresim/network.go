package azuresim

import (
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

const poolsMember = "loadBalancerBackendAddressPools"

var partName = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,78}\w)?$`)

func requireStandard(r *resource) *refusal {
	if text(r.body, "sku/name") != "Standard" {
		return invalid("InvalidSku", "The Basic SKU of %s has been retired.", r.id)
	}
	return nil
}

func admitNetwork(_ *Cloud, r, _ *resource) *refusal {
	spaces, _ := At(r.body, "properties/addressSpace/addressPrefixes").([]any)
	for _, subnet := range entries(r.body, "properties/subnets") {
		prefix, err := netip.ParsePrefix(text(subnet, "properties/addressPrefix"))
		if err != nil || prefix.Bits() > 29 || !slices.ContainsFunc(spaces, func(space any) bool {
			outer, err := netip.ParsePrefix(fmt.Sprint(space))
			return err == nil && outer.Bits() <= prefix.Bits() && outer.Contains(prefix.Addr())
		}) {
			return invalid("NetcfgSubnetRangeOutsideVnet", "Subnet '%s' is not valid in virtual network '%s'.", subnet["name"], r.name())
		}
		setDefaults(member(subnet, "properties"), Object{"defaultOutboundAccess": false, "delegations": []any{}, "privateEndpointNetworkPolicies": "Disabled"})
	}
	setDefaults(r.properties(), Object{"enableDdosProtection": false, "virtualNetworkPeerings": []any{}})
	return nil
}

func admitSecurityGroup(_ *Cloud, r, _ *resource) *refusal {
	taken := map[string]bool{}
	for _, rule := range entries(r.body, "properties/securityRules") {
		name, properties := text(rule, "name"), member(rule, "properties")
		priority, _ := properties["priority"].(float64)
		place := fmt.Sprint(properties["direction"], priority)
		switch {
		case !partName.MatchString(name) || taken[name]:
			return invalid("InvalidResourceName", "The name of the security rule %s is invalid, or there twice.", name)
		case priority < 100 || priority > 4096:
			return invalid("SecurityRuleInvalidPriority", "Security rule %s has invalid priority %v.", name, priority)
		case taken[place]:
			return invalid("SecurityRuleConflict", "Security rule %s has the priority and direction of another.", name)
		}
		taken[name], taken[place] = true, true
		setDefaults(properties, Object{"sourceAddressPrefixes": []any{}, "sourcePortRanges": []any{}, "destinationAddressPrefixes": []any{}, "destinationPortRanges": []any{}})
	}
	r.properties()["defaultSecurityRules"] = []any{Object{"name": "DenyAllInBound", "properties": Object{"access": "Deny", "direction": "Inbound", "priority": 65500, "protocol": "*"}}}
	return nil
}

func admitGateway(c *Cloud, r, _ *resource) *refusal {
	setDefaults(r.properties(), Object{"idleTimeoutInMinutes": 4})
	if err := c.requireSoleUse(r, publicIPs); err != nil {
		return err
	}
	return requireStandard(r)
}

func admitAddress(c *Cloud, r, was *resource) *refusal {
	if text(r.body, "properties/publicIPAllocationMethod") != "Static" {
		return invalid("StandardSkuPublicIPAddressesMustBeStatic", "Standard sku publicIp %s must have AllocationMethod set to Static.", r.id)
	}
	c.serial++
	r.properties()["ipAddress"] = fmt.Sprintf("198.18.%d.%d", c.serial/250, 1+c.serial%250)
	if was != nil {
		r.properties()["ipAddress"] = was.properties()["ipAddress"]
	}
	setDefaults(r.properties(), Object{"publicIPAddressVersion": "IPv4", "idleTimeoutInMinutes": 4})
	if err := checkZones(r); err != nil {
		return err
	}
	return requireStandard(r)
}

// requireSoleUse refuses a reference to a resource of some kind that another has taken.
func (c *Cloud) requireSoleUse(r *resource, k *kind) *refusal {
	for _, id := range r.refers {
		if used := c.find(id); used != nil && used.kind == k {
			if users := c.usersOf(used); len(users) > 0 && users[0].id != r.id {
				return invalid(map[*kind]string{publicIPs: "PublicIPAddressInUse", networkInterfaces: "NicInUse"}[k], "%s is already in use by %s.", id, users[0].id)
			}
		}
	}
	return nil
}

// allocate gives each configuration that is in a subnet its private address.
func (c *Cloud) allocate(r, was *resource, list string) *refusal {
	for _, configuration := range entries(r.properties(), list) {
		properties := member(configuration, "properties")
		subnet := text(properties, "subnet/id")
		if subnet == "" {
			continue
		}
		vnet := c.find(ownerOf(subnet))
		prefix := netip.MustParsePrefix(text(vnet.body, "properties/subnets/"+path.Base(subnet)+"/properties/addressPrefix"))
		taken := map[string]bool{}
		for _, user := range c.usersOf(vnet) {
			for _, part := range append(entries(user.properties(), "ipConfigurations"), entries(user.properties(), "frontendIPConfigurations")...) {
				taken[text(part, "properties/privateIPAddress")] = user != was
			}
		}
		address := prefix.Addr().Next().Next().Next().Next()
		if properties["privateIPAllocationMethod"] == "Static" {
			address, _ = netip.ParseAddr(text(properties, "privateIPAddress"))
		} else if was != nil && At(was.properties(), list+"/"+text(configuration, "name")) != nil {
			address, _ = netip.ParseAddr(text(was.properties(), list+"/"+text(configuration, "name")+"/properties/privateIPAddress"))
		} else {
			for taken[address.String()] {
				address = address.Next()
			}
		}
		if taken[address.String()] || !prefix.Contains(address) || !prefix.Contains(address.Next()) {
			return invalid("SubnetIsFull", "Subnet %s does not have the address %s free.", subnet, address)
		}
		properties["privateIPAddress"] = address.String()
	}
	return c.requireSoleUse(r, publicIPs)
}

func isInternal(balancer *resource) bool {
	return strings.Contains(strings.Join(balancer.refers, " "), "/subnets/")
}

func admitBalancer(c *Cloud, r, was *resource) *refusal {
	if isInternal(r) && strings.Contains(strings.Join(r.refers, " "), "/publicIPAddresses/") {
		return invalid("LoadBalancerWithMixedFrontends", "Load balancer %s cannot have both public and private front ends.", r.id)
	}
	for _, probe := range entries(r.properties(), "probes") {
		if (text(probe, "properties/protocol") == "Tcp") != (text(probe, "properties/requestPath") == "") {
			return invalid("ProbeRequestPathIsInvalid", "Probe %s must have a path exactly if it uses HTTP.", probe["name"])
		}
	}
	for _, rule := range entries(r.properties(), "loadBalancingRules") {
		setDefaults(member(rule, "properties"), Object{"loadDistribution": "Default", "enableFloatingIP": false})
	}
	if err := c.allocate(r, was, "frontendIPConfigurations"); err != nil {
		return err
	}
	return requireStandard(r)
}

func admitInterface(c *Cloud, r, was *resource) *refusal {
	configurations := entries(r.properties(), "ipConfigurations")
	if len(configurations) == 0 || text(configurations[0], "properties/subnet/id") == "" {
		return invalid("SubnetIsRequired", "Network interface %s must have a configuration in a subnet.", r.id)
	}
	balancers := map[bool]*resource{}
	for _, pool := range entries(configurations[0], "properties/"+poolsMember) {
		balancer := c.find(ownerOf(text(pool, "id")))
		if other := balancers[isInternal(balancer)]; other != nil && other != balancer {
			return invalid("NetworkInterfaceUsesMultipleLoadBalancersOfSameType", "Network interface %s uses two load balancers of one type.", r.id)
		}
		balancers[isInternal(balancer)] = balancer
	}
	setDefaults(r.properties(), Object{"macAddress": "00-0D-3A-00-00-01", "enableIPForwarding": false, "nicType": "Standard"})
	return c.allocate(r, was, "ipConfigurations")
}
