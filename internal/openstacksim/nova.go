package openstacksim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
)

const taskState = "OS-EXT-STS:task_state"

var (
	zones   = []string{"az1", "az2", "az3"}
	flavors = &kind{service: Nova, path: "/flavors", detail: "/detail", one: "flavor", stock: true}
	images  = &kind{service: Glance, path: "/images", one: "image", stock: true}
)

// stock has an external network, flavors, and images of which some bear the same name.
func (c *Cloud) stock() {
	external := doc{"id": ExternalNetwork, "name": "public", "router:external": true, "tenant_id": otherProject}
	_, _ = c.add(c.networks, "", doc{"network": external}) // nothing refuses a network
	for i, f := range []struct {
		name            string
		cpus, ram, disk int
	}{{"m1.tiny", 1, 512, 1}, {"m1.small", 1, 2048, 20}, {"m1.medium", 2, 4096, 40}, {"m1.large", 4, 8192, 80}, {"c2.diskless", 2, 4096, 0}} {
		c.items = append(c.items, &item{kind: flavors, doc: doc{
			"id": fmt.Sprint(i + 1), "name": f.name, "vcpus": f.cpus, "ram": f.ram, "disk": f.disk, "swap": "", "rxtx_factor": 1, "description": nil, "links": []any{},
			"OS-FLV-DISABLED:disabled": false, "OS-FLV-EXT-DATA:ephemeral": 0, "os-flavor-access:is_public": true,
		}})
	}
	for _, image := range [][2]string{
		{"Ubuntu 24.04", "public"}, {"Ubuntu 24.04 (GPU)", "public"}, {"ubuntu2404", "private"}, {"Debian 12", "public"}, {"golden", "private"}, {"golden", "private"},
	} {
		c.items = append(c.items, &item{kind: images, doc: doc{
			"id": newID(), "name": image[0], "visibility": image[1], "status": "active", "created_at": "2026-01-05T10:00:00Z", "tags": []any{},
		}})
	}
}

func (c *Cloud) nova() []*kind {
	c.handle("GET "+Nova+"/os-availability-zone", http.StatusOK, func(*http.Request, doc) (doc, *fault) {
		var all []any
		for _, zone := range zones {
			all = append(all, doc{"zoneName": zone, "zoneState": doc{"available": true}, "hosts": nil})
		}
		return doc{"availabilityZoneInfo": all}, nil
	})
	c.handle("POST "+Nova+"/servers/{id}/action", http.StatusAccepted, c.act)
	c.handle("POST "+Nova+"/servers/{id}/os-interface", http.StatusOK, func(r *http.Request, body doc) (doc, *fault) {
		s, f := c.find("server", r.PathValue("id"))
		if f != nil {
			return nil, f
		}
		port, f := c.freePort(body.object("interfaceAttachment").text("port_id"))
		if f != nil {
			return nil, f
		}
		port.doc["device_id"], port.doc["device_owner"] = s.id(), "compute:nova"
		return doc{"interfaceAttachment": doc{
			"port_id": port.id(), "net_id": port.text("network_id"), "port_state": "ACTIVE", "mac_addr": mac, "fixed_ips": port.doc["fixed_ips"],
		}}, nil
	})
	return []*kind{flavors, images, {
		service: Nova, path: "/servers", detail: "/detail", one: "server", create: c.createServer, remove: c.deleteServer,
		show: func(it *item, shown doc) {
			addresses := doc{}
			for _, p := range c.where("port", "device_id", it.id()) {
				if it.text("status") != "BUILD" {
					addresses[p.text("network_id")] = []any{doc{"addr": p.address(), "version": 4, "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": mac}}
				}
			}
			shown["addresses"] = addresses
		},
	}, {
		service: Nova, path: "/os-keypairs", one: "keypair",
		create: func(it *item, _ doc) *fault {
			if len(c.where("keypair", "name", it.text("name"))) > 0 {
				return refuse(http.StatusConflict, "Key pair '%s' already exists.", it.text("name"))
			}
			it.doc["id"] = it.text("name")
			it.fill(doc{"type": "ssh", "user_id": UserID, "fingerprint": "00"})
			return nil
		},
		show: func(_ *item, shown doc) { delete(shown, "id") },
	}, {
		service: Nova, path: "/os-server-groups", one: "server_group",
		create: func(it *item, _ doc) *fault {
			it.fill(doc{"members": []any{}, "rules": doc{}, "project_id": Project, "user_id": UserID})
			return nil
		},
	}}
}

const mac = "fa:16:3e:00:00:01"

func (c *Cloud) freePort(id string) (*item, *fault) {
	port, f := c.find("port", id)
	if f != nil {
		return nil, &fault{http.StatusBadRequest, f.message}
	} else if port.text("device_id") != "" {
		return nil, refuse(http.StatusConflict, "Port %s is still in use.", id)
	}
	return port, nil
}

// checkServer finds what a request names and the cloud lacks.
func (c *Cloud) checkServer(asked doc, image, group string) *fault {
	for one, id := range map[string]string{"flavor": asked.text("flavorRef"), "image": image, "keypair": asked.text("key_name"), "server_group": group} {
		if _, f := c.find(one, id); f != nil && (id != "" || one == "flavor" || one == "image") {
			return &fault{http.StatusBadRequest, f.message}
		}
	}
	if zone := asked.text("availability_zone"); zone != "" && !slices.Contains(zones, zone) {
		return refuse(http.StatusBadRequest, "The requested availability zone is not available")
	}
	return nil
}

func (c *Cloud) createServer(it *item, request doc) *fault {
	asked, group := it.doc, request.object("os:scheduler_hints").text("group")
	disk, network := asked.first("block_device_mapping_v2"), asked.first("networks")
	if f := c.checkServer(asked, cmp.Or(asked.text("imageRef"), disk.text("uuid")), group); f != nil {
		return f
	}
	flavor, _ := c.find("flavor", asked.text("flavorRef"))
	userData, err := base64.StdEncoding.DecodeString(asked.text("user_data"))
	port, f := c.freePort(network.text("port"))
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, "User data needs to be valid base 64.")
	case flavor.doc["disk"] == 0 && disk == nil:
		return refuse(http.StatusForbidden, "Only volume-backed servers are allowed for flavors with zero disk.")
	case f != nil:
		return f
	}
	it.userData = string(userData)
	it.doc = doc{
		"id": it.id(), "name": asked["name"], "description": asked["description"], "key_name": asked["key_name"], "tags": asked["tags"],
		"status": "BUILD", taskState: "spawning", "OS-SRV-USG:launched_at": nil, "OS-EXT-AZ:availability_zone": cmp.Or(asked.text("availability_zone"), zones[0]),
		"flavor": doc{"original_name": flavor.text("name"), "vcpus": flavor.doc["vcpus"], "ram": flavor.doc["ram"], "disk": flavor.doc["disk"], "ephemeral": 0, "swap": 0},
		"image":  "",
	}
	if it.doc["tags"] == nil {
		it.doc["tags"] = []any{}
	}
	it.fill(plainServer)
	port.doc["device_id"], port.doc["device_owner"] = it.id(), "compute:nova"
	if g, _ := c.find("server_group", group); g != nil {
		members, _ := g.doc["members"].([]any)
		g.doc["members"] = append(members, it.id())
	}
	if disk == nil {
		it.doc["image"] = doc{"id": asked["imageRef"], "links": []any{}}
	} else {
		root, _ := c.add(c.volumes, "", doc{"volume": doc{"size": disk["volume_size"], "volume_type": disk["volume_type"], "bootable": "true"}}) // it has no quota
		c.attach(root, it.id())
		it.doc["os-extended-volumes:volumes_attached"] = []any{doc{"id": root.id(), "delete_on_termination": disk["delete_on_termination"] == true}}
	}
	c.later(Nova, func() {
		if it.text(taskState) != "spawning" {
			return
		}
		if it.doc[taskState] = nil; flavor.text("name") == c.conditions.SoldOut {
			it.doc["status"], it.doc["fault"] = "ERROR", doc{"code": 500, "created": moment, "message": "No valid host was found. There are not enough hosts available."}
			port.doc["device_id"], port.doc["device_owner"] = "", ""
		} else {
			it.doc["status"], it.doc["OS-SRV-USG:launched_at"] = "ACTIVE", localMoment
		}
	})
	return nil
}

// Some members give the zone of a time, and some do not.
const moment, localMoment = "2026-01-05T10:00:00Z", "2026-01-05T10:00:00.000000"

var plainServer = doc{
	"tenant_id": Project, "user_id": UserID, "created": moment, "updated": moment, "metadata": doc{}, "links": []any{}, "locked": false,
	"hostId": "", "accessIPv4": "", "accessIPv6": "", "config_drive": "", "trusted_image_certificates": nil, "OS-DCF:diskConfig": "MANUAL",
	"OS-EXT-STS:power_state": 1, "OS-EXT-STS:vm_state": "active", "OS-SRV-USG:terminated_at": nil, "os-extended-volumes:volumes_attached": []any{},
}

func (c *Cloud) deleteServer(it *item, _ *http.Request) *fault {
	if it.doc["locked"] == true {
		return refuse(http.StatusConflict, "Instance %s is locked", it.id())
	}
	it.doc[taskState] = "deleting"
	c.later(Nova, func() {
		for _, p := range c.where("port", "device_id", it.id()) {
			p.doc["device_id"], p.doc["device_owner"] = "", ""
		}
		for _, g := range c.where("server_group", "members", it.id()) {
			members, _ := g.doc["members"].([]any)
			g.doc["members"] = slices.DeleteFunc(slices.Clone(members), func(id any) bool { return id == it.id() })
		}
		for _, disk := range it.objects("os-extended-volumes:volumes_attached") {
			if disk["delete_on_termination"] == true {
				c.drop(c.where("volume", "id", disk.id())...)
			}
		}
		c.drop(it)
		c.later(Cinder, func() { c.detach(it.id()) })
	})
	return nil
}

func (c *Cloud) act(r *http.Request, body doc) (doc, *fault) {
	s, f := c.find("server", r.PathValue("id"))
	if f != nil {
		return nil, f
	}
	_, start := body["os-start"]
	if !start || s.text("status") != "SHUTOFF" || s.doc[taskState] != nil {
		return nil, refuse(http.StatusConflict, "Cannot do that to instance %s while it is %s", s.id(), s.text("status"))
	}
	s.doc[taskState] = "powering-on"
	c.later(Nova, func() { s.doc["status"], s.doc[taskState] = "ACTIVE", nil })
	return nil, nil
}
