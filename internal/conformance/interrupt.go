package conformance

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// listLag is shorter than the 5 s that a manifest allows for by default.
const listLag = 3 * time.Second

// reference is what an undisturbed apply comes to.
type reference struct {
	census map[string]int
	// writes is how many landed.
	writes int
}

// reference measures a variant once. It takes a slot, so no trial may call it.
func (s *session) reference(r Reporter, variant Variant) reference {
	type measured struct {
		sync.Once
		reference
	}
	entry, _ := s.references.LoadOrStore(variant, &measured{})
	m := entry.(*measured)
	m.Do(func() {
		s.try(r, Options{}, func(t *trial) {
			c := t.cluster("prod", variant)
			before := t.inventory()
			made := c.apply().count(exchange.landed)
			census := t.inventory().without(before).census()
			if made == 0 || len(census) == 0 {
				t.Fatalf("apply made %d writes, for %v; check IsWrite and Inventory", made, census)
			}
			m.reference = reference{census, made}
		})
	})
	if m.writes == 0 {
		r.Fatalf("the variant %s fails with no fault injected, as another scenario shows", variant)
	}
	return m.reference
}

// killApply kills an apply at its Nth write, for every N.
func killApply(s *session, r Reporter) { s.eachWrite(r, crowded, 1, killAndRepeat) }

// killDestroy kills one destroy after another, until no write is left to strike.
func killDestroy(s *session, r Reporter) {
	want := s.reference(r, s.richest())
	s.try(r, crowded, func(t *trial) {
		c := t.cluster("prod", s.richest())
		before := t.inventory()
		c.apply()
		kills, strike := 0, atEveryWrite(kill, want.writes)
		o := c.run(strike, destroying()...)
		for ; o.killed; kills++ {
			o = c.run(strike, destroying()...)
		}
		if kills == 0 || o.status != 0 {
			t.Fatalf("after %d kills, %s", kills, o)
		}
		t.requireOnly(fmt.Sprintf("after destroy was killed %d times", kills), before)
	})
}

// eachWrite runs a trial for the first write and every step-th after it.
func (s *session) eachWrite(r Reporter, options Options, step int, run func(*cluster, int, reference)) {
	want := s.reference(r, s.richest())
	var ns []int
	for n := 1; n <= want.writes; n += step {
		ns = append(ns, n)
	}
	each(r, sample(s.Suite, ns), func(n int) string { return fmt.Sprintf("write-%02d", n) }, func(r Reporter, n int) {
		s.try(r, options, func(t *trial) { run(t.cluster("prod", s.richest()), n, want) })
	})
}

func killAndRepeat(c *cluster, n int, want reference) {
	before := c.t.inventory()
	when := c.killApplyAt(n)
	if o := c.run(faults{}, applying()...); o.status != 0 {
		c.t.Fatalf("%s, %s", when, o)
	}
	c.ID = c.state().Cluster.ID
	c.requireOneOfEach(when, before, want)
	c.readBack(when)
}

// killApplyAt returns words for what happened. How many writes an apply takes may
// vary a little, so it may end before its nth.
func (c *cluster) killApplyAt(n int) (when string) {
	o := c.run(atWrite(n, kill), applying()...)
	landed := slices.DeleteFunc(slices.Clone(o.exchanges), func(e exchange) bool { return !e.landed() })
	if len(landed) < n && o.status == 0 {
		return fmt.Sprintf("after an apply with fewer than %d writes", n)
	} else if len(landed) < n || !o.killed {
		c.t.Fatalf("want a kill at write %d, but %s", n, o)
	}
	return fmt.Sprintf("after apply was killed at %s", landed[n-1])
}

func droppedReplies(s *session, r Reporter) {
	each(r, s.variants(), func(v Variant) string { return string(v) }, func(r Reporter, v Variant) { s.strikeAll(r, crowded, v, dropReply) })
}

func serverErrors(s *session, r Reporter) { s.strikeAll(r, crowded, s.richest(), serverError) }

// strikeAll strikes all the writes of one apply and one destroy. Both must succeed
// by themselves.
func (s *session) strikeAll(r Reporter, options Options, variant Variant, f fault) {
	want := s.reference(r, variant)
	s.try(r, options, func(t *trial) {
		const when = "after no write got its reply"
		c := t.cluster("prod", variant)
		before := t.inventory()
		c.applyWith(atEveryWrite(f, want.writes))
		c.requireOneOfEach(when, before, want)
		c.requireWhole(when)
		c.survive(atEveryWrite(f, want.writes), destroying()...)
		t.requireOnly(when, before)
	})
}

// lag has each command follow the last at once, while lists do not show its writes.
func lag(s *session, r Reporter) {
	options := Options{Lag: listLag}
	want := s.reference(r, s.richest())
	// Every case waits out several lags, so only some of the writes are struck.
	step := max(1, want.writes/8)
	rightAfterApply := func(next func(*cluster, inventory)) func(Reporter) {
		return func(r Reporter) {
			s.try(r, options, func(t *trial) {
				c := t.cluster("prod", s.richest())
				before := t.inventory()
				c.apply()
				c.requireOneOfEach("after apply", before, want)
				next(c, before)
			})
		}
	}
	type part struct {
		name string
		run  func(Reporter)
	}
	each(r, []part{
		{"plan", rightAfterApply(func(c *cluster, _ inventory) { c.requireEmptyPlan("right after apply") })},
		{"apply", rightAfterApply(func(c *cluster, before inventory) {
			c.apply()
			c.requireOneOfEach("after a second apply", before, want)
		})},
		{"destroy", rightAfterApply(func(c *cluster, before inventory) { c.destroy(before) })},
		{"dropped-replies", func(r Reporter) { s.strikeAll(r, options, s.richest(), dropReply) }},
		{"kill", func(r Reporter) { s.eachWrite(r, options, step, killAndRepeat) }},
		{"kill-then-destroy", func(r Reporter) { s.eachWrite(r, options, 2*step, killThenDestroy) }},
	}, func(p part) string { return p.name }, func(r Reporter, p part) { p.run(r) })
}

func killThenDestroy(c *cluster, n int, _ reference) {
	before := c.t.inventory()
	c.killApplyAt(n)
	c.destroy(before)
}
