package fake

import (
	"net/http"
	"net/netip"
	"slices"
)

const maxUserData = 32 << 10

var (
	types  = []*Meta{{ID: "1", Name: "small"}, {ID: "2", Name: "medium"}, {ID: "3", Name: "large"}}
	images = []*Meta{{ID: "1", Name: "debian-13"}, {ID: "2", Name: "ubuntu-24.04"}}

	// publicRange is set aside for documentation, so nothing answers there.
	publicRange = netip.MustParsePrefix("203.0.113.0/24")
)

// Server is a machine. Its status is "creating", and it shows no address, until it has
// been read twice. Then it is "running".
type Server struct {
	Meta
	Type      string `json:"type"`
	Image     string `json:"image"`
	NetworkID string `json:"network_id"`
	Status    string `json:"status"`
	PublicIP  string `json:"public_ip,omitempty"`
	PrivateIP string `json:"private_ip,omitempty"`
	UserData  string `json:"-"`

	reads           int
	public, private netip.Addr
}

// Servers returns those that exist, oldest first.
func (c *Cloud) Servers() []Server { return snapshot(c, &c.servers) }

func (s *Server) advance() {
	if s.reads++; s.reads == 2 {
		s.Status, s.PublicIP, s.PrivateIP = "running", s.public.String(), s.private.String()
	}
}

func (c *Cloud) createServer(r *http.Request) reply {
	var in struct {
		Name, Type, Image string
		NetworkID         string `json:"network_id"`
		UserData          string `json:"user_data"`
		Labels            map[string]string
	}
	if err := decode(r, &in); err != nil {
		return malformed(err)
	}
	network := indexOf(c.networks, in.NetworkID)
	switch {
	case in.Name == "":
		return invalid("a server needs a name")
	case !offers(types, in.Type):
		return invalid("there is no type %q", in.Type)
	case !offers(images, in.Image):
		return invalid("there is no image %q", in.Image)
	case network < 0:
		return invalid("there is no network %q", in.NetworkID)
	case len(in.UserData) > maxUserData:
		return invalid("the user data is over %d bytes", maxUserData)
	case len(c.servers) >= c.Quota:
		return refuse(http.StatusForbidden, "quota_exceeded", "the quota of %d servers is used up", c.Quota)
	}
	public := c.freeAddress(publicRange, func(s *Server, a netip.Addr) bool { return s.public == a })
	private := c.freeAddress(c.networks[network].CIDR, func(s *Server, a netip.Addr) bool { return s.NetworkID == in.NetworkID && s.private == a })
	if !public.IsValid() || !private.IsValid() {
		return refuse(http.StatusForbidden, "quota_exceeded", "no address is left for the server")
	}
	s := &Server{
		Meta: c.newMeta(in.Name, in.Labels), Type: in.Type, Image: in.Image, NetworkID: in.NetworkID, UserData: in.UserData,
		Status: "creating", public: public, private: private,
	}
	c.servers = append(c.servers, s)
	return reply{http.StatusAccepted, s}
}

func offers(all []*Meta, name string) bool {
	return slices.ContainsFunc(all, func(m *Meta) bool { return m.Name == name })
}

// freeAddress returns the lowest address after the gateway's that no server has, or else zero.
func (c *Cloud) freeAddress(within netip.Prefix, has func(*Server, netip.Addr) bool) netip.Addr {
	for a := within.Masked().Addr().Next().Next(); within.Contains(a); a = a.Next() {
		if !slices.ContainsFunc(c.servers, func(s *Server) bool { return has(s, a) }) {
			return a
		}
	}
	return netip.Addr{}
}
