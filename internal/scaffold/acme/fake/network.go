package fake

import (
	"net/http"
	"net/netip"
)

// Network is a private range of addresses.
type Network struct {
	Meta
	CIDR netip.Prefix `json:"cidr"`
}

// Networks returns those that exist, oldest first.
func (c *Cloud) Networks() []Network { return snapshot(c, &c.networks) }

func (c *Cloud) createNetwork(r *http.Request) reply {
	var in struct {
		Name   string
		CIDR   netip.Prefix
		Labels map[string]string
	}
	if err := decode(r, &in); err != nil {
		return malformed(err)
	}
	if in.Name == "" || !in.CIDR.Addr().Is4() {
		return invalid("a network needs a name and an IPv4 range")
	}
	n := &Network{Meta: c.newMeta(in.Name, in.Labels), CIDR: in.CIDR}
	c.networks = append(c.networks, n)
	return reply{http.StatusCreated, n}
}

func (c *Cloud) deleteNetwork(r *http.Request) reply {
	for _, s := range c.servers {
		if s.NetworkID == r.PathValue("id") {
			return refuse(http.StatusConflict, "in_use", "the network still has the server %s", s.Name)
		}
	}
	return remove(r, &c.networks)
}
