package capability

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway/slipway/abi"
)

// longWait is a wait for a budget that the user should hear of.
const longWait = 5 * time.Second

// clock ends a call's context once the call has had its time.
type clock struct {
	timer *time.Timer
	end   time.Time
}

// Limit returns a context that ends, with the cause [context.DeadlineExceeded],
// once the call has run for so long. Waits for a budget, for credentials or for
// another call's read do not count.
func (c *Call) Limit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	c.clock = clock{time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) }), time.Now().Add(limit)}
	return ctx, func() {
		c.clock.timer.Stop()
		cancel(nil)
	}
}

func (c *clock) pause() (resume func()) {
	if c.timer == nil || !c.timer.Stop() {
		return func() {}
	}
	left := time.Until(c.end)
	return func() {
		c.end = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

type stopKey struct{}

// Impatient returns a context under which a call that waits, for its turn or for
// a budget, ends with [context.Canceled] once stop is closed. A request in flight
// goes on, and a write that is half done gets a few seconds more.
func Impatient(ctx context.Context, stop <-chan struct{}) context.Context {
	return context.WithValue(ctx, stopKey{}, stop)
}

// Stop is the channel that was given to [Impatient], or nil.
func Stop(ctx context.Context) <-chan struct{} {
	stop, _ := ctx.Value(stopKey{}).(<-chan struct{})
	return stop
}

// await waits, off the clock, until the request's rule and budget let it leave.
// Unless it fails, the caller must settle the budget and end the rule's turn.
func (c *Call) await(ctx context.Context, r *request) (round int, err error) {
	defer c.clock.pause()()
	ctx, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	defer func() {
		cancel()
		<-watched
	}()
	// A request that need not wait should not lose a race with a closed Stop.
	patience := 50 * time.Millisecond
	if c.landed {
		patience = longWait
	}
	go func() {
		defer close(watched)
		var stop <-chan struct{}
		impatient, long := time.After(patience), time.After(longWait)
		for {
			select {
			case <-impatient:
				stop = Stop(ctx)
			case <-long:
				c.tellOfWait(r)
			case <-stop:
				cancel()
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	if r.rule.turn != nil {
		select {
		case r.rule.turn <- struct{}{}:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
	if round, err = r.rule.budget.take(ctx); err != nil {
		r.rule.endTurn()
	}
	return round, err
}

func (r rule) endTurn() {
	if r.turn != nil {
		<-r.turn
	}
}

func (c *Call) tellOfWait(r *request) {
	r.endpoint.told.Do(func() { c.set.tell(abi.LogWarn, slowed(r)) })
}

func slowed(r *request) string {
	message := fmt.Sprintf("requests to the endpoint %q are waiting for the cloud's rate limit", r.endpoint.name)
	if left := r.rule.budget.paused(); left >= time.Second {
		return fmt.Sprintf("%s, for %s more", message, left.Round(time.Second))
	}
	if rate := r.rule.budget.rate; rate != nil {
		return fmt.Sprintf("%s of %g a second", message, rate.PerSecond)
	}
	return message
}
