package openstacksim

import (
	"net/http"
	"slices"
)

const provisioning = "provisioning_status"

func (c *Cloud) providers() []string {
	if c.conditions.OnlyOVN {
		return []string{"ovn"}
	}
	return []string{"ovn", "amphora"}
}

func (c *Cloud) octavia() []*kind {
	c.handle("GET "+Octavia+"/lbaas/providers", http.StatusOK, func(*http.Request, doc) (doc, *fault) {
		var all []any
		for _, name := range c.providers() {
			all = append(all, doc{"name": name, "description": "The " + name + " driver."})
		}
		return doc{"providers": all}, nil
	})
	return []*kind{{
		service: Octavia, path: "/lbaas/loadbalancers", one: "loadbalancer", create: c.createBalancer, remove: c.deleteBalancer,
		update: func(it *item, _ doc) *fault { return c.lock(it, func() {}) },
		show: func(it *item, shown doc) {
			shown["listeners"], shown["pools"] = ids(c.partsOf(it, "listener")), ids(c.partsOf(it, "pool"))
		},
	},
		c.part("/lbaas/listeners", "listener", doc{"allowed_cidrs": nil, "default_pool_id": nil}, func(it *item, changes doc, ovn bool) *fault {
			if ovn && len(changes.texts("allowed_cidrs")) > 0 {
				return unsupported("allowed_cidrs option")
			}
			return c.unique(it, "Another Listener on this Load Balancer is already using that protocol and protocol_port", "protocol_port")
		}),
		c.part("/lbaas/pools", "pool", nil, func(it *item, _ doc, ovn bool) *fault {
			if ovn && it.text("lb_algorithm") != "SOURCE_IP_PORT" {
				return unsupported(it.text("lb_algorithm") + " algorithm")
			}
			return nil
		}),
		c.part("/lbaas/healthmonitors", "healthmonitor", doc{"url_path": nil}, func(it *item, _ doc, ovn bool) *fault {
			if ovn && it.text("type") != "TCP" {
				return unsupported(it.text("type") + " health monitor type")
			}
			return c.unique(it, "This pool already has a health monitor")
		}),
		c.part("/lbaas/pools/{parent}/members", "member", nil, func(it *item, _ doc, _ bool) *fault {
			return c.unique(it, "Another member on this pool is already using that ip on that protocol_port", "address", "protocol_port")
		}),
	}
}

func unsupported(what string) *fault {
	return refuse(http.StatusNotImplemented, "Provider 'ovn' does not support a requested option: OVN provider does not support %s", what)
}

// unique refuses a part if another in its place has the same of some members.
func (c *Cloud) unique(it *item, message string, members ...string) *fault {
	for _, other := range c.where(it.kind.one) {
		if other != it && other.within == it.within && !slices.ContainsFunc(members, func(name string) bool { return other.doc[name] != it.doc[name] }) {
			return &fault{http.StatusConflict, message}
		}
	}
	return nil
}

func (c *Cloud) partsOf(whole *item, one string) []*item {
	return slices.DeleteFunc(c.where(one), func(it *item) bool { return it.within != whole })
}

func (it *item) balancer() *item {
	if it.within == nil {
		return it
	}
	return it.within.balancer()
}

// lock refuses a change to a load balancer that is at work or broken, and else sets it to work.
func (c *Cloud) lock(balancer *item, finish func()) *fault {
	if balancer.text(provisioning) != "ACTIVE" {
		return refuse(http.StatusConflict, "Load Balancer %s is immutable and cannot be updated.", balancer.id())
	}
	balancer.doc[provisioning] = "PENDING_UPDATE"
	c.later(Octavia, func() {
		finish()
		balancer.doc[provisioning] = "ACTIVE"
	})
	return nil
}

// part is a kind that lies within a load balancer, or within one of its pools.
func (c *Cloud) part(path, one string, defaults doc, check func(it *item, changes doc, ovn bool) *fault) *kind {
	change := func(it *item, changes doc) *fault {
		balancer := it.balancer()
		if f := check(it, changes, balancer.text("provider") == "ovn"); f != nil && balancer.text(provisioning) == "ACTIVE" {
			return f
		}
		return c.lock(balancer, func() { it.doc[provisioning] = "ACTIVE" })
	}
	return &kind{
		service: Octavia, path: path, one: one, update: change,
		create: func(it *item, _ doc) (f *fault) {
			if pool := it.parent + it.text("pool_id"); pool != "" {
				it.within, f = c.find("pool", pool)
				delete(it.doc, "description")
			} else {
				it.within, f = c.find("loadbalancer", it.text("loadbalancer_id"))
			}
			if f != nil {
				return f
			}
			delete(it.doc, "pool_id")
			delete(it.doc, "loadbalancer_id")
			it.fill(defaults)
			it.fill(newBalancerPart)
			return change(it, it.doc)
		},
		remove: func(it *item, _ *http.Request) *fault { return c.lock(it.balancer(), func() { c.dropWithParts(it) }) },
		show: func(it *item, shown doc) {
			if one != "pool" {
				return
			}
			shown["members"], shown["healthmonitor_id"] = ids(c.partsOf(it, "member")), nil
			for _, monitor := range c.partsOf(it, "healthmonitor") {
				shown["healthmonitor_id"] = monitor.id()
			}
		},
	}
}

var newBalancerPart = doc{"name": "", "project_id": Project, "admin_state_up": true, "operating_status": "ONLINE", provisioning: "PENDING_CREATE", "tags": []any{}}

func (c *Cloud) dropWithParts(whole *item) {
	for _, it := range slices.Clone(c.items) {
		if it.within == whole {
			c.dropWithParts(it)
		} else if it.text("default_pool_id") == whole.id() {
			it.doc["default_pool_id"] = nil
		}
	}
	c.drop(whole)
}

func (c *Cloud) createBalancer(it *item, _ doc) *fault {
	it.fill(newBalancerPart)
	it.fill(doc{"provider": c.providers()[0]})
	subnet, f := c.find("subnet", it.text("vip_subnet_id"))
	if f != nil {
		return &fault{http.StatusBadRequest, f.message}
	} else if !slices.Contains(c.providers(), it.text("provider")) {
		return refuse(http.StatusBadRequest, "Provider '%s' is not enabled.", it.text("provider"))
	}
	port := c.servicePort(subnet, "Octavia", "lb-"+it.id(), "")
	port.doc["name"] = "octavia-lb-" + it.id()
	it.fill(doc{"vip_address": port.address(), "vip_port_id": port.id(), "vip_network_id": subnet.text("network_id")})
	c.later(Octavia, func() { it.doc[provisioning] = "ACTIVE" })
	return nil
}

func (c *Cloud) deleteBalancer(it *item, r *http.Request) *fault {
	if r.URL.Query().Get("cascade") != "true" && len(c.partsOf(it, "listener"))+len(c.partsOf(it, "pool")) > 0 {
		return refuse(http.StatusBadRequest, "Validation failure: Cannot delete Load Balancer %s - it has children", it.id())
	}
	if status := it.text(provisioning); status != "ACTIVE" && status != "ERROR" {
		return refuse(http.StatusConflict, "Invalid state %s of loadbalancer resource %s", status, it.id())
	}
	it.doc[provisioning] = "PENDING_DELETE"
	c.later(Octavia, func() {
		c.dropPorts(c.where("port", "id", it.text("vip_port_id"))...)
		c.dropWithParts(it)
	})
	return nil
}
