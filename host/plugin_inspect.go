package host

import (
	"cmp"
	"context"

	"github.com/opencontainers/go-digest"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/registry"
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
func (f *finder) describe(module *loaded, earlier *registry.Grant) (*PluginInfo, error) {
	wasm, err := module.wasm()
	if err != nil {
		return nil, err
	}
	info := &PluginInfo{
		Source: f.ref.String(), BuiltIn: f.ref.Kind == registry.BuiltIn, Signer: module.pin.Signer, Manifest: module.Manifest(),
		Digest: cmp.Or(module.pin.Digest, digest.FromBytes(wasm)).String(),
	}
	for _, p := range registry.Wanted(info.Manifest).Permissions(earlier, f.cloud) {
		info.Permissions = append(info.Permissions, Permission{printableLine(p.Place), printableLine(p.Text), p.New && earlier != nil})
	}
	return info, nil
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
	return f.describe(module, f.granted(module))
}
