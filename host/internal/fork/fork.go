// Package fork runs functions side by side, and moves a panic of theirs to the goroutine
// that waits for them. A controller can recover it there, and so fail one cluster and not all.
package fork

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Group is an [errgroup.Group] whose Wait panics if one of its functions did. The zero value is ready for use.
type Group struct {
	errgroup.Group
	cancel          context.CancelCauseFunc
	first, panicked atomic.Pointer[error]
}

// WithContext also returns a context that ends with the first failure, or else with Wait.
func WithContext(ctx context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Group{cancel: cancel}, ctx
}

// Go calls f in a new goroutine.
func (g *Group) Go(f func() error) {
	g.Group.Go(func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				g.panicked.CompareAndSwap(nil, new(err))
			}
			if err != nil && g.cancel != nil {
				// The others may fail with the context before this one has returned.
				g.first.CompareAndSwap(nil, new(err))
				g.cancel(err)
			}
		}()
		return f()
	})
}

// Wait returns the first error, once all functions have ended.
func (g *Group) Wait() error {
	err := g.Group.Wait()
	if g.cancel != nil {
		g.cancel(err)
	}
	if cause := g.panicked.Load(); cause != nil {
		panic(*cause)
	}
	if first := g.first.Load(); first != nil {
		return *first
	}
	return err
}

// WaitGroup is a [Group] of functions that do not fail.
type WaitGroup struct{ group Group }

// Go calls f in a new goroutine.
func (w *WaitGroup) Go(f func()) { w.group.Go(func() error { f(); return nil }) }

// Wait returns once all functions have ended.
func (w *WaitGroup) Wait() { _ = w.group.Wait() }
