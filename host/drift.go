package host

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/state"
)

// findDrift compares what earlier applies made with what Kubernetes has now. A
// plan goes on without that, since the age key may be elsewhere and the plan may
// be what mends the control plane. It is given a copy of the sealed state.
func (all components) findDrift(ctx context.Context, cluster *Cluster, s state.State) error {
	// With new secrets, the objects differ for a reason that the plan gives already.
	applied := slices.DeleteFunc(slices.Clone(all), func(c *component) bool { return c.was.Facts == nil || !c.sameSecrets() })
	if len(applied) == 0 {
		return nil
	}
	api, hangUp, err := cluster.visit(ctx, &s)
	if err != nil {
		return err
	}
	defer hangUp()
	for _, c := range applied {
		err = errors.Join(err, c.findDrift(ctx, c.clusters(api), s.Secrets))
	}
	return err
}

func (c *component) findDrift(ctx context.Context, in *clusters, secrets *state.Secrets) (err error) {
	now := c.planned
	if c.reveal != nil {
		if now, err = c.reveal(secrets); errors.Is(err, errUnknown) {
			return nil // it waits for a resource that the plan makes anew
		} else if err != nil {
			return err
		}
	}
	var group fork.Group
	differs := make([]bool, len(now.Objects))
	for i, object := range now.Objects {
		if !c.has(object) {
			continue
		}
		client, unreachable := in.client(object.Home)
		group.Go(func() (err error) {
			if err = unreachable; err == nil {
				differs[i], err = client.Differs(ctx, now.objects[i])
			}
			return err
		})
	}
	err = group.Wait()
	for i, object := range now.Objects {
		if differs[i] {
			c.drifted = append(c.drifted, object.String())
		}
	}
	return err
}
