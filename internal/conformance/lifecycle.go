package conformance

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/abi"
)

const maxModuleBytes = 6_000_000

func shuffledLifecycle(s *session, r Reporter) {
	s.eachVariant(r, Options{Shuffle: true}, func(t *trial, variant Variant) { lifecycle(t.cluster("prod", variant)) })
}

func pagedLifecycle(s *session, r Reporter) {
	s.eachVariant(r, crowded, func(t *trial, variant Variant) { lifecycle(t.cluster("prod", variant)) })
}

// lifecycle makes a cluster, leaves it be, grows it and destroys it.
func lifecycle(c *cluster) {
	t := c.resize(3, 2).t
	before := t.inventory()
	if o := c.must(planning()...); len(c.planOf(o).Changes) == 0 {
		t.Fatalf("there is nothing to do for a new cluster: %s", o)
	}
	c.apply()
	c.requireWhole("after apply")
	made := t.inventory()
	if o := c.apply(); o.writes() > 0 {
		t.Fatalf("a second apply wrote to the cloud: %s", o)
	}
	t.requireOnly("after a second apply", made)

	c.resize(3, 3).apply()
	t.requireExist("after adding a worker", made)
	c.requireWhole("after adding a worker")
	if t.account != nil && c.Tags != nil {
		// No scenario that plants can run there, so nothing else would call update.
		c.Tags = map[string]string{"team": "second-team", "on-call": "nobody"}
		if o := c.save().apply(); o.writes() == 0 {
			t.Fatalf("the tags have changed, but nothing was written: %s", o)
		}
		c.requireWhole("after the tags were changed")
	}
	c.destroy(before)
	if _, err := os.Stat(c.statePath()); err == nil {
		t.Errorf("destroy left the state")
	}
}

// offline requires that a newcomer gets a valid file with no account.
func offline(s *session, r Reporter) {
	s.try(r, Options{}, func(t *trial) {
		requireOffline := func(c *cluster, args ...string) {
			c.credentials = nil
			if o := c.must(args...); len(o.exchanges) > 0 {
				t.Errorf("the cloud was called: %s", o)
			}
		}
		for _, variant := range s.variants() {
			requireOffline(t.cluster("prod", variant), "validate")
		}
		c := t.cluster("fresh", Default)
		t.check(os.Remove(filepath.Join(c.dir, clusterFile)))
		requireOffline(c, "init", s.Provider.Name)
		requireOffline(c, "validate")
		if slices.Contains(s.manifest.Interfaces, abi.InterfaceCCM) {
			requireOffline(c, "render", "ccm")
		}
	})
}

func size(s *session, r Reporter) {
	r.Logf("the module has %d bytes", len(s.Module))
	if len(s.Module) > maxModuleBytes {
		r.Errorf("the module is over the limit of %d bytes", maxModuleBytes)
	}
}
