package conformance

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/abi"
)

// mostTries at one deletion take the host some 20 s, which is ample for what the
// cluster's own resources block in a simulator.
const mostTries = 8

// sweep destroys a cluster whose controllers died before they could tidy up.
func sweep(s *session, r Reporter) {
	littered := func(t *trial) (c *cluster, before, volumes inventory) {
		c = t.cluster("prod", Default)
		before = t.inventory()
		c.apply()
		if !s.Provider.NoLeftovers {
			t.plantNew(Leftovers, c.Cluster)
		}
		volumes = t.plantNew(Volumes, c.Cluster)
		c.requireEmptyPlan("with leftovers and volumes about")
		return c, before, volumes
	}
	s.cases(r, crowded, map[string]func(*trial){
		"keep-volumes": func(t *trial) {
			c, before, volumes := littered(t)
			o := c.must(destroying()...)
			t.requireExist("after destroy", volumes)
			left := t.inventory().without(before).without(volumes)
			for _, volume := range volumes {
				delete(left, volume.Holder)
			}
			if len(left) > 0 {
				t.Errorf("after destroy, these are left:%s\n%s", left, o)
			}
			for key, volume := range volumes {
				if !o.names(volume) {
					t.Errorf("%s is kept but not listed: %s", key, o)
				}
			}
		},
		"delete-volumes": func(t *trial) {
			c, before, _ := littered(t)
			c.destroy(before, "--delete-volumes")
		},
	})
}

// blocker requires that destroy gives up on a network that a stranger is in, and says who.
func blocker(s *session, r Reporter) {
	s.try(r, crowded, func(t *trial) {
		c := t.cluster("prod", Default)
		c.apply()
		strangers := t.plantNew(Blocker, c.Cluster)
		refusals := map[string]int{}
		o := c.run(faults{after: func(e exchange) fault {
			if e.write && !e.landed() {
				if refusals[e.key()]++; refusals[e.key()] > mostTries {
					return kill
				}
			}
			return pass
		}}, destroying()...)
		if o.killed || o.status != 1 {
			t.Fatalf("want a failure within %d tries at one deletion, but %s", mostTries, o)
		}
		t.requireExist("after destroy", strangers)
		if !slices.ContainsFunc(slices.Collect(maps.Values(strangers)), o.names) {
			t.Errorf("destroy does not name its blocker:%s\n%s", strangers, o)
		}
		if _, err := os.Stat(c.statePath()); err != nil {
			t.Errorf("a destroy that failed did not keep the state: %v", err)
		}
	})
}

// neighboursOn destroys a `prod` that stands beside `prod-2` and another `prod`.
func neighboursOn(variant Variant) func(*session, Reporter) {
	return func(s *session, r Reporter) {
		if !slices.Contains(s.variants(), variant) {
			r.Fatalf("the provider has no variant %q; add it, or declare the scenario inapplicable", variant)
		}
		s.try(r, crowded, func(t *trial) {
			neighbours := []*cluster{t.cluster("prod", variant), t.cluster("prod-2", variant)}
			for _, c := range neighbours {
				c.apply()
				for _, what := range []Planting{Leftovers, Volumes} {
					// Whether the cloud may lack these is for the sweep to say.
					if err := t.cloud.Plant(what, c.Cluster); !errors.Is(err, ErrNoSuchThing) {
						t.check(err)
					}
				}
			}
			before := t.inventory()

			c := t.cluster("prod", variant)
			if o := c.mustFail(applying()...); o.writes() > 0 || !hasWord(o.output(), neighbours[0].ID) {
				t.Fatalf("with no state, apply must stop and name its namesake %s: %s", neighbours[0].ID, o)
			}
			c.apply("--new")
			c.destroy(before, "--delete-volumes")

			c.apply("--new")
			t.check(os.RemoveAll(filepath.Dir(c.statePath())))
			c.destroy(before, "--delete-volumes", "--id", c.ID)
			for _, c := range neighbours {
				c.requireWhole("after its neighbour was destroyed")
			}
		})
	}
}

func foreignTag(s *session, r Reporter) {
	s.eachVariant(r, crowded, func(t *trial, variant Variant) {
		c := t.cluster("prod", variant)
		shareWith(c, Tag, ForeignTag, []string{"first-team", "cost-centre"}, []string{"second-team", "on-call"}, func() {
			c.Tags = map[string]string{"team": "second-team", "on-call": "nobody"}
			c.save()
		})
	})
}

func foreignRule(s *session, r Reporter) {
	const was, is = "192.0.2.64/26", "203.0.113.64/26"
	admit := func(from string) table {
		network := table{"ssh_from": []string{from}}
		if s.supports(abi.KeyNetworkAllow) {
			network["allow"] = []table{{"protocol": "tcp", "port": "8443", "from": []string{from}}}
		}
		return table{"network": network}
	}
	s.try(r, Options{Shuffle: true}, func(t *trial) {
		c := t.cluster("prod", Default).set(admit(was))
		shareWith(c, Rule, ForeignRange, []string{was}, []string{is}, func() { c.set(admit(is)) })
	})
}

// shareWith plants another's entry beside the cluster's own. It must cause no
// change, and outlive an edit that takes the cluster's entries from was to is.
func shareWith(c *cluster, what Planting, mark string, was, is []string, edit func()) {
	t := c.t
	before := t.inventory()
	c.apply()
	t.plant(what, c.Cluster)
	marked := t.inventory().having(mark)
	if len(marked) == 0 {
		t.Fatalf("after planting a %s, no resource has %q in its content", what, mark)
	}
	c.requireEmptyPlan("with a foreign " + string(what))

	edit()
	o := c.apply()
	now := t.inventory()
	if wiped := marked.without(now.having(mark)); len(wiped) > 0 {
		t.Errorf("an update took the foreign %s from:%s\n%s", what, wiped, o)
	}
	for _, entry := range was {
		if stale := now.without(before).having(entry); len(stale) > 0 {
			t.Errorf("%q has left the file, but is still on:%s", entry, stale)
		}
	}
	for _, entry := range is {
		if len(now.having(entry)) == 0 {
			t.Errorf("%q is in the file, but on no resource", entry)
		}
	}
	c.requireWhole("after the update")
}
