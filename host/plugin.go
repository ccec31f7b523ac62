package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/localcloud"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/state"
)

// validator lets the cluster file be checked by a plugin that can reach nothing.
type validator struct{ *loaded }

func (v validator) Validate(ctx context.Context, request abi.ValidateRequest) (abi.ValidateResponse, error) {
	plugin := v.Open(nil)
	defer func() { _ = plugin.Close(ctx) }()
	return plugin.Validate(ctx, request)
}

// connect gives the plugin its capabilities. source may be nil if no machine is
// to be made, and lock if nothing is to be changed.
func (c *Cluster) connect(cluster abi.Cluster, source *assets.Source, lock *state.Lock) (plugin *sandbox.Plugin, hangUp func(), err error) {
	if err := c.checkAddresses(cluster.Cloud); err != nil {
		return nil, nil, err
	}
	manifest, data := c.module.Manifest(), c.store.PluginData(lock)
	var services map[abi.Feature]http.Handler
	var onRequest func()
	if c.tenant != nil {
		onRequest = c.tenant.OnRequest
	} else {
		services = map[abi.Feature]http.Handler{abi.FeatureLocalCloud: c.localCloud(source)}
	}
	caps, err := capability.New(capability.Config{
		World:       c.world,
		OnRequest:   onRequest,
		Manifest:    manifest,
		Cloud:       c.withSecretFiles(cluster.Cloud),
		Endpoints:   c.spec.Endpoints,
		Dir:         data.Dir,
		Kept:        data.Kept,
		Fence:       lock.Check,
		Services:    services,
		Files:       c.spec.Files,
		SecretFiles: c.spec.SecretFiles,
		Secrets:     c.secrets,
		Trace:       c.trace,
		Log: func(level, message string) {
			if abi.LogLevel(level) != abi.LogDebug {
				c.notice("plugin %s: %s: %s", manifest.Name, level, message)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	plugin = c.module.Open(caps)
	return plugin, func() {
		_ = plugin.Close(context.Background())
		caps.Close()
	}, nil
}

// withSecretFiles returns a [cloud] table that may come from the state, with the
// secret files, logins and CAs that the cluster file names now. Those say who calls, not where.
func (c *Cluster) withSecretFiles(stored abi.Values) abi.Values {
	cloud := abi.Values{}
	maps.Copy(cloud, stored)
	for _, key := range c.module.Manifest().Config {
		if key.Type == abi.TypeSecretFile {
			cloud[key.Name] = c.spec.Cloud[key.Name]
		}
	}
	for _, declared := range c.module.Manifest().Permissions.Credentials {
		for _, key := range []string{declared.CAKey, declared.ProfileKey} {
			if key != "" {
				cloud[key] = c.spec.Cloud[key]
			}
		}
	}
	return cloud
}

func (c *Cluster) localCloud(source *assets.Source) http.Handler {
	options := localcloud.Options{Progress: func(message string) { c.notice("%s", message) }}
	if source == nil {
		return localcloud.New(options)
	}
	options.Shared = cmp.Or(c.spec.Assets.Bundle, cachePath("assets"))
	if source.Bundled() {
		options.Image = func(context.Context) (tarPath, sha256 string, err error) {
			image, ok := source.MachineImage(runtime.GOARCH)
			if !ok {
				return "", "", fmt.Errorf("the bundle has no machine image for %s; use a bundle that has one, or none", runtime.GOARCH)
			}
			return image.Path, image.SHA256, nil
		}
	}
	return localcloud.New(options)
}
