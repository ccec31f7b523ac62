package conformance

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// drift requires that every field that the manifest compares is seen to drift.
func drift(s *session, r Reporter) {
	var drifts []Drift
	s.try(r, Options{}, func(t *trial) { drifts = t.cloud.Drifts() })
	compared := map[string]abi.Field{}
	for _, kind := range s.manifest.Kinds {
		for _, field := range kind.Fields {
			if kind.Sweep || field.Change == abi.ChangeCreateOnly {
				continue
			}
			name := kind.Name + "." + field.Name
			compared[name] = field
			if !slices.ContainsFunc(drifts, func(d Drift) bool { return d.name() == name }) {
				r.Errorf("%s is compared, but has no drift; add one, or say why it is impossible", name)
			}
		}
	}
	indices := make([]int, len(drifts))
	for i := range indices {
		indices[i] = i
	}
	each(r, sample(s.Suite, indices), func(i int) string { return drifts[i].name() }, func(r Reporter, i int) {
		field, ok := compared[drifts[i].name()]
		switch {
		case !ok:
			r.Fatalf("the manifest compares no such field")
		case (drifts[i].Do == nil) == (drifts[i].Impossible == ""):
			r.Fatalf("a drift needs either Do or Impossible")
		case drifts[i].Do == nil:
			r.Skipf("cannot drift: %s", drifts[i].Impossible)
		}
		// Do belongs to one cloud, so it is fetched again from this one.
		s.try(r, crowded, func(t *trial) { t.drift(t.cloud.Drifts()[i], field) })
	})
}

func (d Drift) name() string { return d.Kind + "." + d.Field }

func (t *trial) drift(d Drift, field abi.Field) {
	c := t.cluster("prod", cmp.Or(d.Variant, Default))
	users := t.inventory()
	c.apply()
	t.check(d.Do(c.Cluster))
	// apply prints the plan that it follows, which saves a command.
	o := c.run(faults{}, applying("-o", "json")...)
	objection := o.stderr
	if o.status == 0 {
		p := c.planOf(o)
		if p.changes(d.Kind, d.Field) {
			c.requireWhole("after the repair")
			return
		}
		objection = strings.Join(p.Warnings, "\n")
	} else if o.writes() > 0 {
		t.Fatalf("the repair failed: %s", o)
	}
	// The host will not replace what machines stand on, nor change what is the user's.
	if field.Change == abi.ChangeUpdate && t.unchanged(users) || !hasWord(objection, d.Kind) || !hasWord(objection, d.Field) {
		t.Errorf("the plan does not show the drift: %s", o)
	}
}

func (t *trial) unchanged(was inventory) bool {
	now := t.inventory()
	for key, resource := range was {
		if now[key] != resource {
			return false
		}
	}
	return true
}

func (p plan) changes(kind, field string) bool {
	for _, change := range p.Changes {
		for _, changed := range change.Fields {
			if change.Kind == kind && changed.Name == field {
				return true
			}
		}
	}
	return false
}
