package conformance

import (
	"fmt"
	"maps"

	"github.com/BurntSushi/toml"
)

// shrink lowers the counts and drops a pool, down to the smallest cluster.
func shrink(s *session, r Reporter) {
	want := s.reference(r, Default)
	s.try(r, crowded, func(t *trial) {
		c := t.cluster("prod", Default).resize(5, 3).set(table{"workers": table{"spare": t.sparePool(2)}})
		before := t.inventory()
		c.apply()
		was, made := c.state(), t.inventory()
		for _, controlPlanes := range []int{3, 1} {
			when := fmt.Sprintf("after shrinking to %d control planes", controlPlanes)
			c.set(nil).resize(controlPlanes, 1).apply()
			if added := t.inventory().without(made); len(added) > 0 {
				t.Fatalf("%s, these are new:%s", when, added)
			}
			c.requireWhole(when)
			c.requireSameAddress(when, was)
		}
		c.requireOneOfEach("after shrinking", before, want)
		c.destroy(before)
	})
}

// roll replaces every machine of a cluster whose settings the cloud has withdrawn.
func roll(s *session, r Reporter) {
	want := s.reference(r, s.richest())
	s.cases(r, crowded, map[string]func(*trial){
		"calm": func(t *trial) {
			c := t.cluster("prod", Default).resize(3, 2)
			rollWith(c, func() { c.apply() })
		},
		"killed": func(t *trial) {
			c := t.cluster("prod", s.richest())
			rollWith(c, func() {
				kills, strike := 0, atEveryWrite(kill, want.writes)
				o := c.run(strike, applying()...)
				for ; o.killed; kills++ {
					o = c.run(strike, applying()...)
				}
				if t.Logf("killed %d times", kills); kills == 0 || o.status != 0 {
					t.Fatalf("after %d kills, %s", kills, o)
				}
			})
		},
	})
}

// rollWith goes from the provider's former settings to the variant's own.
func rollWith(c *cluster, apply func()) {
	const when = "after a roll"
	t := c.t
	former := table{"control_plane": t.formerPool(c.ControlPlanes), "workers": table{"general": t.formerPool(c.Workers)}}
	if c.Variant == Private {
		bastion := t.formerPool(1)
		delete(bastion, "count")
		former["network"] = table{"bastion": bastion}
	}
	before := t.inventory()
	c.set(former).apply()
	was, census := c.state(), t.inventory().without(before).census()
	t.cloud.Withdraw()
	c.requireEmptyPlan("with the machines' settings withdrawn")

	c.set(nil)
	apply()
	for _, machine := range was.Roster.Machines {
		if left := t.inventory().having(machine.Name); len(left) > 0 {
			t.Fatalf("%s, these are left of %s:%s", when, machine.Name, left)
		}
	}
	if now := t.inventory().without(before); !maps.Equal(now.census(), census) {
		t.Fatalf("%s, the cloud has %v, not %v:%s", when, now.census(), census, now)
	}
	c.requireWhole(when)
	c.requireSameAddress(when, was)
	c.destroy(before)
}

// sparePool differs from the other pools, if other settings are known to be on offer.
func (t *trial) sparePool(count int) table {
	if t.account == nil {
		return t.formerPool(count)
	}
	pool := maps.Clone(t.account.file.workers)
	pool["count"] = count
	return pool
}

func (t *trial) formerPool(count int) table {
	pool := table{}
	t.check(toml.Unmarshal([]byte(t.Provider.FormerPool), &pool))
	if pool["type"] == nil {
		t.Fatalf("the provider's FormerPool sets no type; give one, or declare the scenario inapplicable")
	}
	pool["count"] = count
	return pool
}

func (c *cluster) requireSameAddress(when string, was stored) {
	if now := c.state().Endpoint; now != was.Endpoint || now.External == "" {
		c.t.Fatalf("%s, the API's address is %+v, and was %+v", when, now, was.Endpoint)
	}
}
