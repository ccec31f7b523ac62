// Package host is Slipway's engine: it reads a cluster file, and plans, applies
// and destroys the cluster that the file describes.
//
//	cluster, err := host.Open(ctx, "cluster.toml", host.Options{})
//	if err != nil {
//		return err
//	}
//	defer cluster.Close()
//	_, err = cluster.Apply(ctx, host.ApplyOptions{})
//
// Any call may be killed at any moment, and is finished by calling it again.
package host

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/redact"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/xdg"
)

// Options are optional settings for [Open].
type Options struct {
	// OnEvent is told of progress. It is never called concurrently.
	OnEvent func(Event)
	// Trace gets one line of JSON, in one Write, for each request to the cloud and
	// each message of the plugin, with secrets removed.
	Trace io.Writer
	// Offline makes it an error that the plugin would have to be downloaded.
	Offline bool

	// module stands in for the built-in plugins, in tests.
	module []byte
}

// Cluster is a cluster file that has no problems, with its plugin loaded.
type Cluster struct {
	spec    *spec.Cluster
	module  *loaded
	store   state.Store
	s3      storage.Access
	onEvent func(Event)
	eventMu sync.Mutex
	trace   io.Writer
	// secrets are kept out of events, errors and the trace.
	secrets *redact.Set
	// world has its variables, files and network. tenant is nil unless a controller runs it.
	world  outside.World
	tenant *tenant.Tenant
}

// Open reads and checks a cluster file. It needs no credentials. A plugin that is not built in must
// have been granted its permissions with [InstallPlugin], and is downloaded again if the cache lacks it.
// If the file has problems, the error has them all: see [ProblemsOf].
func Open(ctx context.Context, path string, options Options) (*Cluster, error) {
	return open(ctx, path, options, true)
}

// Validate checks a cluster file as [Open] does, but needs neither the network nor a grant.
func Validate(ctx context.Context, path string) error {
	c, err := open(ctx, path, Options{Offline: true}, false)
	if err == nil {
		c.Close()
	}
	return err
}

func newCluster(options Options) *Cluster {
	return &Cluster{onEvent: options.OnEvent, trace: options.Trace, secrets: new(redact.Set), world: outside.Computer()}
}

func open(ctx context.Context, path string, options Options, needsGrant bool) (*Cluster, error) {
	c := newCluster(options)
	var err error
	c.spec, err = spec.Load(ctx, path, func(ctx context.Context, provider string) (_ spec.Plugin, err error) {
		if options.module != nil || registry.IsName(provider) {
			c.module, err = new(finder).loadBuiltIn(ctx, provider, options.module)
		} else {
			c.module, err = loadLocked(ctx, path, options, needsGrant)
		}
		return validator{c.module}, err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	if c.store, err = c.openStore(c.spec.State); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the plugin.
func (c *Cluster) Close() {
	if c.module != nil && c.tenant == nil { // a tenant's is shared
		_ = c.module.Close(context.Background()) // it only frees memory
	}
}

// Name is the cluster's name.
func (c *Cluster) Name() string { return c.spec.Name }

func cachePath(name string) string { return xdg.Cache(name) }

func (c *Cluster) keyring() state.Keyring {
	if c.tenant != nil {
		return state.Keyring{Text: cmp.Or(c.tenant.Key, c.world.Getenv(state.KeyVariable))}
	}
	return state.UserKeys()
}
