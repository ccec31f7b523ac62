package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

// Plugin is a [Module] bound to one set of capabilities. It is safe for
// concurrent use, and a call that fails does not harm the next.
type Plugin struct {
	module *Module
	caps   *capability.Set
	// These hold one value for each call in flight. Writes have their own, so that
	// those that wait for a slow budget keep no poll waiting.
	turns, writeTurns chan struct{}

	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup

	mu   sync.Mutex
	idle []*instance
}

// Validate calls [abi.ExportValidate]. The problems' texts are safe to print.
func (p *Plugin) Validate(ctx context.Context, req abi.ValidateRequest) (abi.ValidateResponse, error) {
	return call(ctx, p, abi.ExportValidate, req, func(resp *abi.ValidateResponse) error {
		for i, problem := range resp.Problems {
			resp.Problems[i] = abi.Problem{
				Key:     capability.Printable(problem.Key),
				Message: capability.Printable(problem.Message),
				Mend:    capability.Printable(problem.Mend),
			}
		}
		return nil
	})
}

// Model calls [abi.ExportModel].
func (p *Plugin) Model(ctx context.Context, req abi.ModelRequest) (abi.ModelResponse, error) {
	return call[abi.ModelResponse](ctx, p, abi.ExportModel, req, nil)
}

// Observe calls [abi.ExportObserve].
func (p *Plugin) Observe(ctx context.Context, req abi.ObserveRequest) (abi.ObserveResponse, error) {
	return call[abi.ObserveResponse](ctx, p, abi.ExportObserve, req, nil)
}

// Create calls [abi.ExportCreate].
func (p *Plugin) Create(ctx context.Context, req abi.WriteRequest) (abi.WriteResponse, error) {
	return call[abi.WriteResponse](ctx, p, abi.ExportCreate, req, nil)
}

// Update calls [abi.ExportUpdate].
func (p *Plugin) Update(ctx context.Context, req abi.WriteRequest) (abi.WriteResponse, error) {
	return call[abi.WriteResponse](ctx, p, abi.ExportUpdate, req, nil)
}

// Delete calls [abi.ExportDelete].
func (p *Plugin) Delete(ctx context.Context, req abi.WriteRequest) (abi.WriteResponse, error) {
	return call[abi.WriteResponse](ctx, p, abi.ExportDelete, req, nil)
}

// Poll calls [abi.ExportPoll]. The answer has one result for each operation, in
// a known state, and each failed one has an error that is safe to print.
func (p *Plugin) Poll(ctx context.Context, req abi.PollRequest) (abi.PollResponse, error) {
	return call(ctx, p, abi.ExportPoll, req, func(resp *abi.PollResponse) error {
		if len(resp.Results) != len(req.Operations) {
			return fault("it gave %d results for %d operations", len(resp.Results), len(req.Operations))
		}
		for i, result := range resp.Results {
			if !slices.Contains([]abi.PollState{abi.PollPending, abi.PollFailed, abi.PollDone, abi.PollResume}, result.State) {
				return fault("it gave the unknown state %q", result.State)
			}
			if (result.State == abi.PollFailed) != (result.Error != nil) {
				return fault("a result must have an error if, and only if, its state is %q", abi.PollFailed)
			}
			if result.Error != nil {
				resp.Results[i].Error = tame(*result.Error, 0)
			}
		}
		return nil
	})
}

// Bootstrap calls [abi.ExportBootstrap]. The answer's addresses are safe to print.
func (p *Plugin) Bootstrap(ctx context.Context, req abi.BootstrapRequest) (abi.BootstrapResponse, error) {
	return call(ctx, p, abi.ExportBootstrap, req, func(resp *abi.BootstrapResponse) error {
		return checkAddresses(resp.SSH.Address, resp.SSH.User, resp.NodeIP)
	})
}

// Endpoint calls [abi.ExportEndpoint]. The answer is safe to print.
func (p *Plugin) Endpoint(ctx context.Context, req abi.EndpointRequest) (abi.EndpointResponse, error) {
	return call(ctx, p, abi.ExportEndpoint, req, func(resp *abi.EndpointResponse) error {
		return checkAddresses(append([]string{resp.External, resp.Internal}, resp.Names...)...)
	})
}

func checkAddresses(texts ...string) error {
	for _, text := range texts {
		if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return fault("it gave %+.100q as a login or an address, which may have only ASCII's visible characters", text)
		}
	}
	return nil
}

// CCM calls [abi.ExportCCM].
func (p *Plugin) CCM(ctx context.Context, req abi.CCMRequest) (abi.CCMResponse, error) {
	return call[abi.CCMResponse](ctx, p, abi.ExportCCM, req, nil)
}

// Close aborts the calls in flight, waits for them, and frees the instances.
func (p *Plugin) Close(ctx context.Context) error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.calls.Wait()

	p.mu.Lock()
	var errs []error
	for _, in := range p.idle {
		errs = append(errs, in.stop(ctx))
	}
	p.idle = nil
	p.mu.Unlock()

	p.module.mu.Lock()
	defer p.module.mu.Unlock()
	delete(p.module.plugins, p)
	return errors.Join(errs...)
}

// call runs one export. If check is set, it vets the result.
func call[Out any](ctx context.Context, p *Plugin, export string, req any, check func(*Out) error) (Out, error) {
	var out, none Out
	caps := p.caps.Begin(export)
	fail := func(err error) (Out, error) {
		if classed, ok := errors.AsType[*abi.Error](err); ok {
			redactError(caps, classed)
		}
		return none, caps.Fail(p.module.failure(export, err))
	}
	caps.Sensitive = slices.ContainsFunc(p.module.manifest.Kinds, hasSensitiveField)
	p.guard(caps, req)
	for name, exports := range exportsOf {
		if slices.Contains(exports, export) && !slices.Contains(p.module.manifest.Interfaces, name) {
			return fail(fatal(fmt.Sprintf("it does not implement the %s interface", name), "use another provider"))
		}
	}
	input, err := json.Marshal(req)
	if err != nil {
		return fail(fatal("encoding the request: "+err.Error(), ""))
	}
	err = p.withInstance(ctx, caps.Writes(), func(ctx context.Context, in *instance) error {
		if err := in.call(ctx, caps, export, input, &out); err != nil || check == nil {
			return err
		}
		if err := check(&out); err != nil {
			_ = in.stop(ctx) // err says more
			return err
		}
		return nil
	})
	if err != nil {
		return fail(err)
	}
	p.guard(caps, out)
	return out, nil
}

// withInstance waits for a turn, and lends use an instance for itself alone.
func (p *Plugin) withInstance(ctx context.Context, writes bool, use func(context.Context, *instance) error) error {
	closed := fatal("the plugin has been closed", "")
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return closed
	}
	p.calls.Add(1)
	p.mu.Unlock()
	defer p.calls.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(closed) })()
	turns := p.turns
	if writes {
		turns = p.writeTurns
	}
	if !takeTurn(ctx, turns) {
		return cmp.Or(interruption(ctx), context.Canceled)
	}
	defer func() { <-turns }()
	if ctx.Err() != nil {
		return interruption(ctx)
	}

	in := &instance{module: p.module}
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		in, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	err := use(ctx, in)
	if in.guest != nil {
		p.mu.Lock()
		p.idle = append(p.idle, in)
		p.mu.Unlock()
	}
	return err
}

// takeTurn takes a turn that is free even after [capability.Stop] is closed, which
// ends only waiting.
func takeTurn(ctx context.Context, turns chan<- struct{}) bool {
	select {
	case turns <- struct{}{}:
		return true
	default:
	}
	select {
	case turns <- struct{}{}:
		return true
	case <-capability.Stop(ctx):
	case <-ctx.Done():
	}
	return false
}
