package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/storage"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/internal/builtin"
)

// tenantInstances is how many reads, and how many writes, one tenant's cluster runs at once. Each needs an instance.
const tenantInstances = 2

func init() { tenant.Opener = openTenant }

// openTenant is [Open] for the controller, which reaches it through package opening.
func openTenant(ctx context.Context, t *tenant.Tenant, options Options) (_ *Cluster, err error) {
	world, err := t.World()
	if err != nil {
		return nil, err
	} else if t.Plugins == nil {
		return nil, errors.New("the tenant has no Plugins")
	}
	c := newCluster(options)
	c.tenant, c.store, c.world = t, t.Store, world
	c.s3 = storage.Access{Variables: world.Setting, Client: &http.Client{Transport: world.Guard(&http.Transport{DisableKeepAlives: true}, nil)}}
	given := spec.Tenant{Name: cmp.Or(t.Name, "spec"), Text: t.TOML, World: c.world, Bundle: t.Bundle}
	if t.Management != nil {
		given.Namespace, given.AgentImage = t.Namespace, t.AgentImage
	}
	c.spec, err = spec.LoadTenant(ctx, given, func(ctx context.Context, provider string) (_ spec.Plugin, err error) {
		c.module, err = c.loadShared(ctx, provider, options)
		return validator{c.module}, err
	})
	if err == nil {
		err = c.checkReach()
	}
	if err != nil {
		return nil, c.safe(err)
	}
	return c, nil
}

// loadShared returns a plugin that the policy allows, compiling it if no cluster has yet.
func (c *Cluster) loadShared(ctx context.Context, provider string, options Options) (*loaded, error) {
	ref, err := registry.Parse(provider)
	if err != nil {
		return nil, err
	}
	policy := c.tenant.Policy
	// The download is the administrator's, so nothing of the tenant's has a say in it, or hears of it.
	f := &finder{Cluster: newCluster(Options{}), ref: ref, offline: options.Offline}
	f.spec, f.instances = &spec.Cluster{Assets: spec.Assets{Bundle: c.tenant.Bundle}}, tenantInstances
	id := ref.String()
	if i := slices.IndexFunc(policy.Granted, func(e registry.Entry) bool { return e.Source == id }); i >= 0 && ref.Remote() {
		f.locked = policy.Granted[i]
		id = f.locked.Module.String()
	}
	if ref.Kind == registry.BuiltIn && !slices.Contains(policy.Plugins, id) || ref.Kind != registry.BuiltIn && (f.locked.Module == "" || f.locked.Granted == nil) {
		allowed := slices.Clone(policy.Plugins)
		for _, entry := range policy.Granted {
			allowed = append(allowed, entry.Source)
		}
		return nil, c.refusePlugin(fmt.Sprintf("this controller does not allow the plugin %.200q", provider),
			"ask its administrator to allow it, or use one of those that are: "+cmp.Or(strings.Join(allowed, ", "), "none"))
	}
	module := &loaded{ref: ref, pin: f.locked.Pin, wasm: func() ([]byte, error) { return builtin.Plugin(id) }}
	module.Module, err = c.tenant.Plugins.Module(ctx, id, func(ctx context.Context) (*sandbox.Module, error) {
		// Any signature was checked when these digests were recorded.
		own, err := f.load(ctx, registry.Pin{Digest: f.locked.Digest, Module: f.locked.Module})
		if err != nil {
			return nil, err
		}
		own.Rest(ctx)
		return own.Module, nil
	})
	if err != nil {
		return nil, err
	}
	if needs := module.Manifest().Requires; len(needs) > 0 {
		return nil, c.refusePlugin(fmt.Sprintf("the plugin %s acts on the machine that it runs on (it requires %s), which a controller never allows", module.Manifest().Name, needs[0]),
			"use another provider, or run this cluster with the CLI")
	}
	if ref.Kind != registry.BuiltIn {
		if err := f.checkGrant(module); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "; "+mendInstall)
			return nil, c.refusePlugin(cause, "ask the controller's administrator to review it")
		}
	}
	return module, nil
}

func (c *Cluster) refusePlugin(message, mend string) error {
	return c.world.Refuse(outside.Refusal{Reason: outside.PluginNotAllowed, Key: "provider", Message: message, Mend: mend})
}
