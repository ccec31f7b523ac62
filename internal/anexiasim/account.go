package anexiasim

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"go.anx.io/go-anxcloud/pkg/ipam/address"
	"go.anx.io/go-anxcloud/pkg/ipam/prefix"
	"go.anx.io/go-anxcloud/pkg/vlan"
	cputype "go.anx.io/go-anxcloud/pkg/vsphere/provisioning/cpuperformancetypes"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/disktype"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/templates"
)

// What every account has.
const (
	Customer   = "47110"
	Location   = "ANX04"
	LocationID = "10ca710410ca710410ca710410ca7104"
	// VLAN has the three prefixes. ClosedVLAN takes no VMs, and has Nodes too.
	VLAN        = "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"
	ClosedVLAN  = "a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2"
	Nodes       = "10.0.0.0/22"
	SmallNodes  = "10.9.0.0/29"
	PublicNodes = "198.51.100.0/24"
	// LoadBalancer is at BalancerAddress.
	LoadBalancer      = "b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1"
	OtherLoadBalancer = "b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2"
	BalancerAddress   = "203.0.113.10"
)

var prefixes = []prefix.Info{
	{ID: "c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0", Name: Nodes, Vlans: []prefix.Vlan{{ID: ClosedVLAN}}},
	{ID: "c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1", Name: PublicNodes, Vlans: []prefix.Vlan{{ID: VLAN}}},
	{ID: "c2c2c2c2c2c2c2c2c2c2c2c2c2c2c2c2", Name: Nodes, Vlans: []prefix.Vlan{{ID: VLAN}}},
	{ID: "c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3", Name: SmallNodes, Vlans: []prefix.Vlan{{ID: VLAN}}},
}

// The newest build is neither the first, nor the last, nor the greatest as text.
var allTemplates = []templates.Template{
	{ID: "flatcar-b25", Name: "Flatcar Linux Stable UEFI", Build: "b25"},
	{ID: "debian-12-b40", Name: "Debian 12", Build: "b40"},
	{ID: "debian-13-b9", Name: "Debian 13 UEFI", Build: "b9"},
	{ID: "debian-13-b11", Name: "Debian 13 UEFI", Build: "b11"},
	{ID: "debian-13-b10", Name: "Debian 13 UEFI", Build: "b10"},
}

var cpuTypes = []cputype.CPUPerformanceType{{ID: "best-effort"}, {ID: "standard"}, {ID: "performance"}}

func (c *Cloud) templates() []templates.Template {
	return slices.DeleteFunc(slices.Clone(allTemplates), func(t templates.Template) bool {
		return slices.Contains(c.Withdrawn, t.ID) || slices.Contains(c.Withdrawn, t.Name)
	})
}

func (c *Cloud) diskTypes() []disktype.DiskType {
	return slices.DeleteFunc([]disktype.DiskType{{ID: "STD1"}, {ID: "ENT2"}, {ID: "ENT6"}}, func(t disktype.DiskType) bool { return slices.Contains(c.Withdrawn, t.ID) })
}

func (c *Cloud) serveAccount() {
	const provisioning = "GET /vsphere/v1/provisioning/"
	c.handle(provisioning+"templates.json/"+LocationID+"/templates", func(*http.Request) (any, error) { return c.templates(), nil }, "page", "limit")
	c.handle(provisioning+"cpu_performance_type.json", func(*http.Request) (any, error) { return cpuTypes, nil })
	c.handle(provisioning+"disk_type.json/"+LocationID, func(r *http.Request) (any, error) { return paged(c, r, Bare, c.diskTypes()) }, "page", "limit")
	c.handle("GET /vlan/v1/vlan.json/{id}", func(r *http.Request) (any, error) {
		id := r.PathValue("id")
		if id != VLAN && id != ClosedVLAN {
			return nil, errNotFound
		}
		return object{
			"identifier": id, "name": "VLAN300" + id[1:2], "status": "Active", "vm_provisioning": id == VLAN,
			"locations": []vlan.Location{{Identifier: LocationID, Code: Location}},
		}, nil
	})
	c.handle("GET /ipam/v1/prefix.json", func(r *http.Request) (any, error) {
		var all []prefix.Summary
		for _, p := range prefixes {
			all = append(all, prefix.Summary{ID: p.ID, Name: p.Name})
		}
		return paged(c, r, Nested, all)
	}, "page", "limit")
	c.handle("GET /ipam/v1/prefix.json/{id}", func(r *http.Request) (any, error) {
		if i := slices.IndexFunc(prefixes, func(p prefix.Info) bool { return p.ID == r.PathValue("id") }); i >= 0 {
			return prefixes[i], nil
		}
		return nil, errNotFound
	})
	c.handle("POST /ipam/v1/address/reserve/ip/count.json", c.reserve)
}

// reserve has the Engine's race: two requests at once get the same address.
func (c *Cloud) reserve(r *http.Request) (any, error) {
	var req address.ReserveRandom
	if _, err := decode(r, &req); err != nil {
		return nil, err
	} else if req.Count != 1 {
		return nil, errors.New("only single reservations are simulated")
	}
	i := slices.IndexFunc(prefixes, func(p prefix.Info) bool {
		return p.Vlans[0].ID == req.VlanID && (req.PrefixID == "" || p.ID == req.PrefixID)
	})
	if i < 0 || req.LocationID != LocationID {
		return nil, invalid("vlan_identifier", "no such VLAN with that prefix in this location")
	}
	reply := address.ReserveRandomSummary{Page: 1, TotalPages: 1, Limit: 1, Data: []address.ReservedIP{}}
	within := netip.MustParsePrefix(prefixes[i].Name)
	// The first two are the network's and the gateway's, and the last is for broadcasts.
	free := within.Addr().Next().Next()
	for c.reserved[free.String()] {
		free = free.Next()
	}
	if !within.Contains(free.Next()) {
		return reply, nil
	}
	if pause := c.Reserving; pause != nil {
		c.mu.Unlock()
		pause()
		c.mu.Lock()
	}
	c.reserved[free.String()] = true
	reply.TotalItems, reply.Data = 1, []address.ReservedIP{{ID: c.newID(), Address: free.String(), Prefix: prefixes[i].Name}}
	return reply, nil
}
