package genesis

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/redact"
)

// shortestAttempt keeps a last attempt, which has no time to get anywhere, from hiding why the others failed.
const shortestAttempt = 5 * time.Second

// run is one life of the pod.
type run struct {
	node    Node
	order   Order
	log     *log.Logger
	secrets redact.Set

	mu     sync.Mutex
	status Status
}

// Run is the pod's program. It does the job, and then removes its order and its own
// manifest. If ctx ends first, as at a reboot, it leaves both for the next pod.
func (n Node) Run(ctx context.Context) error {
	unlock, err := n.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r := &run{node: n}
	if r.order, err = read[Order](n.path(orderPath)); errors.Is(err, fs.ErrNotExist) {
		return n.clear()
	}
	var damage error
	if r.status, damage = n.status(); !r.status.Ended {
		if err = errors.Join(err, damage); err == nil {
			err = r.work(ctx)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.update(func(s *Status) {
			if s.Ended = true; err != nil {
				s.Error = err.Error()
			}
		})
	}
	return n.clear()
}

func (r *run) work(ctx context.Context) error {
	file, err := r.node.openLog()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	r.log = log.New(file, "", log.LstdFlags|log.LUTC)
	r.secrets.Add(r.order.Secrets...)
	if err := r.unpack(); err != nil {
		return err
	}
	for i, group := range r.order.Job.Groups {
		r.update(func(s *Status) {
			if len(s.Begun) == i {
				s.Begun = append(s.Begun, time.Now())
			}
		})
		r.log.Printf("group %s: begins", group.Name)
		if !r.group(ctx, group, r.status.Begun[i].Add(group.Deadline)) {
			r.log.Printf("group %s: is not in, so no later group begins", group.Name)
			return nil
		}
	}
	r.log.Print("all add-ons are in")
	return nil
}

func (r *run) group(ctx context.Context, group Group, deadline time.Time) (ok bool) {
	var lanes fork.WaitGroup
	var failed atomic.Bool
	for _, lane := range group.Lanes {
		lanes.Go(func() {
			for _, release := range lane {
				if !r.release(ctx, Outcome{Release: release.ID(), Group: group.Name}, release, deadline) {
					failed.Store(true)
					return
				}
			}
		})
	}
	lanes.Wait()
	return !failed.Load()
}

// release makes attempts until one succeeds, or there is no time for another.
func (r *run) release(ctx context.Context, outcome Outcome, release Release, deadline time.Time) (ok bool) {
	began, pause := time.Now(), r.order.Job.Pause
	for {
		h := &helm{run: r, Release: release, deadline: deadline}
		err := h.attempt(ctx, func(verb Verb) {
			if outcome.Verb == "" {
				outcome.Verb = verb
				r.record(outcome)
			}
		})
		if ctx.Err() != nil {
			return false
		}
		if outcome.Done, outcome.Elapsed = err == nil, time.Since(began); err != nil {
			h.logf("%v", err)
			_, stranger := errors.AsType[notOurs](err)
			outcome.Failures, outcome.Log = outcome.Failures+1, h.tail
			outcome.Failed = stranger || Clashes(h.tail) || time.Until(deadline) < pause+min(shortestAttempt, release.Timeout)
		}
		r.record(outcome)
		if outcome.Done || outcome.Failed || sleep(ctx, pause) != nil {
			return outcome.Done
		}
	}
}

// record passes over a release that was as it should be from the start.
func (r *run) record(outcome Outcome) {
	r.update(func(s *Status) {
		switch i := slices.IndexFunc(s.Releases, func(other Outcome) bool { return other.Release == outcome.Release }); {
		case i >= 0:
			if outcome.Verb == "" {
				outcome.Verb = s.Releases[i].Verb
			}
			s.Releases[i] = outcome
		case outcome.Verb != "" || outcome.Failures > 0:
			s.Releases = append(s.Releases, outcome)
		}
	})
}

// update goes on if the disk is full, since the add-ons matter more than the news of them.
func (r *run) update(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
	if err := r.node.write(statusPath, r.status); err != nil {
		log.Print("saving the status: ", err)
	}
}
