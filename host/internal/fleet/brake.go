package fleet

import (
	"context"
	"errors"
	"sync"
	"time"
)

// These are how long the work in flight may take to end, before it is cut off.
const (
	// stopGrace is for a pause or a signal.
	stopGrace = 30 * time.Second
	// editGrace is longer, since a join that is cut off costs a machine.
	editGrace = 2 * time.Minute
)

// Why a pass is stopped.
var (
	errSuperseded = errors.New("the Cluster has changed")
	errStopping   = errors.New("the controller is stopping")
	errOverdue    = errors.New("the pass is past its deadline")
)

// brake stops a pass: at once while that only looks, and gently while it changes something.
type brake struct {
	// ctx and stop are for the engine.
	ctx    context.Context
	stop   chan struct{}
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	cause    error
	changing bool
	// generation is that of the Cluster, once the pass has read it.
	generation int64
}

func newBrake(term context.Context) *brake {
	b := &brake{stop: make(chan struct{})}
	b.ctx, b.cancel = context.WithCancelCause(term)
	return b
}

// pull may be called many times, and on nil. The first cause stands, and the shortest grace.
func (b *brake) pull(cause error, grace time.Duration) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil {
		b.cause = cause
		close(b.stop)
	}
	if b.changing && grace > 0 {
		time.AfterFunc(grace, func() { b.cancel(cause) })
	} else {
		b.cancel(cause)
	}
}

// pulled returns why the pass is to stop, or nil.
func (b *brake) pulled() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil && b.ctx.Err() != nil {
		return errStopping
	}
	return b.cause
}

// setChanging marks the start or the end of changes. None may start if it returns an error.
func (b *brake) setChanging(changing bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changing = changing && b.cause == nil; b.cause != nil {
		b.cancel(b.cause)
	}
	return b.cause
}

func (b *brake) see(generation int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.generation = generation
}

// hasSeen reports whether the pass is ahead of the informer.
func (b *brake) hasSeen(generation int64) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.generation >= generation
}
