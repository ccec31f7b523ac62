package host

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

// DefaultWait is the default of [ChangeOptions.Wait].
const DefaultWait = 10 * time.Minute

// ApplyOptions are optional settings for [Cluster.Apply].
type ApplyOptions struct {
	PlanOptions
	ChangeOptions
	// Plan, if set, is the only plan that may be followed. It comes from
	// [Cluster.Plan] or [ReadPlan], and brings its own PlanOptions.
	Plan *Plan
}

// Apply brings the cluster in line with its file, and returns the plan that it
// followed. When it succeeds, every new node has run a pod that DNS answered.
func (c *Cluster) Apply(ctx context.Context, options ApplyOptions) (*Plan, error) {
	report, err := c.apply(ctx, options)
	return report, c.safe(err)
}

func (c *Cluster) apply(ctx context.Context, options ApplyOptions) (_ *Plan, err error) {
	change := options.ChangeOptions
	if options.Plan != nil {
		if options.PlanOptions, err = options.Plan.options(c.spec.Name); err != nil {
			return nil, err
		}
		change.Confirm = func(now *Plan) error {
			if err := options.Plan.checkFresh(now); err != nil || options.Confirm == nil {
				return err
			}
			return options.Confirm(now)
		}
	}
	ctx, o, err := c.beginFrom(ctx, "apply", change, func(ctx context.Context) (*state.State, error) {
		s, err := c.adopted(ctx, options.PlanOptions)
		if err == nil && s.Sealed != nil {
			err = s.Unseal(c.keyring())
		}
		return s, err
	})
	if err != nil {
		return nil, err
	}
	defer o.finish(&err)
	if err := o.takeOn(options.PlanOptions); err != nil {
		return nil, err
	}
	return o.carryOut(ctx)
}

func (c *Cluster) makeSecrets(s *state.State) error {
	keys := c.keyring()
	if c.tenant != nil && keys.Text == "" {
		return errors.New("the cluster has no age key; put one in its Secret, as " + state.KeyVariable)
	}
	recipient, made, err := keys.Recipient()
	if err != nil {
		return err
	}
	if made {
		c.notice("Made an age key in %s. Keep a copy in a safe place: it encrypts the state's secrets, and without it you cannot manage or log in to your clusters.", keys.File)
	}
	s.Recipients, s.Secrets = []string{recipient}, &state.Secrets{}
	if s.Secrets.PKI, err = pki.New(time.Now()); err != nil {
		return err
	}
	s.Secrets.SSH, err = pki.NewSSHKey()
	return err
}
