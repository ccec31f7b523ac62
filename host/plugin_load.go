package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/builtin"
)

// loaded is a plugin that is compiled, and where it came from.
type loaded struct {
	*sandbox.Module
	ref registry.Reference
	pin registry.Pin
	// wasm gives the module as it was built. A built-in one is unpacked only for this, and a controller keeps no other.
	wasm func() ([]byte, error)
}

// hasSum says whether the module has that SHA-256, in hex.
func (l *loaded) hasSum(sum string) bool {
	if l.pin.Module != "" && l.pin.Module.Algorithm() == digest.SHA256 {
		return l.pin.Module.Encoded() == sum
	}
	wasm, err := l.wasm()
	return err == nil && digest.FromBytes(wasm).Encoded() == sum
}

// source is [state.State.Source].
func (l *loaded) source() string {
	if l.ref.Kind == registry.BuiltIn {
		return ""
	}
	return l.ref.String()
}

// entry is what the lock is to hold, but for the grant.
func (l *loaded) entry() registry.Entry {
	return registry.Entry{Source: l.ref.String(), Name: l.Manifest().Name, Version: l.Manifest().Version, Pin: l.pin}
}

// close only frees memory.
func (l *loaded) close() { _ = l.Close(context.Background()) }

func (f *finder) sandboxOptions() sandbox.Options {
	return sandbox.Options{CacheDir: cachePath("compiled"), MaxInstances: f.instances}
}

// loadBuiltIn takes a module that is not nil for the built-in one.
func (f *finder) loadBuiltIn(ctx context.Context, name string, wasm []byte) (*loaded, error) {
	ref, err := registry.Parse(name)
	var stamp []byte
	l := &loaded{ref: ref, wasm: func() ([]byte, error) { return wasm, nil }}
	if names := builtin.Names(); err == nil && wasm == nil {
		if name = ref.String(); !slices.Contains(names, name) {
			mend := "use a .wasm file, an oci:// reference or one of the built-in plugins: " + strings.Join(names, ", ")
			if near := spec.Suggest(name, names); near != "" {
				mend = fmt.Sprintf("did you mean `%s`?", near)
			}
			return nil, fmt.Errorf("there is no plugin %q; %s", name, mend)
		}
		l.wasm = func() ([]byte, error) { return builtin.Plugin(name) }
		stamp, err = builtin.Stamp(name)
	}
	switch {
	case err != nil:
	case ref.Kind == registry.BuiltIn:
		l.Module, err = sandbox.CompileOurs(ctx, ref.String(), stamp, l.wasm, f.sandboxOptions())
	default:
		l.Module, err = sandbox.Compile(ctx, ref.String(), wasm, f.sandboxOptions())
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// finder gets the plugin that a cluster file names, or would name.
type finder struct {
	// Cluster has only what [spec.LoadProvider] reads.
	*Cluster
	ref     registry.Reference
	offline bool
	// instances is [sandbox.Options.MaxInstances].
	instances int
	// cloud is what [spec.LoadProvider] gives, and locked is the file's entry in the lock, if it has one.
	cloud  map[string]string
	locked registry.Entry
}

// findInFile returns a finder even with an error, as does [findByName].
func findInFile(path string, options Options) (f *finder, err error) {
	f = &finder{Cluster: newCluster(options), offline: options.Offline}
	if f.spec, f.cloud, err = spec.LoadProvider(path); err != nil {
		return f, err
	}
	if f.ref, err = registry.Parse(f.spec.Provider); err == nil && f.ref.Kind != registry.BuiltIn {
		f.locked, err = registry.Locked(path)
	}
	return f, err
}

// findByName takes a path as relative to a folder.
func findByName(dir, provider string, options Options) (f *finder, err error) {
	f = &finder{Cluster: newCluster(options), offline: options.Offline}
	f.spec = &spec.Cluster{}
	if f.ref, err = registry.Parse(provider); err == nil && f.ref.Kind == registry.File {
		f.spec.Origin.Path, err = spec.ProviderPath(dir, provider)
	}
	return f, err
}

// pin is zero unless the lock is about the provider that is named now.
func (f *finder) pin() registry.Pin {
	if f.locked.Source != f.ref.String() {
		return registry.Pin{}
	}
	return f.locked.Pin
}

const mendInstall = "run `slipway plugin install`"

// loadLocked returns the plugin that the lock allows a cluster file, which names none that is built in.
func loadLocked(ctx context.Context, path string, options Options, needsGrant bool) (*loaded, error) {
	f, err := findInFile(path, options)
	if err != nil {
		return nil, err
	}
	current := f.locked.Source == f.ref.String()
	switch {
	case !needsGrant && !f.ref.Remote():
	case !current && f.locked.Source != "":
		return nil, fmt.Errorf("%s is for %s; %s to review this one", registry.LockName, f.locked.Source, mendInstall)
	case !current, needsGrant && f.locked.Granted == nil:
		return nil, fmt.Errorf("this plugin is not built in, and has not been granted its permissions; %s to see and grant them", mendInstall)
	case f.locked.Signer != f.spec.Origin.Key.Fingerprint():
		return nil, fmt.Errorf("provider_key is not what it was when the plugin was installed; %s", mendInstall)
	}
	if f.spec.Assets.Bundle != "" {
		f.offline = true
	}
	module, err := f.load(ctx, f.pin())
	if err != nil || !needsGrant {
		return module, err
	}
	if err := f.checkGrant(module); err != nil {
		module.close()
		return nil, err
	}
	return module, nil
}

func (f *finder) checkGrant(module *loaded) error {
	manifest := module.Manifest()
	if manifest.Name != f.locked.Name {
		return fmt.Errorf("the permissions were granted to the plugin %q, and this one is %q; %s to review it", f.locked.Name, manifest.Name, mendInstall)
	}
	var more []string
	for _, permission := range registry.Wanted(manifest).Permissions(f.locked.Granted, f.cloud) {
		if permission.New {
			more = append(more, permission.Place+": "+permission.Text)
		}
	}
	const shown = 3
	if len(more) == 0 {
		return nil
	} else if len(more) > shown {
		more = append(more[:shown], fmt.Sprintf("And %d more", len(more)-shown))
	}
	return fmt.Errorf("%s %s wants permissions that were not granted (%s); %s to review them", manifest.Name, manifest.Version, strings.Join(more, ". "), mendInstall)
}

// checkAddresses refuses a [cloud] table, which may come from the state, that leads requests where no grant showed.
// An earlier version of the plugin may have had a default pinned for a key that did not lead anywhere then.
func (c *Cluster) checkAddresses(cloud abi.Values) error {
	if c.module.ref.Kind == registry.BuiltIn {
		return nil
	}
	for _, key := range registry.AddressKeys(c.module.Manifest()) {
		if value := cloud[key.Name]; value != nil && !state.SameValue(value, c.spec.Cloud[key.Name]) && !state.SameValue(value, key.Default) {
			return spec.Problems{c.spec.Problem("cloud."+key.Name,
				fmt.Sprintf("the state has %s, which says where requests go, and is neither in this file nor the default that was granted", value),
				"if that is right, set it so in this file")}
		}
	}
	return nil
}

// load compiles the plugin, whatever has been granted. A download is held to the pin, unless that is zero.
func (f *finder) load(ctx context.Context, pin registry.Pin) (*loaded, error) {
	var wasm []byte
	var err error
	switch f.ref.Kind {
	case registry.BuiltIn:
		return f.loadBuiltIn(ctx, f.ref.String(), nil)
	case registry.File:
		if wasm, err = registry.ReadFile(f.spec.Origin.Path); err != nil {
			err = fmt.Errorf("%w; build the plugin, or correct the path", err)
		}
	default:
		if wasm = f.atHand(pin); wasm == nil {
			wasm, pin, err = f.download(ctx, pin)
		}
	}
	if err != nil {
		return nil, err
	}
	module, err := sandbox.Compile(ctx, f.ref.String(), wasm, f.sandboxOptions())
	if err != nil {
		return nil, err
	}
	return &loaded{module, f.ref, pin, func() ([]byte, error) { return wasm, nil }}, nil
}

func pluginCache() registry.Cache { return registry.Cache(cachePath("plugins")) }

// atHand returns a pinned module from the cache or the bundle, unless its signature is yet to be checked.
func (f *finder) atHand(pin registry.Pin) []byte {
	if pin.Module == "" || pin.Signer != f.spec.Origin.Key.Fingerprint() {
		return nil
	}
	if wasm := pluginCache().Get(pin.Module); wasm != nil && pluginCache().Verified(pin) {
		return wasm
	}
	if path, ok := assets.Find(f.spec.Assets.Bundle, assets.Asset{SHA256: pin.Module.Encoded()}); ok {
		if wasm, err := registry.ReadFile(path); err == nil && pin.Module.Algorithm().FromBytes(wasm) == pin.Module {
			return wasm
		}
	}
	return nil
}

func (f *finder) download(ctx context.Context, locked registry.Pin) ([]byte, registry.Pin, error) {
	switch bundle := f.spec.Assets.Bundle; {
	case f.offline && bundle != "":
		return nil, locked, fmt.Errorf("neither the cache nor the bundle %s has a sound copy of the plugin that %s names; "+
			"on a machine that has the network, %s and then `slipway bundle`", bundle, registry.LockName, mendInstall)
	case f.offline:
		return nil, locked, errors.New("the plugin is not in the cache; " + mendInstall + " to download it")
	}
	task, began := printable("download "+f.ref.Origin()), time.Now()
	f.emit(Event{Task: task, Kind: EventStarted})
	told := time.Time{}
	fetcher := registry.Fetcher{Client: f.registries(), Cache: pluginCache(), Progress: func(done, total int64) {
		if done != total && time.Since(told) < time.Second {
			return
		}
		message := fmt.Sprintf("%.1f MB", float64(done)/1e6)
		if told = time.Now(); total >= 0 {
			message += fmt.Sprintf(" of %.1f", float64(total)/1e6)
		}
		f.emit(Event{Task: task, Kind: EventWorking, Message: message})
	}}
	wasm, pin, err := fetcher.Fetch(ctx, f.ref, f.spec.Origin.Key, locked)
	if err != nil {
		f.emit(Event{Task: task, Kind: EventFailed, Message: "nothing was kept", Elapsed: time.Since(began)})
		return nil, pin, f.safe(err)
	}
	f.emit(Event{Task: task, Kind: EventDone, Elapsed: time.Since(began)})
	if err := fetcher.Cache.Put(wasm, pin); err != nil {
		f.notice("The plugin will be downloaded each time, since it cannot be cached: %v. Set XDG_CACHE_HOME to a folder that you can write to.", err)
	}
	return wasm, pin, nil
}
