package fleet

import (
	"context"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/tenant/opening"
)

// engine is as much of [host.Cluster] as the controller uses.
type engine interface {
	Plan(context.Context, host.PlanOptions) (*host.Plan, error)
	Apply(context.Context, host.ApplyOptions) (*host.Plan, error)
	Destroy(context.Context, host.DestroyOptions) (*host.Plan, error)
	Status(context.Context) (*host.Status, error)
	Heal(context.Context, host.HealOptions) (*host.HealReport, error)
	Backup(context.Context, host.BackupOptions) (*host.Backup, error)
	Kubeconfig(context.Context, host.KubeconfigOptions) ([]byte, error)
	Endpoint(context.Context) (string, error)
	Close()
}

type opener func(context.Context, *tenant.Tenant, host.Options) (engine, error)

func openTenant(ctx context.Context, t *tenant.Tenant, options host.Options) (engine, error) {
	return opening.Open(ctx, t, options)
}
