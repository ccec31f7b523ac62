package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// secondLook is how long heal looks again at what may be only an election, or a
	// load balancer that has yet to notice a loss.
	secondLook = 10 * time.Second
	lookPause  = 2 * time.Second
)

// HealOptions are optional settings for [Cluster.Heal].
type HealOptions struct {
	ChangeOptions
	// Watch, if set, makes Heal go on until it is stopped. It is given what Heal would
	// otherwise return, whenever that is news. The state is locked only during a repair.
	Watch func(*HealReport, error)
}

// HealReport is what [Cluster.Heal] found, and the plan that it followed.
type HealReport struct {
	Plan
	Unhealthy []UnhealthyMachine `json:"unhealthy"`
}

// UnhealthyMachine is a machine that breaks one of the cluster file's health rules.
type UnhealthyMachine struct {
	Name   string `json:"name"`
	Pool   string `json:"pool"`
	Reason string `json:"reason"`
	// Repair says that the plan replaces it.
	Repair bool `json:"repair"`
	// Due, if set, is when it will have been unhealthy for long enough to be replaced.
	Due time.Time `json:"due,omitzero"`
	// Note says what else keeps it, if anything does.
	Note string `json:"note,omitempty"`
}

// Heal replaces the machines that have been unhealthy for long enough, and finishes
// a repair that was cut short. It leaves changes to the cluster file alone. If a
// machine is due and has to be kept, it repairs the rest and returns an error with
// its report. Confirm is asked only if there is something to do.
func (c *Cluster) Heal(ctx context.Context, options HealOptions) (_ *HealReport, err error) {
	if options.Watch != nil {
		return nil, (&watch{Cluster: c, options: options, onsets: onsets{}}).run(ctx)
	}
	ctx, o, err := c.begin(ctx, "heal", options.ChangeOptions)
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.finish(&err)
	report, err := o.heal(ctx, nil)
	return report, c.safe(err)
}

func (o *operation) heal(ctx context.Context, timed onsets) (*HealReport, error) {
	d, err := o.diagnose(ctx, timed)
	for began := time.Now(); err == nil && d.mayPass && time.Since(began) < min(secondLook, o.nodes.Patience); {
		if !pause(ctx, o.options.Stop, lookPause) {
			break
		}
		d, err = o.diagnose(ctx, timed)
	}
	if err != nil {
		return nil, err
	}
	if !d.hasWork {
		return d.report, d.obstacle
	}
	followed, err := o.carryOut(ctx)
	if followed != nil {
		followed.Warnings = append(followed.Warnings, d.report.Warnings...)
		d.report.Plan = *followed
	}
	if err != nil {
		return d.report, errors.Join(repairError{err}, d.obstacle)
	}
	return d.report, d.obstacle
}

// spareServers keeps a repair from changing a server that it has no need of. One that
// has stopped may be exempt, not yet due, or in a pool whose breaker is open.
func (r *repair) spareServers(s *state.State, changes *plan.Plan) {
	if r == nil || changes == nil {
		return
	}
	for _, step := range changes.Steps {
		if !step.IsMachine() || step.Actual == nil {
			continue
		}
		if m := s.Roster.Find(step.Machine); m != nil && (m.Stage == state.Checked || slices.Contains(r.held, m.Pool)) {
			step.Action, step.Fields = plan.Keep, nil
		}
	}
}

// repairError is the failure of work that was begun, as opposed to a reason not to begin.
type repairError struct{ error }

func (e repairError) Unwrap() error { return e.error }

// pause reports whether the time passed with no order to stop.
func pause(ctx context.Context, stop <-chan struct{}, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-stop:
	case <-time.After(d):
		return true
	}
	return false
}
