// Package opening opens a tenant's cluster. Package host does the work, but exports
// nothing for it, since only Slipway's own controller can describe a tenant.
package opening

import (
	"context"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/tenant"
)

// Open is [host.Open] for a tenant. The cluster gets variables and files only from the tenant's Secret, and
// reaches only what the policy allows. Between calls it holds no connection and no plugin's memory.
var Open = tenant.Opener.(func(context.Context, *tenant.Tenant, host.Options) (*host.Cluster, error))
