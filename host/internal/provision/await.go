package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/graph"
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

// await makes a task that calls try until it succeeds or patience ends. Unlike
// with a retry, failure is what is expected at first, so it asks again soon.
func (r *Run) await(task string, try func(context.Context) error, mend func(context.Context) string) func(context.Context) error {
	var started, noted time.Time
	return func(ctx context.Context) error {
		if started.IsZero() {
			started, noted = time.Now(), time.Now()
		}
		err := try(ctx)
		if _, hopeless := errors.AsType[fatal](err); err == nil || hopeless || ctx.Err() != nil {
			return err
		}
		waited := time.Since(started)
		if waited >= r.Patience {
			return fmt.Errorf("gave up after %s: %w; %s", r.Patience, err, mend(ctx))
		}
		if time.Since(noted) > max(quietFor, waited/2) {
			noted = time.Now()
			r.Note(task, "waiting: "+err.Error())
		}
		return graph.Pending(min(max(waited/30, shortestWait), longestWait))
	}
}
