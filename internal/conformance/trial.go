package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// trial is one case, with a cloud and a folder of its own.
type trial struct {
	Reporter
	*session
	// ctx is the session's, until the trial tidies up.
	ctx   context.Context
	cloud Cloud
	// relay is the cloud too, if that is an author's account.
	relay *relay
	proxy *proxy
	url   string
	lag   time.Duration
	dir   string
}

// crowded is the cloud of every scenario that does not count requests or machines:
// one item to a page, among resources that belong to no cluster.
var crowded = Options{PageSize: 1}

// try runs a trial once a slot is free. Whatever else it checks, a trial fails
// if the cloud's API description was broken or another host was called.
func (s *session) try(r Reporter, options Options, run func(*trial)) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	t := &trial{Reporter: r, session: s, ctx: s.ctx, proxy: &proxy{}, lag: options.Lag}
	if s.account != nil {
		t.inAccount(run)
		return
	}
	url, stop, err := t.proxy.listen()
	t.check(err)
	defer stop()
	t.url, options.URL = url, url

	t.dir, err = os.MkdirTemp(s.Dir, "trial-")
	t.check(err)
	defer func() { _ = os.RemoveAll(t.dir) }() // what stays goes with Suite.Dir
	t.cloud, err = s.Provider.New(options)
	t.check(err)
	t.proxy.locked(func() { t.proxy.cloud = t.cloud })

	defer func() {
		if violations := t.cloud.Violations(); len(violations) > 0 {
			t.Errorf("the API description was broken:%s", list(violations))
		}
		t.proxy.locked(func() {
			if len(t.proxy.strays) > 0 {
				t.Errorf("hosts other than the cloud were called:%s", list(t.proxy.strays))
			}
		})
	}()
	if options.PageSize > 0 {
		t.plantNew(Unrelated, Cluster{Name: "prod"})
	}
	run(t)
}

func (t *trial) check(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// plant returns the resources that a planting added.
func (t *trial) plant(what Planting, c Cluster) inventory {
	before := t.inventory()
	if err := t.cloud.Plant(what, c); errors.Is(err, ErrNoSuchThing) {
		t.Fatalf("planting %s: %v; declare the scenario inapplicable, with the reason", what, err)
	} else if err != nil {
		t.Fatalf("planting %s: %v", what, err)
	}
	return t.inventory().without(before)
}

// plantNew is plant for what must add a resource.
func (t *trial) plantNew(what Planting, c Cluster) inventory {
	added := t.plant(what, c)
	if len(added) == 0 {
		t.Fatalf("planting %s added nothing to the inventory", what)
	}
	return added
}

// inventory maps "kind/ID" to a resource.
type inventory map[string]Resource

func (t *trial) inventory() inventory {
	all := inventory{}
	for _, resource := range t.cloud.Inventory() {
		key := resource.Kind + "/" + resource.ID
		if _, twice := all[key]; twice {
			t.Fatalf("the inventory has %s twice", key)
		}
		all[key] = resource
	}
	return all
}

func (inv inventory) without(others inventory) inventory {
	rest := maps.Clone(inv)
	maps.DeleteFunc(rest, func(key string, _ Resource) bool { _, ok := others[key]; return ok })
	return rest
}

// having returns the resources with text in their content.
func (inv inventory) having(text string) inventory {
	rest := maps.Clone(inv)
	maps.DeleteFunc(rest, func(_ string, r Resource) bool { return !strings.Contains(r.Content, text) })
	return rest
}

// census counts the resources of each kind.
func (inv inventory) census() map[string]int {
	counts := map[string]int{}
	for _, resource := range inv {
		counts[resource.Kind]++
	}
	return counts
}

func (inv inventory) String() string {
	var lines []string
	for key, r := range inv {
		lines = append(lines, fmt.Sprintf("%s (name %q, owner %q)", key, r.Name, r.Owner))
	}
	slices.Sort(lines)
	return list(lines)
}

// requireExist requires that none of some resources has been deleted.
func (t *trial) requireExist(when string, want inventory) {
	if gone := want.without(t.inventory()); len(gone) > 0 {
		t.Fatalf("%s, these are gone:%s", when, gone)
	}
}

// requireUnchanged requires that some resources are as they were.
func (t *trial) requireUnchanged(when string, want inventory) {
	t.requireExist(when, want)
	for key, now := range t.inventory() {
		if was, ok := want[key]; ok && was != now {
			t.Fatalf("%s, %s has changed\nwas %+v\nis  %+v", when, key, was, now)
		}
	}
}

// requireOnly requires that the cloud holds exactly what it once did.
func (t *trial) requireOnly(when string, want inventory) {
	if extra := t.inventory().without(want); len(extra) > 0 {
		t.Fatalf("%s, these are left:%s", when, extra)
	}
	t.requireUnchanged(when, want)
}

// list indents lines below a message, and cuts a long list short.
func list(lines []string) string {
	const most = 60
	if len(lines) > most {
		lines = append(slices.Clone(lines[:most]), fmt.Sprintf("and %d more", len(lines)-most))
	}
	return "\n    " + strings.Join(lines, "\n    ")
}
