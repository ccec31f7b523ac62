package tenant

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slipway/slipway/host/internal/sandbox"
)

// loadLimit ends a download that no cluster waits for any longer.
const loadLimit = 10 * time.Minute

var errClosed = errors.New("the controller is stopping")

// Plugins keeps each module's compiled code for all clusters. They share no instance of it, and so no memory,
// no turns and no budget. The zero value is ready for use.
type Plugins struct {
	mu       sync.Mutex
	closed   bool
	loads    map[string]*load
	compiled int
}

type load struct {
	cancel func()
	done   chan struct{}
	module *sandbox.Module
	err    error
}

// Module returns the module of that identity, which the caller must not close. compile is called for the first who
// asks, and goes on for the others if that one gives up. A failure is not kept.
func (p *Plugins) Module(ctx context.Context, id string, compile func(context.Context) (*sandbox.Module, error)) (*sandbox.Module, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, errClosed
	}
	l := p.loads[id]
	if l == nil {
		l = p.start(id, compile)
	}
	p.mu.Unlock()
	select {
	case <-l.done:
		return l.module, l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *Plugins) start(id string, compile func(context.Context) (*sandbox.Module, error)) *load {
	ctx, cancel := context.WithTimeout(context.Background(), loadLimit)
	l := &load{cancel: cancel, done: make(chan struct{})}
	if p.loads == nil {
		p.loads = map[string]*load{}
	}
	p.loads[id] = l
	go func() {
		defer close(l.done)
		defer cancel()
		module, err := compile(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.module, l.err = module, err; err != nil {
			delete(p.loads, id)
		} else {
			p.compiled++
		}
	}()
	return l
}

// Compiled is how many times a module has been compiled.
func (p *Plugins) Compiled() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.compiled
}

// Instances is how many instances of the modules there are now.
func (p *Plugins) Instances() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.loads {
		if l.module != nil {
			n += l.module.Instances()
		}
	}
	return n
}

// Close frees the modules, and ends any call that is running in one.
func (p *Plugins) Close() {
	p.mu.Lock()
	loads := p.loads
	p.closed, p.loads = true, nil
	p.mu.Unlock()
	for _, l := range loads {
		l.cancel()
		if <-l.done; l.module != nil {
			_ = l.module.Close(context.Background()) // it only frees memory
		}
	}
}
