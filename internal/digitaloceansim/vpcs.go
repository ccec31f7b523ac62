package digitaloceansim

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

type vpc struct {
	byUUID
	Description string       `json:"description"`
	Region      string       `json:"region"`
	Range       netip.Prefix `json:"ip_range"`
	Default     bool         `json:"default"`

	members []member
	last    netip.Addr
}

type member struct {
	Name string `json:"name"`
	URN  string `json:"urn"`
}

type vpcRequest struct {
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Region      string       `json:"region"`
	Range       netip.Prefix `json:"ip_range"`
}

func (c *Cloud) routeVPCs() {
	c.vpcs.serve(c, "/v2/vpcs", "vpc", nil)
	c.route("POST /v2/vpcs", with(func(_ *http.Request, in vpcRequest) (reply, error) { return c.createVPC(in) }))
	c.route("GET /v2/vpcs/{id}/members", c.vpcs.at(func(r *http.Request, v *vpc) (reply, error) { return page(c, r, "members", v.members), nil }))
	c.route("PATCH /v2/vpcs/{id}", change(&c.vpcs, func(v *vpc, in struct {
		Name    string `json:"name"`
		Default bool   `json:"default"`
	}) (reply, error) {
		if in.Name != "" {
			v.Name = in.Name
		}
		for _, other := range c.vpcs.items {
			if in.Default && other.Region == v.Region {
				other.Default = other == v
			}
		}
		return c.vpcs.reply(http.StatusOK, v), nil
	}))
	c.route("DELETE /v2/vpcs/{id}", c.vpcs.at(func(_ *http.Request, v *vpc) (reply, error) {
		if v.Default {
			return reply{}, forbidden("Can not delete default VPCs")
		} else if len(v.members) > 0 {
			return reply{}, conflict("Can not delete VPC with members")
		}
		c.vpcs.remove(v)
		return noContent, nil
	}))
}

func (c *Cloud) createVPC(in vpcRequest) (reply, error) {
	taken := func(r netip.Prefix) bool { return c.vpcs.has(func(v *vpc) bool { return v.Range.Overlaps(r) }) }
	for second := 114; !in.Range.IsValid(); second++ {
		if free := netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/20", second)); !taken(free) {
			in.Range = free
		}
	}
	switch err := checkRegion(in.Region); {
	case err != nil:
		return reply{}, err
	case in.Name == "" || c.vpcs.has(func(v *vpc) bool { return v.Name == in.Name }):
		return reply{}, invalid("a VPC with the same name already exists")
	case !in.Range.Addr().IsPrivate() || in.Range.Bits() < 16 || in.Range.Bits() > 28 || in.Range != in.Range.Masked():
		return reply{}, invalid("invalid ip range")
	case taken(in.Range):
		return reply{}, invalid("This range/size overlaps with another VPC network in your account.")
	}
	return c.vpcs.add(http.StatusCreated, &vpc{
		byUUID: byUUID{c.newUUID(), in.Name}, Description: in.Description, Region: in.Region, Range: in.Range,
		Default: !c.vpcs.has(func(v *vpc) bool { return v.Region == in.Region }), last: in.Range.Addr().Next(),
	}), nil
}

// vpcFor returns the VPC that a request names, or else the region's default.
func (c *Cloud) vpcFor(id, region string) (*vpc, error) {
	if v, ok := c.vpcs.first(func(v *vpc) bool { return v.Region == region && (v.ID == id || id == "" && v.Default) }); ok {
		return v, nil
	}
	return nil, invalid("Failed to resolve VPC")
}

// join returns the new member's address.
func (v *vpc) join(name, urn string) string {
	v.members, v.last = append(v.members, member{name, urn}), v.last.Next()
	return v.last.String()
}

// leave takes effect a while after the member has gone.
func (c *Cloud) leave(v *vpc, urn string) {
	c.later(func() { v.members = slices.DeleteFunc(v.members, func(m member) bool { return m.URN == urn }) })
}
