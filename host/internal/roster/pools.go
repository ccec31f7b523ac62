package roster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// Pools returns the state's pools for the plugin's model, each with a count that covers its slots.
func Pools(s *state.State) (pools []abi.Pool) {
	for _, from := range s.Pools {
		pool := from.Pool
		for _, machine := range s.Roster.Machines {
			if machine.Pool == pool.Name {
				pool.Count = max(pool.Count, machine.Slot+1)
			}
		}
		pools = append(pools, pool)
	}
	return pools
}

// Catalog is what the plugin would make each of the state's pools of today.
type Catalog struct {
	pools     map[string]abi.Pool
	templates map[string][]abi.Template
	keys      []abi.ConfigKey
}

// NewCatalog is given a model whose pools begin with the state's, and the plugin's keys of a pool.
func NewCatalog(pools []state.Pool, templates []abi.Template, keys []abi.ConfigKey) (Catalog, error) {
	c := Catalog{map[string]abi.Pool{}, map[string][]abi.Template{}, keys}
	for i, pool := range pools {
		c.pools[pool.Name] = pool.Pool
		c.templates[pool.Name] = slices.DeleteFunc(slices.Clone(templates), func(t abi.Template) bool { return t.Pool != i })
		if len(c.templates[pool.Name]) == 0 && pool.Count > 0 {
			return c, fmt.Errorf("the plugin's model has no template for [%s]; report this to the plugin's author", pool.Table())
		}
	}
	return c, nil
}

// Zones returns those over which a pool is spread.
func (c Catalog) Zones(pool string) (zones []string) {
	for _, template := range c.templates[pool] {
		zones = append(zones, template.Zone)
	}
	return zones
}

// Template returns a pool, and its template in a zone.
func (c Catalog) Template(pool, zone string) (abi.Pool, abi.Template, bool) {
	if i := slices.Index(c.Zones(pool), zone); i >= 0 {
		return c.pools[pool], c.templates[pool][i], true
	}
	return abi.Pool{}, abi.Template{}, false
}

// Outdated says which change to its pool the machine cannot follow, if any. A newer
// image is none, unless the file asks for it. A pool that is to go outdates nothing.
func (c Catalog) Outdated(machine *state.Machine) string {
	pool, template, found := c.Template(machine.Pool, machine.Zone)
	have, want := machine.Settings, template.Settings
	switch {
	case c.pools[machine.Pool].Count == 0:
		return ""
	case !found:
		return fmt.Sprintf("its pool has left the zone %q", machine.Zone)
	case have.Type != want.Type:
		return fmt.Sprintf("type changes from %q to %q", have.Type, want.Type)
	case have.Image != want.Image && machine.AskedImage != pool.Settings.Image:
		return fmt.Sprintf("image changes from %q to %q", have.Image, want.Image)
	case have.DiskGB != want.DiskGB:
		return fmt.Sprintf("disk_gb changes from %d to %d", have.DiskGB, want.DiskGB)
	}
	for _, key := range c.keys {
		if key.Immutable && !state.SameValue(have.Cloud[key.Name], want.Cloud[key.Name]) {
			return "cloud." + key.Name + " changes"
		}
	}
	return ""
}

// fits reports whether a machine is what its pool's template makes.
func (c Catalog) fits(machine *state.Machine) bool {
	pool, template, found := c.Template(machine.Pool, machine.Zone)
	return found && pool.Count > 0 && c.Outdated(machine) == "" && machine.Settings.Image == template.Settings.Image
}

// Follow gives the machines that stay those settings of their pools that change in
// place. It drops any that is only a name, if it would be made with the wrong ones.
func (c Catalog) Follow(r *state.Roster) {
	r.Machines = slices.DeleteFunc(slices.Clone(r.Machines), func(m *state.Machine) bool { return m.Stage == state.Named && !c.fits(m) })
	for _, machine := range r.Machines {
		pool, template, _ := c.Template(machine.Pool, machine.Zone)
		if pool.Count > 0 && c.Outdated(machine) == "" {
			machine.Settings.Cloud, machine.AskedImage = maps.Clone(template.Settings.Cloud), pool.Settings.Image
		}
	}
}

// Model returns the pools from which the plugin can model every machine that is not
// gone, and the index of each machine's. One that does not fit gets a pool like itself.
func (c Catalog) Model(s *state.State) (pools []abi.Pool, index map[string]int) {
	pools, index = Pools(s), map[string]int{}
	own := len(pools)
	for _, machine := range s.Roster.Machines {
		switch {
		case machine.Gone:
		case c.fits(machine):
			index[machine.Name] = slices.IndexFunc(pools, func(p abi.Pool) bool { return p.Name == machine.Pool })
		default:
			like := PoolLike(machine)
			i := slices.IndexFunc(pools[own:], func(p abi.Pool) bool { return samePool(p, like) })
			if i < 0 {
				i, pools = len(pools)-own, append(pools, like)
			}
			index[machine.Name] = own + i
			pools[own+i].Count = max(pools[own+i].Count, like.Count)
		}
	}
	return pools, index
}

// PoolLike returns a pool that would make the machine as it is.
func PoolLike(machine *state.Machine) abi.Pool {
	pool := abi.Pool{Name: machine.Pool, Role: machine.Role, Count: machine.Slot + 1, Settings: machine.Settings}
	if machine.Zone != "" {
		pool.Zones = []string{machine.Zone}
	}
	return pool
}

func samePool(a, b abi.Pool) bool {
	x, y := a.Settings, b.Settings
	return a.Name == b.Name && slices.Equal(a.Zones, b.Zones) && x.Type == y.Type && x.Image == y.Image && x.DiskGB == y.DiskGB &&
		maps.EqualFunc(x.Cloud, y.Cloud, state.SameValue)
}
