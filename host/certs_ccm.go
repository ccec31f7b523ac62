package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/state"
)

// hostedCCM plans the CCM as it was last applied, but with a new certificate.
func (o *operation) hostedCCM(ctx context.Context) (*component, error) {
	if o.nodes.Infrastructure == nil {
		return nil, errors.New("none of the cluster's machines exists; see `slipway restore`")
	}
	c := &component{cluster: o.Cluster, name: ccmName, owner: o.state.Cluster.ID, was: o.state.Components[ccmName]}
	c.was.RenewAt = time.Time{}
	if err := o.planCCM(ctx, c, &o.draft, o.nodes.Infrastructure.Resources("")); err != nil {
		return nil, err
	}
	if len(c.fields()) > 0 {
		return nil, errors.New("the hosted CCM has changes that are not applied yet; run `slipway apply`, and then this again")
	}
	return c, nil
}

// rekeyHostedCCM gives it the state's CAs and a new certificate, and waits for its new pod.
func (o *operation) rekeyHostedCCM(ctx context.Context, note func(string)) error {
	c, err := o.hostedCCM(ctx)
	if err != nil {
		return err
	}
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	now, err := c.finish(ctx, o.writer, o.nodes.Infrastructure.Resources(""))
	if err != nil {
		return err
	}
	in := c.clusters(api)
	if err := o.nodes.Await(ctx, note, func(ctx context.Context) error { return c.apply(ctx, now, in, o.writer) }); err != nil {
		return err
	}
	for _, object := range now.Objects {
		if object.Home == (state.Home{}) || !isWorkload(object.Ref) {
			continue
		}
		management, err := in.client(object.Home)
		if err == nil {
			err = o.nodes.Await(ctx, note, func(ctx context.Context) error { return management.RolledOut(ctx, object.Ref) })
		}
		if err != nil {
			return fmt.Errorf("in the management cluster %s: %w", object.Home.Server, err)
		}
	}
	return nil
}
