package host

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/internal/builtin"
)

// BuiltInPlugins returns the manifests of the built-in plugins. It compiles none of them.
func BuiltInPlugins(ctx context.Context) ([]abi.Manifest, error) {
	names := builtin.Names()
	manifests := make([]abi.Manifest, len(names))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, name := range names {
		group.Go(func() (err error) {
			manifests[i], err = manifestOf(ctx, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return manifests, nil
}

// manifestOf may answer from the cache, so nothing is to be permitted on its word.
func manifestOf(ctx context.Context, name string) (abi.Manifest, error) {
	wasm, err := builtin.Plugin(name)
	if err != nil {
		return abi.Manifest{}, err
	}
	type note struct {
		Module   digest.Digest
		Manifest abi.Manifest
	}
	var kept note
	path, fresh := cachePath(filepath.Join("manifests", name+".json")), note{Module: digest.FromBytes(wasm)}
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &kept) == nil && kept.Module == fresh.Module {
		return kept.Manifest, nil
	}
	if fresh.Manifest, err = sandbox.Describe(ctx, name, wasm); err != nil {
		return abi.Manifest{}, err
	}
	if text, err := json.Marshal(fresh); err == nil && path != "" && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = atomicfile.Write(path, text, 0o600) // it only saves time
	}
	return fresh.Manifest, nil
}
