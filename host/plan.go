package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/state"
)

// Phase is a point at which a plan or an apply can stop.
type Phase string

// The phases, in order.
const (
	PhaseInfra      Phase = "infra"      // the cloud's resources
	PhaseKubernetes Phase = "kubernetes" // the nodes, with their pod network
	PhaseAddons     Phase = "addons"     // everything
)

// PlanOptions are optional settings for [Cluster.Plan].
type PlanOptions struct {
	// Until is the last phase. The default is all of them.
	Until Phase
	// New allows a new cluster although there are signs of an earlier one whose
	// state is not at hand.
	New bool

	// id is that of a new cluster, if a saved plan has chosen it.
	id string
}

// Plan returns what [Cluster.Apply] would do. It changes nothing and takes no lock.
// Without the age key or the API server, it goes on with a notice, and cannot see
// changes to Slipway's objects in Kubernetes.
func (c *Cluster) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	o, err := (&operation{Cluster: c}).open(ctx, func(ctx context.Context) (*state.State, error) { return c.adopted(ctx, options) })
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.end()
	if err := o.takeOn(options); err != nil {
		return nil, c.safe(err)
	}
	if err := o.foresee(ctx, o.guess(ctx)); err != nil {
		return nil, c.safe(err)
	}
	return o.addons.addTo(o.report()), nil
}

// adopted returns the state, which may be a new one, with the file's wishes in it.
func (c *Cluster) adopted(ctx context.Context, options PlanOptions) (*state.State, error) {
	if !slices.Contains([]Phase{"", PhaseInfra, PhaseKubernetes, PhaseAddons}, options.Until) {
		return nil, fmt.Errorf("there is no phase %q; use infra, kubernetes or addons", options.Until)
	}
	s, err := c.stored(ctx, options.New)
	if err != nil {
		return nil, err
	}
	if s == nil {
		s = c.blank(cmp.Or(options.id, state.NewID()))
	}
	if err := c.adopt(s); err != nil {
		return nil, err
	}
	marks := provision.Marks(s.Cluster, c.spec.Pools)
	s.Pools = nil
	for _, pool := range c.pools(s) {
		s.Pools = append(s.Pools, state.Pool{Pool: pool, Marks: marks[pool.Name]})
	}
	return s, nil
}

// takeOn makes the whole file the operation's business.
func (o *operation) takeOn(options PlanOptions) error {
	o.scope, o.run.unbuilt, o.isNew = &options, true, o.state.Sealed == nil
	if o.isNew && !options.New {
		return o.checkNamesakes()
	}
	return nil
}

// draft is what an operation means to do.
type draft struct {
	// state is as it will be saved when the work begins.
	state *state.State
	isNew bool

	plugin *sandbox.Plugin
	cloud  cloud.Cloud

	steps []lifecycle.Step
	// future is the state with the roster that the steps leave, and all that they retire.
	future *state.State
	// replaces maps a new machine to the failed one whose place it takes.
	replaces map[string]string
	// model and changes are the cloud's part of the way there.
	model      *plan.Model
	changes    *plan.Plan
	components components
	// addons is nil for an operation that leaves them alone.
	addons *addonWork
}

func (o *operation) forecast(seen lifecycle.Observed) []lifecycle.Step {
	serial := o.state.Roster.Serial - 1
	return lifecycle.Forecast(o.want(), seen, func(pool, _ string) string {
		serial++
		return roster.Name(o.state.Cluster, pool, serial)
	})
}

// foresee fills in the draft, or says why the operation must not begin.
func (o *operation) foresee(ctx context.Context, seen lifecycle.Observed) (err error) {
	o.steps = o.forecast(seen)
	o.future, o.replaces = roster.Copy(o.state), map[string]string{}
	retired := slices.Clone(o.future.Roster.Retired)
	for _, step := range o.steps {
		switch step.Action {
		case lifecycle.Refuse:
			return errors.New(step.Reason)
		case lifecycle.Backup:
			if _, err := o.archive(""); err != nil {
				return fmt.Errorf("%s, and needs a backup first, but %w", step.Reason, err)
			}
		case lifecycle.Retire:
			retired = append(retired, o.future.Roster.Find(step.Machine))
		case lifecycle.Build:
			for _, machine := range o.future.Roster.Retired {
				machine.Gone = true
			}
		}
		o.enter(o.future, step, o.replaces)
	}
	o.future.Roster.Retired = retired
	if o.model, o.changes, err = o.diff(ctx, o.future); err != nil {
		return err
	}
	if err := o.lifecycleProblems(plan.Lifecycles(o.spec.Lifecycle).Unmatched(o.model, o.survey.world)); err != nil {
		return err
	}
	if o.run.unbuilt && !o.cloudOnly() {
		resources := cloud.Resources(o.model.Closure(""), o.changes.Known)
		if o.components, err = o.planComponents(ctx, &o.draft, resources); err == nil && o.scope != nil {
			err = o.planAddons(ctx, resources)
		}
	}
	return err
}
