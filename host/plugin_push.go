package host

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/registry"
)

// PushPlugin publishes a module, if it is a sound plugin, as "oci://host/repository:tag".
// The result's Source names it by its digest.
func PushPlugin(ctx context.Context, path, target string) (_ *PluginInfo, err error) {
	defer func() { err = newCluster(Options{}).safe(err) }()
	to, err := registry.ParseTarget(target)
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f, err := findByName(".", path, Options{})
	if err != nil {
		return nil, err
	}
	module, err := f.load(ctx, registry.Pin{})
	if err != nil {
		return nil, err
	}
	defer module.close()
	wasm, err := module.wasm()
	if err != nil {
		return nil, err
	}
	if module.pin.Digest, err = registry.Push(ctx, new(oci.Client), to, wasm, module.Manifest()); err != nil {
		return nil, fmt.Errorf("push to %s: %w", target, err)
	}
	info, err := f.describe(module, nil)
	if err != nil {
		return nil, err
	}
	info.Source = to.At(module.pin.Digest)
	return info, nil
}
