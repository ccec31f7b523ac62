// Package sdk is what a Slipway plugin written in Go imports.
//
// A plugin is a main package that registers itself while it is initialised:
//
//	func init() {
//		sdk.Register(sdk.Plugin{
//			Manifest: abi.Manifest{Name: "example", Version: "1.0.0"},
//			Model:    model,
//			Kinds:    []sdk.AnyKind{network, server},
//		})
//	}
//
//	func main() {} // never runs
//
// `slipway plugin new` writes one to start from, and `slipway plugin build` builds it.
// It also compiles natively, and runs under go test with
// [github.com/slipway/slipway/host/plugintest] as its host.
//
// A handler never sleeps, retries or keeps state between calls. An error that
// wraps an [abi.Error] has its class, and any other is fatal.
package sdk

import (
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
)

// Plugin is all that a provider consists of.
type Plugin struct {
	// Manifest has its ABI, Interfaces and Kinds filled in from the rest.
	Manifest abi.Manifest
	// Validate may be nil. The host has already checked the config keys' types.
	Validate func(abi.ValidateRequest) []abi.Problem

	// Model and Kinds make up the resource interface.
	Model func(abi.ModelRequest) (abi.ModelResponse, error)
	Kinds []AnyKind

	// Bootstrap and Endpoint make up the bootstrap interface.
	Bootstrap func(abi.BootstrapRequest) (abi.BootstrapResponse, error)
	Endpoint  func(abi.EndpointRequest) (abi.EndpointResponse, error)

	// CCM is nil for a cloud that has no controller manager.
	CCM func(abi.CCMRequest) (abi.CCMResponse, error)
	// Addons may be nil. It is part of the CCM interface.
	Addons func(abi.AddonsRequest) (abi.AddonsResponse, error)
}

var registered *Plugin

// Register makes p answer the module's exports. Call it once, from init.
func Register(p Plugin) {
	if registered != nil {
		panic("sdk.Register was called twice")
	}
	registered = &p
}

// serve answers one call with an encoded [abi.Envelope].
func (p *Plugin) serve(export string, input []byte) []byte {
	result, err := p.dispatch(export, input)
	if err == nil {
		var output []byte
		// Not an abi.Envelope, whose raw result would be scanned a second time.
		output, err = json.Marshal(struct {
			Result any `json:"result"`
		}{result})
		if err == nil {
			return output
		}
	}
	return mustMarshal(abi.Envelope{Error: classed(err)})
}

func (p *Plugin) dispatch(export string, input []byte) (any, error) {
	if p == nil {
		return nil, mistake("sdk.Register was not called from an init function")
	}
	switch export {
	case abi.ExportDescribe:
		return p.describe()
	case abi.ExportValidate:
		return handle(input, p.validate)
	case abi.ExportModel:
		return handle(input, p.Model)
	case abi.ExportObserve:
		return handle(input, p.observe)
	case abi.ExportCreate, abi.ExportUpdate, abi.ExportDelete:
		return handle(input, func(req abi.WriteRequest) (abi.WriteResponse, error) {
			kind, err := p.kind(req.Task.Kind)
			if err != nil {
				return abi.WriteResponse{}, err
			}
			return kind.write(export, req)
		})
	case abi.ExportPoll:
		return handle(input, p.poll)
	case abi.ExportBootstrap:
		return handle(input, p.Bootstrap)
	case abi.ExportEndpoint:
		return handle(input, p.Endpoint)
	case abi.ExportCCM:
		return handle(input, p.CCM)
	case abi.ExportAddons:
		if p.Addons == nil {
			return abi.AddonsResponse{}, nil
		}
		return handle(input, p.Addons)
	}
	return nil, fmt.Errorf("unknown export %q", export)
}

func handle[In, Out any](input []byte, handler func(In) (Out, error)) (any, error) {
	if handler == nil {
		return nil, mistake("no handler is registered")
	}
	var req In
	if err := json.Unmarshal(input, &req); err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	return handler(req)
}

func (p *Plugin) describe() (abi.Manifest, error) {
	m := p.Manifest
	m.ABI, m.Interfaces, m.Kinds = abi.Version, []abi.Interface{}, nil
	if (p.Model == nil) != (len(p.Kinds) == 0) {
		return m, mistake("Model and Kinds must be set together")
	}
	if (p.Bootstrap == nil) != (p.Endpoint == nil) {
		return m, mistake("Bootstrap and Endpoint must be set together")
	}
	if p.Addons != nil && p.CCM == nil {
		return m, mistake("Addons needs CCM, to whose interface it belongs")
	}
	if p.Model != nil {
		m.Interfaces = append(m.Interfaces, abi.InterfaceResource)
	}
	if p.Bootstrap != nil {
		m.Interfaces = append(m.Interfaces, abi.InterfaceBootstrap)
	}
	if p.CCM != nil {
		m.Interfaces = append(m.Interfaces, abi.InterfaceCCM)
	}
	for _, kind := range p.Kinds {
		if err := kind.check(); err != nil {
			return m, err
		}
		m.Kinds = append(m.Kinds, kind.describe())
	}
	return m, nil
}

func (p *Plugin) validate(req abi.ValidateRequest) (abi.ValidateResponse, error) {
	if p.Validate == nil {
		return abi.ValidateResponse{}, nil
	}
	return abi.ValidateResponse{Problems: p.Validate(req)}, nil
}

func (p *Plugin) kind(name string) (AnyKind, error) {
	for _, kind := range p.Kinds {
		if kind.describe().Name == name {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("unknown kind %q", name)
}

func (p *Plugin) observe(req abi.ObserveRequest) (listed, error) {
	kind, err := p.kind(req.Kind)
	if err != nil {
		return listed{}, err
	}
	return kind.observe(req)
}

// poll hands each kind all of its tokens at once, and restores the order.
func (p *Plugin) poll(req abi.PollRequest) (abi.PollResponse, error) {
	tokens := map[string][]string{}
	for _, op := range req.Operations {
		tokens[op.Kind] = append(tokens[op.Kind], op.Token)
	}
	unread := map[string][]abi.PollResult{}
	results := make([]abi.PollResult, len(req.Operations))
	for i, op := range req.Operations {
		if len(unread[op.Kind]) == 0 {
			kind, err := p.kind(op.Kind)
			if err != nil {
				return abi.PollResponse{}, err
			}
			if unread[op.Kind], err = kind.poll(req.Cluster, tokens[op.Kind]); err != nil {
				return abi.PollResponse{}, err
			}
		}
		results[i], unread[op.Kind] = unread[op.Kind][0], unread[op.Kind][1:]
	}
	return abi.PollResponse{Results: results}, nil
}
