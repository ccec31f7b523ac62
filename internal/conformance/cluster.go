package conformance

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
)

const clusterFile = "cluster.toml"

// table is a TOML table.
type table = map[string]any

// cluster is a folder with a cluster file and, once it is applied, state.
type cluster struct {
	Cluster
	t   *trial
	dir string
	// particular is the adapter's part of the file, and extra the scenario's.
	particular  string
	extra       table
	credentials map[string]string
	transcript  []outcome
}

// cluster writes the file of one control plane and one worker.
func (t *trial) cluster(name string, variant Variant) *cluster {
	c := &cluster{
		Cluster: Cluster{Name: name, Variant: variant, ControlPlanes: 1, Workers: 1},
		t:       t, credentials: t.Provider.Credentials,
	}
	if t.supports(abi.KeyTags) {
		c.Tags = map[string]string{"team": "first-team", "cost-centre": "4711"}
	}
	var err error
	c.dir, err = os.MkdirTemp(t.dir, name+"-")
	t.check(err)
	c.particular, err = t.cloud.File(variant)
	t.check(err)
	if t.relay != nil {
		t.relay.enrol(c)
	}
	return c.save()
}

func (c *cluster) resize(controlPlanes, workers int) *cluster {
	if a := c.t.account; a != nil {
		controlPlanes = min(controlPlanes, a.file.controlPlanes) // the plugin may have no load balancer
	}
	c.ControlPlanes, c.Workers = controlPlanes, workers
	return c.save()
}

// set replaces the scenario's own keys.
func (c *cluster) set(extra table) *cluster {
	c.extra = extra
	return c.save()
}

func (c *cluster) save() *cluster {
	file := table{}
	c.t.check(toml.Unmarshal([]byte(c.particular), &file))
	merge(file, table{
		"name": c.Name, "provider": c.t.Provider.Name,
		"control_plane": table{"count": c.ControlPlanes},
		"workers":       table{"general": table{"count": c.Workers}},
	})
	for key, value := range c.Tags {
		merge(file, table{"tags": table{key: value}})
	}
	merge(file, c.extra)
	c.t.check(writeFile(c.dir, file))
	if c.t.relay != nil {
		c.t.check(c.t.relay.writeCompanions(c, file))
	}
	return c
}

func writeFile(dir string, file table) error {
	text, err := toml.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, clusterFile), text, 0o600)
}

func merge(into, from table) {
	for key, value := range from {
		mine, both := into[key].(table)
		if theirs, ok := value.(table); ok && both {
			merge(mine, theirs)
		} else {
			into[key] = value
		}
	}
}

// stored is what the suite reads of a cluster's state.
type stored struct {
	Cluster  struct{ ID string }
	Roster   struct{ Machines []struct{ Name string } }
	Endpoint struct{ External, Internal string }
	Secrets  []byte
}

func (c *cluster) statePath() string { return filepath.Join(c.dir, ".slipway", c.Name, "state.json") }

func (c *cluster) state() stored {
	s, err := c.readState()
	c.t.check(err)
	return s
}

func (c *cluster) readState() (s stored, err error) {
	text, err := os.ReadFile(c.statePath())
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	return s, err
}

func (c *cluster) apply(more ...string) outcome { return c.applyWith(faults{}, more...) }

func (c *cluster) applyWith(f faults, more ...string) outcome {
	o := c.survive(f, applying(more...)...)
	c.ID = c.state().Cluster.ID
	return o
}

// destroy requires that nothing but before is left.
func (c *cluster) destroy(before inventory, more ...string) outcome {
	o := c.must(destroying(more...)...)
	c.t.requireOnly("after destroy", before)
	return o
}

// plan is the JSON that `slipway plan` and `apply` print.
type plan struct {
	Changes []struct {
		Action, Kind, Name string
		Fields             []struct {
			Name     string
			Old, New json.RawMessage
		}
	}
	Warnings []string
}

func (c *cluster) planOf(o outcome) (p plan) {
	if err := json.Unmarshal([]byte(o.stdout), &p); err != nil || p.Changes == nil {
		c.t.Fatalf("that is no plan (%v): %s", err, o)
	}
	if o.args[0] == "plan" && o.writes() > 0 {
		c.t.Fatalf("a plan wrote to the cloud: %s", o)
	}
	return p
}

func (c *cluster) requireEmptyPlan(when string) outcome {
	o := c.must(planning()...)
	if len(c.planOf(o).Changes) > 0 {
		c.t.Fatalf("%s, the plan is not empty:\n%s", when, o.stdout)
	}
	return o
}

// requireWhole requires that there is nothing left to do, in the eyes of the
// plugin and of the cloud's own client.
func (c *cluster) requireWhole(when string) {
	c.requireEmptyPlan(when)
	c.readBack(when)
}

func (c *cluster) readBack(when string) {
	time.Sleep(c.t.lag) // the cloud's own client reads lists too
	if err := c.t.cloud.ReadBack(c.t.ctx, c.t.url, c.Cluster); err != nil {
		c.t.Fatalf("%s, reading the cluster back: %v", when, err)
	}
}

// requireOneOfEach requires that the cloud has gained what an undisturbed apply makes.
func (c *cluster) requireOneOfEach(when string, before inventory, want reference) {
	if made := c.t.inventory().without(before); !maps.Equal(made.census(), want.census) {
		c.t.Fatalf("%s, the cloud has %v, not %v:%s\n%s", when, made.census(), want.census, made, c.transcript[len(c.transcript)-1])
	}
}

// hasWord reports whether text has word, other than as a part of a longer one.
func hasWord(text, word string) bool {
	return word != "" && regexp.MustCompile(`(^|[^\w-])`+regexp.QuoteMeta(word)+`($|[^\w-])`).MatchString(text)
}
