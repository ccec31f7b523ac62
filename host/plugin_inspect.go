package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/spec"
)

// PluginInfo describes a plugin whose manifest is sound.
type PluginInfo struct {
	// Source is the provider, as a cluster file would name it.
	Source  string `json:"source"`
	BuiltIn bool   `json:"built_in"`
	// Digest is that of the artifact if it comes from a registry, and else that of the module.
	Digest string `json:"digest"`
	// Signer is the SHA-256 of the public key whose signature was verified, if any.
	Signer      string       `json:"signer,omitempty"`
	Manifest    abi.Manifest `json:"manifest"`
	Permissions []Permission `json:"permissions"`
}

// Permission is one thing that a plugin may do, in plain words that are safe to print.
type Permission struct {
	// Place is where it may do that: at an API, in the cluster or on this computer.
	Place string `json:"place"`
	Text  string `json:"text"`
	// New says that it goes beyond what an earlier version was granted.
	New bool `json:"new,omitempty"`
}

// describe marks permissions as new only if there is an earlier grant.
func (f *finder) describe(module *loaded, earlier *registry.Grant) *PluginInfo {
	info := &PluginInfo{
		Source: f.ref.String(), BuiltIn: f.ref.Kind == registry.BuiltIn, Signer: module.pin.Signer, Manifest: module.Manifest(),
		Digest: cmp.Or(module.pin.Digest, digest.FromBytes(module.wasm)).String(),
	}
	for _, p := range registry.Wanted(info.Manifest).Permissions(earlier, f.cloud) {
		info.Permissions = append(info.Permissions, Permission{printableLine(p.Place), printableLine(p.Text), p.New && earlier != nil})
	}
	return info
}

// InspectPlugin describes a provider, which is written as in a cluster file in the working folder.
// It downloads the plugin if need be, and lets it reach nothing.
func InspectPlugin(ctx context.Context, provider string, options Options) (*PluginInfo, error) {
	f, err := findByName(".", provider, options)
	if err != nil {
		return nil, f.safe(err)
	}
	return f.inspect(ctx)
}

// InspectClusterPlugin is [InspectPlugin] for the provider of a cluster file, in the version that its lock has, if any.
func InspectClusterPlugin(ctx context.Context, path string, options Options) (*PluginInfo, error) {
	f, err := findInFile(path, options)
	if err != nil {
		return nil, f.safe(err)
	}
	return f.inspect(ctx)
}

func (f *finder) inspect(ctx context.Context) (*PluginInfo, error) {
	module, err := f.load(ctx, f.pin())
	if err != nil {
		return nil, f.safe(err)
	}
	defer module.close()
	return f.describe(module, f.granted(module)), nil
}

// Init writes a commented cluster file, and never replaces one. A plugin that it had to download
// is recorded in the lock, so that the file can be validated. No plugin is granted anything, not even
// what an earlier file of that name had: the user has yet to see what the example sets.
func Init(ctx context.Context, path, provider, name string, options Options) (_ *PluginInfo, err error) {
	f, err := findByName(filepath.Dir(path), provider, options)
	defer func() { err = f.safe(err) }()
	if err != nil {
		return nil, err
	}
	module, err := f.load(ctx, registry.Pin{})
	if err != nil {
		return nil, err
	}
	defer module.close()
	text, err := spec.Example(name, provider, module.Manifest())
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already, and is left as it is; name another file with -f", path)
	} else if err != nil {
		return nil, fmt.Errorf("%w; name a file in a folder that you can write to", err)
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err == nil && (f.ref.Remote() || f.ref.Kind == registry.File && hasGrant(path)) {
		err = registry.Record(ctx, path, module.entry())
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return f.describe(module, nil), nil
}

// hasGrant is false for a lock that cannot be read, which grants nothing.
func hasGrant(path string) bool {
	entry, _ := registry.Locked(path)
	return entry.Granted != nil
}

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
	if module.pin.Digest, err = registry.Push(ctx, new(oci.Client), to, module.wasm, module.Manifest()); err != nil {
		return nil, fmt.Errorf("push to %s: %w", target, err)
	}
	info := f.describe(module, nil)
	info.Source = to.At(module.pin.Digest)
	return info, nil
}
