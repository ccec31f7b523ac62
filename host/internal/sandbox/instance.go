package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

// instance is one copy of a module's state. It serves one call at a time.
type instance struct {
	module *Module
	// guest is nil before the first call, and after one that left it unfit.
	guest  *extism.Plugin
	memory *allocator
	run    *run
}

// run is what the host learns during one call.
type run struct {
	caps   *capability.Call
	done   <-chan struct{}
	stderr tail
	// halt is why a host function stopped the guest.
	halt error
	// asleep says that the call's time ran out while the guest slept.
	asleep bool
}

type runKey struct{}

// yield unwinds a guest whose call has ended.
func (r *run) yield() {
	select {
	case <-r.done:
		panic(context.Canceled)
	default:
	}
}

// call runs an export and decodes its result. After a trap or a fault the guest
// would still answer, but from corrupt memory, so it is stopped.
func (in *instance) call(parent context.Context, caps *capability.Call, export string, input []byte, result any) error {
	options := in.module.options
	ctx, cancel := caps.Limit(parent, options.Timeout)
	defer cancel()
	in.run = &run{caps: caps, done: ctx.Done()}
	ctx = context.WithValue(ctx, runKey{}, in.run)

	var failure *abi.Error
	output, err := in.execute(ctx, export, input)
	if err != nil {
		err = in.explain(parent, ctx, err)
	} else {
		failure, err = open(output, options.MaxOutputBytes, result)
	}
	// wazero closes a guest whose context has ended, maybe not yet. And memory
	// never shrinks, so a guest that grew large would starve its next call.
	if err != nil || ctx.Err() != nil || in.memory.used > max(options.MaxMemoryBytes/4, 32<<20) {
		_ = in.stop(parent) // the call's own outcome says more
	}
	if failure != nil {
		return tame(*failure, in.run.caps.RetryAfterMS())
	}
	return err
}

func (in *instance) execute(ctx context.Context, export string, input []byte) ([]byte, error) {
	if in.guest == nil {
		if err := in.start(ctx); err != nil {
			return nil, err
		}
	}
	if !in.guest.FunctionExists(export) {
		return nil, fault("the module does not export it")
	}
	status, output, err := in.guest.CallWithContext(ctx, export, input)
	switch {
	case err != nil:
		return nil, err
	case status != 0:
		return nil, fault("it returned status %d instead of an answer", status)
	}
	return output, nil
}

func (in *instance) start(ctx context.Context) (err error) {
	in.memory = &allocator{limit: in.module.options.MaxMemoryBytes}
	in.module.instances.Add(1)
	// wazero's default clocks and randomness are fakes, the same in every guest.
	config := wazero.NewModuleConfig().
		WithSysWalltime().
		WithSysNanotime().
		WithRandSource(rand.Reader).
		WithNanosleep(in.sleep).
		WithOsyield(func() { in.run.yield() }).
		WithArgs("plugin"). // some libraries panic without a program name
		WithStderr(stderr{in})
	in.guest, err = in.module.compiled.Instance(
		experimental.WithMemoryAllocator(ctx, in.memory),
		extism.PluginInstanceConfig{ModuleConfig: sealedOutput{config}})
	if err != nil {
		return fatal("it cannot start: "+err.Error(), "check that the plugin was built for this release of Slipway")
	}
	in.guest.SetLogger(func(extism.LogLevel, string) {})
	return nil
}

func (in *instance) stop(ctx context.Context) (err error) {
	if in.guest != nil {
		err = in.guest.Close(ctx)
		in.guest = nil
	}
	if in.memory != nil {
		err = errors.Join(err, in.memory.release())
		in.memory = nil
		in.module.instances.Add(-1)
	}
	return err
}

func (in *instance) sleep(ns int64) {
	timer := time.NewTimer(time.Duration(ns))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-in.run.done:
		in.run.asleep = true
	}
}

// open reads an envelope. It gives the plugin's own failure, or else fills result.
func open(output []byte, limit int, result any) (*abi.Error, error) {
	switch {
	case len(output) == 0:
		return nil, fault("it ended without an answer")
	case len(output) > limit:
		return nil, fault("its answer is over the limit of %s", size(limit))
	}
	var envelope abi.Envelope
	if err := json.Unmarshal(output, &envelope); err != nil {
		return nil, fault("its answer is not a JSON envelope: %v", err)
	}
	hasResult := len(envelope.Result) > 0 && string(envelope.Result) != "null"
	if hasResult == (envelope.Error != nil) {
		return nil, fault("its answer must hold either a result or an error")
	}
	if hasResult {
		if err := json.Unmarshal(envelope.Result, result); err != nil {
			return nil, fault("its result has the wrong shape: %v", err)
		}
	}
	return envelope.Error, nil
}

type stderr struct{ in *instance }

func (s stderr) Write(p []byte) (int, error) {
	s.in.run.stderr.add(p)
	return len(p), nil
}

// sealedOutput stops Extism from handing a guest the terminal, as it does when
// EXTISM_ENABLE_WASI_OUTPUT is set. Extism's last step is WithName, which gives
// wazero the plain config that it needs.
type sealedOutput struct{ wazero.ModuleConfig }

func (c sealedOutput) WithStdout(io.Writer) wazero.ModuleConfig { return c }
func (c sealedOutput) WithStderr(io.Writer) wazero.ModuleConfig { return c }
func (c sealedOutput) WithStartFunctions(names ...string) wazero.ModuleConfig {
	return sealedOutput{c.ModuleConfig.WithStartFunctions(names...)}
}
