package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/outside"
)

const (
	shortestWait = 100 * time.Millisecond
	longestWait  = 3 * time.Second
	// quietFor is how long a wait may last before the user is told its reason.
	quietFor = 5 * time.Second
)

// fatal marks an error that waiting will not mend.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// await makes a task that calls try until it succeeds or patience ends.
func (r *Run) await(task string, try func(context.Context) error, mend func(context.Context) string) func(context.Context) error {
	attempt := r.attempts(func(text string) { r.Note(task, text) }, try, mend)
	return func(ctx context.Context) error {
		pause, err := attempt(ctx)
		if pause > 0 {
			return graph.Pending(pause)
		}
		return err
	}
}

// Await calls try until it succeeds, returns an error from [Fatal], or patience ends.
func (r *Run) Await(ctx context.Context, note func(string), try func(context.Context) error) error {
	attempt := r.attempts(note, try, func(context.Context) string {
		return "see `slipway status` and `slipway logs MACHINE`, and then run the command again"
	})
	for {
		pause, err := attempt(ctx)
		if pause == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.Stop:
			return graph.ErrStopped
		case <-time.After(pause):
		}
	}
}

// attempts returns a function that tries once, and gives the pause before any next try.
// Unlike with a retry, failure is what is expected at first, so that is short.
func (r *Run) attempts(note func(string), try func(context.Context) error, mend func(context.Context) string) func(context.Context) (time.Duration, error) {
	var started, noted time.Time
	return func(ctx context.Context) (time.Duration, error) {
		if started.IsZero() {
			started, noted = time.Now(), time.Now()
		}
		err := try(ctx)
		if _, hopeless := errors.AsType[fatal](err); err == nil || hopeless || outside.Refused(err) || ctx.Err() != nil {
			return 0, err
		}
		waited := time.Since(started)
		if waited >= r.Patience {
			return 0, fmt.Errorf("gave up after %s: %w; %s", r.Patience, err, mend(ctx))
		}
		if time.Since(noted) > max(quietFor, waited/2) {
			noted = time.Now()
			note("waiting: " + err.Error())
		}
		return min(max(waited/30, shortestWait), longestWait), nil
	}
}
