package openstacksim

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

const routerInterface = "network:router_interface"

func (c *Cloud) neutron() []*kind {
	named := func(it *item, defaults doc) {
		it.fill(defaults)
		it.fill(doc{"name": "", "tags": []any{}})
	}
	c.ports = &kind{path: "/ports", one: "port", create: c.createPort, update: c.checkPort, remove: func(it *item, _ *http.Request) *fault {
		if it.text("device_owner") == routerInterface {
			return refuse(http.StatusConflict, "ServicePortInUse: Port %s cannot be deleted directly via the port API.", it.id())
		}
		c.dropPorts(it)
		return nil
	}}
	rules := &kind{path: "/security-group-rules", one: "security_group_rule", create: c.createRule}
	c.networks = &kind{
		path: "/networks", one: "network",
		create: func(it *item, _ doc) *fault {
			named(it, doc{"status": "ACTIVE", "admin_state_up": true, "router:external": false, "mtu": 1442})
			return nil
		},
		show: func(it *item, shown doc) {
			subnets := []any{}
			for _, s := range c.where("subnet", "network_id", it.id()) {
				subnets = append(subnets, s.id())
			}
			shown["subnets"] = subnets
		},
		remove: func(it *item, _ *http.Request) *fault {
			ports := c.where("port", "network_id", it.id())
			if slices.ContainsFunc(ports, func(p *item) bool { return p.text("device_owner") != "network:dhcp" }) {
				return refuse(http.StatusConflict, "NetworkInUse: Unable to complete operation on network %s. There are one or more ports still in use on the network.", it.id())
			}
			c.drop(slices.Concat(ports, c.where("subnet", "network_id", it.id()), []*item{it})...)
			return nil
		},
	}
	kinds := []*kind{c.networks, c.ports, rules, {
		path: "/subnets", one: "subnet",
		create: func(it *item, _ doc) *fault {
			prefix, err := netip.ParsePrefix(it.text("cidr"))
			if err != nil {
				return refuse(http.StatusBadRequest, "HTTPBadRequest: Invalid input for cidr.")
			} else if _, f := c.find("network", it.text("network_id")); f != nil {
				return f
			}
			named(it, doc{"gateway_ip": prefix.Addr().Next().String(), "enable_dhcp": true, "dns_nameservers": []any{}})
			c.servicePort(it, "network:dhcp", "dhcp", prefix.Addr().Next().Next().String())
			return nil
		},
		remove: func(it *item, _ *http.Request) *fault {
			ports := c.portsIn(it.id())
			if slices.ContainsFunc(ports, func(p *item) bool { return p.text("device_owner") != "network:dhcp" }) {
				return refuse(http.StatusConflict, "SubnetInUse: Unable to complete operation on subnet %s: One or more ports have an IP allocation from this subnet.", it.id())
			}
			c.drop(append(ports, it)...)
			return nil
		},
	}, {
		path: "/routers", one: "router", update: c.checkGateway,
		create: func(it *item, _ doc) *fault {
			named(it, doc{"status": "ACTIVE", "admin_state_up": true, "external_gateway_info": nil})
			return c.checkGateway(it, it.doc)
		},
		remove: func(it *item, _ *http.Request) *fault {
			if len(c.where("port", "device_id", it.id())) > 0 {
				return refuse(http.StatusConflict, "RouterInUse: Router %s still has ports", it.id())
			}
			c.drop(it)
			return nil
		},
	}, {
		path: "/security-groups", one: "security_group",
		create: func(it *item, _ doc) *fault {
			named(it, doc{"stateful": true})
			for _, family := range []string{"IPv4", "IPv6"} {
				rule := doc{"id": newID(), "security_group_id": it.id(), "direction": "egress", "ethertype": family}
				rule.fill(openRule)
				c.items = append(c.items, &item{doc: rule, kind: rules})
			}
			return nil
		},
		show: func(it *item, shown doc) {
			all := []any{}
			for _, rule := range c.where(rules.one, "security_group_id", it.id()) {
				all = append(all, rule.view())
			}
			shown["security_group_rules"] = all
		},
		remove: func(it *item, _ *http.Request) *fault {
			if len(c.where("port", "security_groups", it.id())) > 0 {
				return refuse(http.StatusConflict, "SecurityGroupInUse: Security Group %s in use.", it.id())
			}
			c.drop(slices.Concat(c.where(rules.one, "security_group_id", it.id()), c.where(rules.one, "remote_group_id", it.id()), []*item{it})...)
			return nil
		},
	}, {
		path: "/floatingips", one: "floatingip", update: c.checkAssociation,
		create: func(it *item, _ doc) *fault {
			c.floating++
			it.fill(doc{"floating_ip_address": fmt.Sprintf("198.18.%d.%d", c.floating/250, c.floating%250+1), "port_id": nil, "status": "ACTIVE", "tags": []any{}})
			return c.checkAssociation(it, it.doc)
		},
	}}
	for _, k := range kinds {
		k.service = Neutron
	}
	c.handle("PUT "+Neutron+"/routers/{id}/{verb}", http.StatusOK, c.changeInterface)
	return kinds
}

func (it *item) subnet() string { return it.first("fixed_ips").text("subnet_id") }

func (it *item) address() string { return it.first("fixed_ips").text("ip_address") }

func (c *Cloud) portsIn(subnetID string) []*item {
	return slices.DeleteFunc(c.where("port"), func(p *item) bool { return p.subnet() != subnetID })
}

var plainPort = doc{
	"name": "", "description": "", "tenant_id": Project, "device_id": "", "device_owner": "", "status": "ACTIVE",
	"admin_state_up": true, "port_security_enabled": true, "security_groups": []any{}, "tags": []any{},
}

// servicePort is one that a service makes for itself. With no address it gets the next.
func (c *Cloud) servicePort(subnet *item, owner, device, address string) *item {
	if address == "" {
		address = c.freeAddress(subnet)
	}
	port := &item{kind: c.ports, doc: doc{
		"id": newID(), "network_id": subnet.text("network_id"), "device_owner": owner, "device_id": device,
		"fixed_ips": []any{doc{"subnet_id": subnet.id(), "ip_address": address}},
	}}
	port.fill(plainPort)
	c.items = append(c.items, port)
	return port
}

// freeAddress is empty if the subnet is full.
func (c *Cloud) freeAddress(subnet *item) string {
	taken := map[string]bool{subnet.text("gateway_ip"): true}
	for _, p := range c.portsIn(subnet.id()) {
		taken[p.address()] = true
	}
	prefix := netip.MustParsePrefix(subnet.text("cidr"))
	for a := prefix.Addr().Next(); prefix.Contains(a.Next()); a = a.Next() {
		if !taken[a.String()] {
			return a.String()
		}
	}
	return ""
}

func (c *Cloud) createPort(it *item, _ doc) *fault {
	subnets := c.where("subnet", "network_id", it.text("network_id"))
	if wanted := it.subnet(); wanted != "" {
		subnets = slices.DeleteFunc(subnets, func(s *item) bool { return s.id() != wanted })
	}
	if len(subnets) == 0 {
		return refuse(http.StatusNotFound, "SubnetNotFound: The network has no such subnet.")
	}
	address := c.freeAddress(subnets[len(subnets)-1])
	if address == "" {
		return refuse(http.StatusConflict, "IpAddressGenerationFailure: No more IP addresses available on network %s.", it.text("network_id"))
	}
	if it.doc["fixed_ips"] = []any{doc{"subnet_id": subnets[len(subnets)-1].id(), "ip_address": address}}; c.conditions.NoPortTags {
		delete(it.doc, "tags")
	}
	it.fill(plainPort)
	return c.checkPort(it, it.doc)
}

func (c *Cloud) checkPort(it *item, changes doc) *fault {
	for _, id := range changes.texts("security_groups") {
		if _, f := c.find("security_group", id); f != nil {
			return f
		} else if it.doc["port_security_enabled"] == false && changes["port_security_enabled"] != true {
			return refuse(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups: Port security must be enabled and port must have an IP address in order to use security groups.")
		}
	}
	return nil
}

func (c *Cloud) dropPorts(ports ...*item) {
	for _, p := range ports {
		for _, f := range c.where("floatingip", "port_id", p.id()) {
			f.doc["port_id"] = nil
		}
	}
	c.drop(ports...)
}

var openRule = doc{"protocol": nil, "port_range_min": nil, "port_range_max": nil, "remote_ip_prefix": nil, "remote_group_id": nil}

func (c *Cloud) createRule(it *item, _ doc) *fault {
	it.fill(openRule)
	for _, name := range []string{"security_group_id", "remote_group_id"} {
		if _, f := c.find("security_group", it.text(name)); f != nil && it.doc[name] != nil {
			return f
		}
	}
	for _, other := range c.where(it.kind.one, "security_group_id", it.text("security_group_id"), "direction", it.text("direction"), "ethertype", it.text("ethertype")) {
		same := true
		for name := range openRule {
			same = same && other.doc[name] == it.doc[name]
		}
		if same {
			return refuse(http.StatusConflict, "SecurityGroupRuleExists: Security group rule already exists. Rule id is %s.", other.id())
		}
	}
	return nil
}

func (c *Cloud) checkGateway(_ *item, changes doc) *fault {
	if id := changes.object("external_gateway_info").text("network_id"); id != "" {
		if n, f := c.find("network", id); f != nil {
			return f
		} else if n.doc["router:external"] != true {
			return refuse(http.StatusBadRequest, "BadRequest: Network %s is not an external network.", id)
		}
	}
	return nil
}

func (c *Cloud) checkAssociation(it *item, changes doc) *fault {
	if changes["port_id"] == nil {
		return nil
	}
	port, f := c.find("port", changes.text("port_id"))
	if f != nil {
		return f
	}
	if slices.ContainsFunc(c.where("floatingip", "port_id", port.id()), func(other *item) bool { return other != it }) {
		return refuse(http.StatusConflict, "FloatingIPPortAlreadyAssociated: Cannot associate floating IP with port %s, as that fixed IP already has a floating IP.", port.id())
	}
	for _, p := range c.portsIn(port.subnet()) {
		if router, _ := c.find("router", p.text("device_id")); router != nil && router.object("external_gateway_info").text("network_id") == it.text("floating_network_id") {
			return nil
		}
	}
	return refuse(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound: External network %s is not reachable from subnet %s.", it.text("floating_network_id"), port.subnet())
}

func (c *Cloud) changeInterface(r *http.Request, body doc) (doc, *fault) {
	router, f := c.find("router", r.PathValue("id"))
	if f != nil {
		return nil, f
	}
	subnet, f := c.find("subnet", body.text("subnet_id"))
	if f != nil {
		return nil, f
	}
	inSubnet := c.portsIn(subnet.id())
	i := slices.IndexFunc(inSubnet, func(p *item) bool { return p.text("device_id") == router.id() })
	var port *item
	switch adding := r.PathValue("verb") == "add_router_interface"; {
	case adding && i >= 0:
		return nil, refuse(http.StatusBadRequest, "BadRequest: Router already has a port on subnet %s.", subnet.id())
	case adding:
		port = c.servicePort(subnet, routerInterface, router.id(), subnet.text("gateway_ip"))
	case i < 0:
		return nil, refuse(http.StatusNotFound, "RouterInterfaceNotFoundForSubnet: Router %s has no interface on subnet %s", router.id(), subnet.id())
	case slices.ContainsFunc(inSubnet, func(p *item) bool { return len(c.where("floatingip", "port_id", p.id())) > 0 }):
		return nil, refuse(http.StatusConflict, "RouterInterfaceInUseByFloatingIP: Router interface for subnet %s cannot be deleted, as it is required by one or more floating IPs.", subnet.id())
	default:
		port = inSubnet[i]
		c.drop(port)
	}
	return doc{"id": router.id(), "subnet_id": subnet.id(), "port_id": port.id()}, nil
}
