package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// slowAfter is when a pass is taken to be waiting, for a cloud, a machine or a plugin that hangs.
const slowAfter = 10 * time.Second

// A pass's errand is its rank among those of its namespace.
type errand int

const (
	change errand = iota
	resync
	retry
)

// gate bounds the passes that run at once. With n workers these are:
//
//   - n that are not yet slow, so that slow ones keep no other waiting for long;
//   - 4n in all, which bounds memory;
//   - 2n of one namespace, so that one tenant cannot take all;
//   - n that follow a failure, so that those that hang again and again cannot either.
//
// The namespace that has the fewest running goes first.
type gate struct {
	workers   int
	slowAfter time.Duration

	mu                    sync.Mutex
	waiting               []*ticket
	total, brisk, retries int
	running               map[string]int
}

type ticket struct {
	namespace string
	errand    errand
	admitted  chan struct{}
	slow      bool
}

func newGate(workers int, slowAfter time.Duration) *gate {
	return &gate{workers: workers, slowAfter: slowAfter, running: map[string]int{}}
}

// enter waits for a turn, which the caller ends by calling leave.
func (g *gate) enter(ctx context.Context, namespace string, errand errand) (leave func(), err error) {
	t := &ticket{namespace: namespace, errand: errand, admitted: make(chan struct{})}
	g.update(func() { g.waiting = append(g.waiting, t) })
	select {
	case <-t.admitted:
	case <-ctx.Done():
		g.update(func() { g.remove(t) })
		return nil, context.Cause(ctx)
	}
	timer := time.AfterFunc(g.slowAfter, func() { g.update(func() { g.slowDown(t) }) })
	return func() {
		timer.Stop()
		g.update(func() { g.remove(t) })
	}, nil
}

func (g *gate) slowDown(t *ticket) {
	if !t.slow {
		t.slow = true
		g.brisk--
	}
}

func (g *gate) remove(t *ticket) {
	if i := slices.Index(g.waiting, t); i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
		return
	}
	g.slowDown(t)
	g.count(t, -1)
}

func (g *gate) count(t *ticket, n int) {
	if g.total += n; t.errand == retry {
		g.retries += n
	}
	if g.running[t.namespace] += n; g.running[t.namespace] == 0 {
		delete(g.running, t.namespace)
	}
}

// update makes a change, and admits whom that has made room for.
func (g *gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for change(); g.brisk < g.workers && g.total < 4*g.workers; g.brisk++ {
		var next *ticket
		for _, t := range g.waiting {
			fits := g.running[t.namespace] < 2*g.workers && (t.errand != retry || g.retries < g.workers)
			if fits && (next == nil || g.compare(t, next) < 0) {
				next = t
			}
		}
		if next == nil {
			return
		}
		g.remove(next)
		g.count(next, 1)
		close(next.admitted)
	}
}

// compare leaves retries level with resyncs, or a busy namespace would starve them.
func (g *gate) compare(a, b *ticket) int {
	return cmp.Or(cmp.Compare(g.running[a.namespace], g.running[b.namespace]), cmp.Compare(min(a.errand, resync), min(b.errand, resync)))
}

func (g *gate) load() (running, waiting int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.total, len(g.waiting)
}
