// Package sandbox runs plugins: Extism modules on wazero, with no files,
// environment or sockets, and with limits on their time and memory.
//
// Every error names the plugin and the export. Unless the caller's context has
// ended, errors.As finds an [*abi.Error] in it, whose class the host knows and
// whose text is safe to print.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

// Options are the cache and the limits. A limit of zero means its default.
type Options struct {
	// CacheDir keeps compiled code. Without it, or if it is unwritable or others
	// can write to it, every load compiles.
	CacheDir string
	// MaxModuleBytes is the size of the .wasm: 64 MiB.
	MaxModuleBytes int
	// MaxMemoryBytes is the memory of one instance, Extism's included: 256 MiB.
	MaxMemoryBytes int
	// MaxOutputBytes is the answer to one call: 32 MiB.
	MaxOutputBytes int
	// Timeout is the time of one call, once it has its turn: 60 s.
	Timeout time.Duration
	// MaxInstances is how many writes of one [Plugin] run at once: 12. As many
	// of its other calls do, up to [maxReaders].
	MaxInstances int

	// interpret does without native code.
	interpret bool
}

// maxReaders keeps a plan small. It observes all kinds at once, and each instance
// costs over 5 MiB and a start.
const maxReaders = 6

func (o Options) withDefaults() Options {
	o.MaxModuleBytes = cmp.Or(o.MaxModuleBytes, 64<<20)
	o.MaxMemoryBytes = cmp.Or(o.MaxMemoryBytes, 256<<20)
	o.MaxOutputBytes = cmp.Or(o.MaxOutputBytes, 32<<20)
	o.Timeout = cmp.Or(o.Timeout, 60*time.Second)
	o.MaxInstances = cmp.Or(o.MaxInstances, 12)
	return o
}

// Module is a compiled plugin whose manifest is sound. It is safe for
// concurrent use.
type Module struct {
	name     string
	options  Options
	manifest abi.Manifest
	// offersAddons says that it has that export, which its interface leaves optional.
	offersAddons bool
	// metered says that its code calls the host often enough by itself.
	metered  bool
	compiled *extism.CompiledPlugin
	cache    wazero.CompilationCache

	instances atomic.Int64

	mu      sync.Mutex
	closed  bool
	plugins map[*Plugin]struct{}
	// spare is the instance that answered describe. It has seen nothing of any
	// cluster, so the first Plugin takes it over and saves a start.
	spare *instance
}

// Compile loads a plugin, calls its describe export and checks the manifest.
// The name is for errors.
func Compile(ctx context.Context, name string, wasm []byte, options Options) (*Module, error) {
	m := newModule(name, options)
	if len(wasm) > m.options.MaxModuleBytes {
		return nil, m.failure("load", fault("the module is over the limit of %s", size(m.options.MaxModuleBytes)))
	}
	wasm, err := confine(wasm)
	if err != nil {
		return nil, m.unfit(ctx, err)
	}
	return m.load(ctx, wasm)
}

func newModule(name string, options Options) *Module {
	return &Module{name: name, options: options.withDefaults(), plugins: map[*Plugin]struct{}{}}
}

// load takes a module that has been rewritten.
func (m *Module) load(ctx context.Context, wasm []byte) (*Module, error) {
	err := withCache(m.options.CacheDir, wasm, func(cache wazero.CompilationCache) error { return m.compile(ctx, wasm, cache) })
	if err != nil {
		return nil, m.unfit(ctx, err)
	}
	if err := m.describe(ctx); err != nil {
		return nil, errors.Join(m.failure(abi.ExportDescribe, err), m.Close(ctx))
	}
	return m, nil
}

func (m *Module) unfit(ctx context.Context, cause error) error {
	return m.failure("load", cmp.Or[error](ctx.Err(), fatal("not a WebAssembly module that can run here: "+cause.Error(), "build or fetch the plugin again")))
}

// Describe returns a plugin's checked manifest. It is quicker than a [Compile] that misses the cache.
func Describe(ctx context.Context, name string, wasm []byte) (abi.Manifest, error) {
	m, err := Compile(ctx, name, wasm, Options{interpret: true})
	if err != nil {
		return abi.Manifest{}, err
	}
	return m.Manifest(), m.Close(ctx)
}

// compile takes over the cache, which owns the engine and so all native code.
func (m *Module) compile(ctx context.Context, wasm []byte, cache wazero.CompilationCache) (err error) {
	// wazero's validator panics on some malformed modules.
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(fmt.Errorf("it is malformed (%v)", cause), cache.Close(ctx))
		}
	}()
	const page = 64 << 10
	config := wazero.NewRuntimeConfig()
	if m.options.interpret {
		config = wazero.NewRuntimeConfigInterpreter()
	}
	config = config.
		WithCompilationCache(cache).
		WithDebugInfoEnabled(false).
		// A guest that loops in native code would block the garbage collector for good.
		WithCloseOnContextDone(!m.metered)
	manifest := extism.Manifest{
		Wasm: []extism.Wasm{extism.WasmData{Data: wasm}},
		// Extism's own HTTP, files and variables are all off at their zero values.
		Memory: &extism.ManifestMemory{MaxPages: uint32(min(max(m.options.MaxMemoryBytes/page, 1), 1<<16))},
	}
	ctx = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	compiled, err := extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{RuntimeConfig: config, EnableWasi: true}, hostFunctions())
	if err != nil {
		return errors.Join(err, cache.Close(ctx))
	}
	m.compiled, m.cache = compiled, cache
	return nil
}

func (m *Module) describe(ctx context.Context) error {
	m.spare = &instance{module: m}
	if err := m.spare.call(ctx, (*capability.Set)(nil).Begin(abi.ExportDescribe), abi.ExportDescribe, []byte("{}"), &m.manifest); err != nil {
		return err
	}
	if m.spare.guest == nil {
		return cmp.Or(ctx.Err(), fault("it used too much of its time or memory"))
	}
	m.offersAddons = slices.Contains(m.manifest.Interfaces, abi.InterfaceCCM) && m.spare.guest.FunctionExists(abi.ExportAddons)
	return checkManifest(m.manifest, m.spare.guest.FunctionExists)
}

// Manifest is the plugin's description of itself. Do not modify what it refers to.
func (m *Module) Manifest() abi.Manifest { return m.manifest }

// Instances is how many copies of the module's memory there are now.
func (m *Module) Instances() int { return int(m.instances.Load()) }

// Rest frees the instance that is kept for the first [Plugin].
func (m *Module) Rest(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spare != nil {
		_ = m.spare.stop(ctx) // it only frees memory
		m.spare = nil
	}
}

// Open returns the plugin bound to one cluster's capabilities, which stay the
// caller's to close. With nil it can use none, which is enough for Validate.
func (m *Module) Open(caps *capability.Set) *Plugin {
	p := &Plugin{module: m, caps: caps, turns: make(chan struct{}, min(m.options.MaxInstances, maxReaders)), writeTurns: make(chan struct{}, m.options.MaxInstances)}
	p.life, p.end = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		p.end()
		return p
	}
	m.plugins[p] = struct{}{}
	if m.spare != nil {
		p.idle, m.spare = []*instance{m.spare}, nil
	}
	return p
}

// Close closes every [Plugin] of the module, and frees its code.
func (m *Module) Close(ctx context.Context) error {
	m.mu.Lock()
	closed, spare, plugins := m.closed, m.spare, maps.Clone(m.plugins)
	m.closed, m.spare = true, nil
	m.mu.Unlock()
	if closed {
		return nil
	}
	var errs []error
	for p := range plugins {
		errs = append(errs, p.Close(ctx))
	}
	if spare != nil {
		errs = append(errs, spare.stop(ctx))
	}
	return errors.Join(append(errs, m.compiled.Close(ctx), m.cache.Close(ctx))...)
}

func (m *Module) failure(export string, err error) error {
	return fmt.Errorf("plugin %s: %s: %w", m.name, export, err)
}
