package assets

import (
	"context"
	"sync"
)

// once runs a piece of work one time per key, however many ask. Its zero value is ready for use.
type once struct {
	mu    sync.Mutex
	calls map[string]*call
}

type call struct {
	done      chan struct{}
	value     string
	err       error
	abandoned bool // its caller's context ended, so err says nothing about the work
}

// do returns the result of work. A failure is shared with those who waited for it, and then forgotten.
func (o *once) do(ctx context.Context, key string, work func() (string, error)) (string, error) {
	for {
		c, first := o.join(key)
		if first {
			c.value, c.err = work()
			if c.err != nil {
				c.abandoned = ctx.Err() != nil
				o.mu.Lock()
				delete(o.calls, key)
				o.mu.Unlock()
			}
			close(c.done)
			return c.value, c.err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		}
	}
}

func (o *once) join(key string) (c *call, first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if c, ok := o.calls[key]; ok {
		return c, false
	}
	if o.calls == nil {
		o.calls = map[string]*call{}
	}
	c = &call{done: make(chan struct{})}
	o.calls[key] = c
	return c, true
}
