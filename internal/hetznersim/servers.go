package hetznersim

import (
	"cmp"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
)

const maxUserData = 32 << 10

type server struct {
	head
	status   string
	kind     serverType
	image    image
	location location
	userData string
	keys     []string
	group    *placementGroup
	link     *link
	// public is invalid for a server with no public address.
	public netip.Addr
	booted bool
}

type serverRequest struct {
	head
	Type      idOrName   `json:"server_type"`
	Image     idOrName   `json:"image"`
	Location  idOrName   `json:"location"`
	UserData  string     `json:"user_data"`
	SSHKeys   []idOrName `json:"ssh_keys"`
	Networks  []int64    `json:"networks"`
	Group     int64      `json:"placement_group"`
	Start     *bool      `json:"start_after_create"`
	Firewalls []struct {
		Firewall int64 `json:"firewall"`
	} `json:"firewalls"`
	PublicNet struct {
		IPv4 *bool `json:"enable_ipv4"`
	} `json:"public_net"`
}

func unlessFalse(flag *bool) bool { return flag == nil || *flag }

var hostname = regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]{0,61}[[:alnum:]])?$`)

func (c *Cloud) routeServers() {
	k := &c.servers
	k.serve(c, "server", c.viewServer, with(c.createServer), func(s *server) (reply, error) {
		c.release(s)
		return reply{http.StatusOK, members{"action": k.start(s, "delete_server", nil).view()}}, nil
	})
	act(k, "poweron", func(s *server, _ struct{}) (func(), error) {
		if !s.public.IsValid() && s.link == nil {
			return nil, errNoInterface
		}
		return func() { c.boot(s) }, nil
	})
	act(k, "poweroff", func(s *server, _ struct{}) (func(), error) { return func() { s.status = "off" }, nil })
	act(k, "attach_to_network", c.attachServer)
	act(k, "detach_from_network", func(s *server, in attachment) (func(), error) {
		if s.link == nil || s.link.network.ID != in.Network {
			return nil, refuse("server_not_attached_to_network", "server is not attached to the network")
		}
		return func() { s.link = nil }, nil
	})
	act(k, "change_type", func(s *server, in serverRequest) (func(), error) {
		if s.status != "off" {
			return nil, refuse("server_not_stopped", "server must be stopped")
		}
		kind, err := lookUp(serverTypes, "server_type", in.Type)
		return func() { s.kind = kind }, err
	})
}

var errNoInterface = invalid("public_net", "no public or private network interfaces found")

// attachServer knows one network for each server, where Hetzner allows three.
func (c *Cloud) attachServer(s *server, in attachment) (func(), error) {
	if s.link != nil {
		return nil, refuse("server_already_attached", "server is already attached to a network")
	}
	l, err := c.allocate(in, s.location)
	if err != nil {
		return nil, err
	}
	if len(c.servers.where(func(other *server) bool { return other.link.in(l.network) })) >= maxNetworkServers {
		return nil, overLimit("network_servers")
	}
	s.link = l
	return func() { l.up = true }, nil
}

func (c *Cloud) boot(s *server) {
	s.status, s.booted = "running", true
	if s.public.IsValid() && len(c.firewallsOf(s)) == 0 {
		c.exposed = append(c.exposed, s.Name)
	}
}

// release takes a server out of all that refers to it.
func (c *Cloud) release(s *server) {
	for _, f := range c.firewalls.items {
		f.targets = slices.DeleteFunc(f.targets, func(t target) bool { return t.Server.ID == s.ID })
	}
	for _, b := range c.loadBalancers.items {
		b.targets = slices.DeleteFunc(b.targets, func(t target) bool { return t.Server.ID == s.ID })
	}
	for _, v := range c.volumes.where(func(v *volume) bool { return v.server == s }) {
		v.server = nil
	}
}

func (c *Cloud) createServer(in serverRequest) (reply, error) {
	s, err := c.describeServer(in)
	if err != nil {
		return reply{}, err
	}
	var firewalls []*firewall
	for _, wanted := range in.Firewalls {
		f, err := c.firewalls.get(wanted.Firewall)
		if err != nil {
			return reply{}, err
		}
		if !s.public.IsValid() {
			return reply{}, errPrivateOnly
		}
		firewalls = append(firewalls, f)
	}
	var attach func()
	for _, id := range in.Networks {
		if attach, err = c.attachServer(s, attachment{Network: id}); err != nil {
			return reply{}, err
		}
	}
	if unlessFalse(in.Start) && !s.public.IsValid() && s.link == nil {
		return reply{}, errNoInterface
	}
	if limit := c.conditions.MaxServers; limit != nil && len(c.servers.items) >= *limit {
		return reply{}, overLimit("server")
	}
	if err := c.servers.add(s); err != nil {
		return reply{}, err
	}
	for _, f := range firewalls {
		f.targets = append(f.targets, target{Type: "server", Server: byID{s.ID}})
	}

	work := []*action{c.servers.start(s, "create_server", func() { s.status = "off" })}
	if attach != nil {
		work = append(work, c.servers.start(s, "attach_to_network", attach))
	}
	if unlessFalse(in.Start) {
		work = append(work, c.servers.start(s, "start_server", func() { c.boot(s) }))
	}
	if s.kind.name == c.conditions.SoldOut {
		for _, a := range work {
			a.effect, a.failure = nil, &apiError{Code: "canceled", Message: "canceled"}
		}
		work[0].failure = &apiError{Code: "resource_unavailable", Message: "error during placement"}
		work[0].effect = func() { c.release(s); c.servers.drop(s) }
	}
	body := members{"server": c.viewServer(s), "action": work[0].view(), "root_password": nil}
	next := []members{}
	for _, a := range work[1:] {
		next = append(next, a.view())
	}
	if body["next_actions"] = next; len(s.keys) == 0 {
		body["root_password"] = "expired-at-first-login"
	}
	return reply{http.StatusCreated, body}, nil
}

// describeServer checks what a request says of the server itself.
func (c *Cloud) describeServer(in serverRequest) (s *server, err error) {
	s = &server{head: in.head, status: "initializing", userData: in.UserData}
	if !hostname.MatchString(in.Name) {
		return nil, invalid("name", "must be a valid hostname")
	}
	if len(in.UserData) > maxUserData {
		return nil, invalid("user_data", "must be at most 32 KiB")
	}
	if s.location, err = lookUp(locations, "location", cmp.Or(in.Location, "fsn1")); err != nil {
		return nil, err
	}
	if s.kind, err = lookUp(offered(c, serverTypes), "server_type", in.Type); err != nil {
		return nil, err
	}
	if !s.kind.soldIn(s.location) {
		return nil, invalid("server_type", "unsupported location for server type")
	}
	fitting := slices.DeleteFunc(offered(c, images), func(i image) bool { return i.arch != s.kind.arch })
	if s.image, err = lookUp(fitting, "image", in.Image); err != nil {
		return nil, err
	}
	for _, wanted := range in.SSHKeys {
		found := c.sshKeys.where(func(key *sshKey) bool { return wanted.is(key.ID, key.Name) })
		if len(found) == 0 {
			return nil, notFound("ssh_key")
		}
		s.keys = append(s.keys, found[0].PublicKey)
	}
	if in.Group != 0 {
		if s.group, err = c.groups.get(in.Group); err != nil {
			return nil, err
		}
		if len(c.membersOf(s.group)) >= maxGroupServers {
			return nil, refuse("placement_error", "placement group contains already 10 servers")
		}
	}
	if unlessFalse(in.PublicNet.IPv4) {
		s.public = c.newPublicAddress()
	}
	return s, nil
}

// newPublicAddress returns one of 198.18.0.0/15, which is never routed.
func (c *Cloud) newPublicAddress() netip.Addr {
	n := c.newID()
	return netip.AddrFrom4([4]byte{198, 18 + byte(n>>16&1), byte(n >> 8), byte(n)})
}

func (c *Cloud) viewServer(s *server) members {
	firewalls, private := []members{}, []members{}
	for _, f := range c.firewallsOf(s) {
		firewalls = append(firewalls, members{"id": f.ID, "status": "applied"})
	}
	public := members{"ipv4": nil, "ipv6": nil, "floating_ips": []int64{}, "firewalls": firewalls}
	if s.public.IsValid() {
		public["ipv4"] = members{"id": s.ID, "ip": s.public, "blocked": false, "dns_ptr": s.Name + ".example"}
	}
	if s.link.isUp() {
		private = append(private, members{"network": s.link.network.ID, "ip": s.link.ip, "alias_ips": []string{}, "mac_address": "86:00:00:00:00:01"})
	}
	m := members{
		"status": s.status, "server_type": s.kind.view(), "image": s.image.view(), "location": s.location.view(),
		"public_net": public, "private_net": private, "placement_group": nil, "locked": c.busy(s.ID),
		"volumes":    ids(c.volumes.where(func(v *volume) bool { return v.server == s })),
		"protection": members{"delete": s.protected, "rebuild": s.protected}, "primary_disk_size": 40, "rescue_enabled": false,
		"iso": nil, "backup_window": nil, "included_traffic": 0, "ingoing_traffic": nil, "outgoing_traffic": nil,
	}
	if s.group != nil {
		m["placement_group"] = c.viewGroup(s.group)
	}
	return s.show(m)
}
