package digitaloceansim

import (
	"net"
	"net/http"
	"slices"
)

const maxUserData = 64 << 10

type droplet struct {
	byNumber
	Status   string   `json:"status"`
	Locked   bool     `json:"locked"`
	Created  string   `json:"created_at"`
	Region   region   `json:"region"`
	Image    image    `json:"image"`
	Size     size     `json:"size"`
	SizeSlug string   `json:"size_slug"`
	CPUs     int      `json:"vcpus"`
	Memory   int      `json:"memory"`
	Disk     int      `json:"disk"`
	VPC      string   `json:"vpc_uuid"`
	Tags     []string `json:"tags"`
	Volumes  []string `json:"volume_ids"`
	Networks struct {
		V4 []address `json:"v4"`
	} `json:"networks"`
	Features     []string  `json:"features"`
	Backups      [0]int    `json:"backup_ids"`
	Snapshots    [0]int    `json:"snapshot_ids"`
	BackupWindow *struct{} `json:"next_backup_window"`

	vpc      *vpc
	userData string
}

func (d *droplet) urn() string { return "do:droplet:" + text(d.ID) }

func (d *droplet) resize(s size) {
	d.Size, d.SizeSlug, d.CPUs, d.Memory, d.Disk = s, s.Slug, s.CPUs, s.Memory, s.Disk
}

type address struct {
	IP      string `json:"ip_address"`
	Netmask string `json:"netmask"`
	Type    string `json:"type"`
}

type dropletRequest struct {
	Name     string   `json:"name"`
	Region   string   `json:"region"`
	Size     string   `json:"size"`
	Image    loose    `json:"image"`
	Keys     []loose  `json:"ssh_keys"`
	Tags     []string `json:"tags"`
	UserData string   `json:"user_data"`
	VPC      string   `json:"vpc_uuid"`
	Agent    *bool    `json:"with_droplet_agent"`
	Public   *bool    `json:"public_networking"`
}

type action struct {
	ID     int64  `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
}

type actionRequest struct {
	Type string `json:"type"`
	Size string `json:"size"`
	Name string `json:"name"`
}

func (c *Cloud) routeDroplets() {
	c.droplets.serve(c, "/v2/droplets", "droplet", func(r *http.Request) (func(*droplet) bool, error) {
		name := r.URL.Query().Get("tag_name")
		return func(d *droplet) bool { return name == "" || slices.Contains(d.Tags, name) }, nil
	})
	c.route("POST /v2/droplets", with(c.createDroplet))
	c.route("POST /v2/droplets/{id}/actions", change(&c.droplets, c.actOnDroplet))
	c.route("DELETE /v2/droplets/{id}", c.droplets.at(func(_ *http.Request, d *droplet) (reply, error) {
		c.later(func() { c.removeDroplet(d) })
		return noContent, nil
	}))
	c.route("GET /v2/actions/{id}", func(r *http.Request) (reply, error) {
		if a := c.actions[r.PathValue("id")]; a != nil {
			return reply{http.StatusOK, members{"action": a}}, nil
		}
		return reply{}, errNotFound
	})
}

// start locks the droplet until do has run and said whether it succeeded.
func (c *Cloud) start(d *droplet, what string, do func() bool) *action {
	a := &action{c.newNumber(), what, "in-progress"}
	c.actions[text(a.ID)], d.Locked = a, true
	c.later(func() {
		if a.Status, d.Locked = "completed", false; !do() {
			a.Status = "errored"
		}
	})
	return a
}

func (c *Cloud) size(slug, region string) (size, error) {
	for _, s := range c.sizes() {
		if s.Slug == slug && slices.Contains(s.Regions, region) {
			return s, nil
		} else if s.Slug == slug {
			return size{}, invalid("Size is not available in this region.")
		}
	}
	return size{}, invalid("You specified an invalid size for Droplet creation.")
}

// createDroplet does not mind a name that is taken.
func (c *Cloud) createDroplet(_ *http.Request, in dropletRequest) (reply, error) {
	s, err := c.size(in.Size, in.Region)
	system, _ := c.image(string(in.Image))
	unknownKey := slices.IndexFunc(in.Keys, func(key loose) bool {
		return !c.keys.has(func(k *sshKey) bool { return text(k.ID) == string(key) || k.Fingerprint == string(key) })
	})
	switch {
	case err != nil:
		return reply{}, err
	case !slices.Contains(system.Regions, in.Region):
		return reply{}, invalid("You specified an invalid image for Droplet creation.")
	case unknownKey >= 0:
		return reply{}, invalid("%s are invalid key identifiers for Droplet creation.", in.Keys[unknownKey])
	case in.Name == "" || len(in.UserData) > maxUserData:
		return reply{}, invalid("a droplet has a name, and at most 64 KiB of user data")
	case c.conditions.MaxDroplets > 0 && len(c.droplets.items) >= c.conditions.MaxDroplets:
		return reply{}, invalid("creating this/these droplet(s) will exceed your droplet limit")
	}
	d := &droplet{
		byNumber: byNumber{c.newNumber(), in.Name}, Status: "new", Created: created, Region: regionOf(in.Region), Image: system,
		Volumes: []string{}, Features: []string{"private_networking"}, userData: in.UserData,
	}
	if d.vpc, err = c.vpcFor(in.VPC, in.Region); err != nil {
		return reply{}, err
	}
	if d.Tags, err = c.ensureTags(in.Tags); err != nil {
		return reply{}, err
	}
	d.resize(s)
	d.VPC, d.Networks.V4 = d.vpc.ID, []address{}
	addresses := []address{{d.vpc.join(d.Name, d.urn()), net.IP(net.CIDRMask(d.vpc.Range.Bits(), 32)).String(), "private"}}
	public := in.Public == nil || *in.Public
	if public {
		addresses = append(addresses, address{c.newPublicAddress(), "255.255.240.0", "public"})
	}
	c.noteMishaps(d, public, len(in.Keys) > 0)
	a := c.start(d, "create", func() bool {
		if in.Size == c.conditions.Failing {
			c.removeDroplet(d)
			return false
		}
		d.Status, d.Networks.V4 = "active", addresses
		return true
	})
	out := c.droplets.add(http.StatusAccepted, d)
	out.body["links"] = members{"actions": []members{{"id": a.ID, "rel": a.Type, "href": "https://api.digitalocean.com/v2/actions/" + text(a.ID)}}}
	return out, nil
}

func (c *Cloud) noteMishaps(d *droplet, public, hasKey bool) {
	for mishap, spared := range map[string]bool{
		"no SSH key": hasKey,
		"no firewall": c.firewalls.has(func(f *firewall) bool {
			return slices.ContainsFunc(f.Tags, func(name string) bool { return slices.Contains(d.Tags, name) })
		}),
		"no way out": public || c.gateways.has(func(g *gateway) bool { return g.vpc == d.vpc && g.isDefault && g.State == "ACTIVE" }),
	} {
		if !spared {
			c.mishaps = append(c.mishaps, d.Name+" was made with "+mishap)
		}
	}
}

func (c *Cloud) actOnDroplet(d *droplet, in actionRequest) (reply, error) {
	var do func()
	switch in.Type {
	case "power_on":
		do = func() { d.Status = "active" }
	case "power_off":
		do = func() { d.Status = "off" }
	case "rename":
		do = func() { d.Name = in.Name }
	case "resize":
		s, err := c.size(in.Size, d.Region.Slug)
		if err != nil {
			return reply{}, err
		}
		do = func() { d.resize(s) }
	default:
		return reply{}, invalid("the action %q is not simulated", in.Type)
	}
	if d.Locked {
		return reply{}, invalid("Droplet already has a pending event.")
	}
	return reply{http.StatusCreated, members{"action": c.start(d, in.Type, func() bool { do(); return true })}}, nil
}

func (c *Cloud) removeDroplet(d *droplet) {
	c.droplets.remove(d)
	c.leave(d.vpc, d.urn())
	for _, v := range c.volumes.items {
		v.Droplets = without(v.Droplets, d.ID)
	}
	for _, b := range c.balancers.items {
		b.Droplets = without(b.Droplets, d.ID)
	}
	for _, f := range c.firewalls.items {
		f.Droplets = without(f.Droplets, d.ID)
	}
}
