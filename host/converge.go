package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// lookAgain is the pause between two observations of a cluster that is waited for.
	lookAgain = 500 * time.Millisecond
	// refusalPatience outlasts an election or a restart, which look like a lost quorum.
	refusalPatience = time.Minute
	// mostRepeats is how often a step may succeed in a row, and still be needed.
	mostRepeats = 5
)

// runMemory is the little that an operation knows and the next one must find out anew.
type runMemory struct {
	// unbuilt is [lifecycle.Observed.Unbuilt].
	unbuilt bool
	drained []string
	// vitals are the last that were taken.
	vitals vitals
}

// carryOut plans from the state as it is in memory, has that plan confirmed, and follows it.
func (o *operation) carryOut(ctx context.Context) (_ *Plan, err error) {
	if err := o.checkHosts(ctx); err != nil {
		return nil, err
	}
	o.run.unbuilt = o.run.unbuilt || o.state.Restore != nil && o.repair == nil
	if o.run.vitals, err = o.examine(ctx); err != nil {
		return nil, err
	}
	if err := o.foresee(ctx, o.observed(o.run.vitals)); err != nil {
		return nil, err
	}
	if err := o.checkBundle(ctx); err != nil {
		return nil, err
	}
	report, shown := o.addons.addTo(o.report()), time.Now()
	if err := o.confirm(report); err != nil {
		return report, err
	}
	if o.isNew {
		if err := o.makeSecrets(o.state); err != nil {
			return report, err
		}
	}
	if err := o.writer.Update(func(s *state.State) { s.Destroying = false }); err != nil {
		return report, err
	}
	// No member leaves etcd on the strength of what was seen before a long look at the plan.
	if time.Since(shown) > time.Second {
		if o.run.vitals, err = o.examine(ctx); err != nil {
			return report, err
		}
	}
	if err := o.converge(ctx); err != nil || o.repair != nil || o.cloudOnly() && o.state.Initialised {
		return report, err
	}
	if err := o.writer.Update(func(s *state.State) { s.Restore, s.Requests, s.Roster.Vacancies = nil, nil, nil }); err != nil {
		return report, err
	}
	return report, o.applyAddons(ctx)
}

// converge takes one step after another, each chosen from what is seen then.
func (o *operation) converge(ctx context.Context) error {
	var last lifecycle.Step
	for repeats := 0; ; {
		step, err := o.decide(ctx)
		if err != nil || step.Action == lifecycle.Done {
			return err
		}
		if !o.wasPlanned(step) {
			return fmt.Errorf("the cluster has changed since the plan was made: the next step, %s, is not in it (%s); run the command again for a new plan", taskOf(step), step.Reason)
		}
		switch step.Action {
		case lifecycle.Add, lifecycle.Condemn, lifecycle.Retire:
			if err := o.amend(step); err != nil {
				return err
			}
			last = step
			continue
		case lifecycle.Build:
			if !o.survey.fresh {
				if err := o.read(ctx); err != nil {
					return err
				}
				continue
			}
		}
		if repeats++; !reflect.DeepEqual(step, last) {
			repeats, last = 0, step
		} else if repeats == mostRepeats {
			return fmt.Errorf("the step %q succeeds but has no effect; see what `slipway plan` and `slipway status` show", taskOf(step))
		}
		// A build checks its own work, so nothing need be looked at after the last.
		seen := o.observed(o.run.vitals)
		final := step.Action == lifecycle.Build && (seen.API || !o.running()) && len(o.forecast(seen)) == 1
		o.survey.fresh = false
		if err := o.perform(ctx, step); err != nil || final {
			return err
		}
		if step.Action == lifecycle.Build || step.Action == lifecycle.Rejoin {
			if err := o.read(ctx); err != nil {
				return err
			}
		}
		if o.run.vitals, err = o.examine(ctx); err != nil {
			return err
		}
	}
}

// decide returns the next step that is not a wait.
func (o *operation) decide(ctx context.Context) (lifecycle.Step, error) {
	select {
	case <-o.options.Stop:
		return lifecycle.Step{}, resumable(graph.ErrStopped)
	default:
	}
	step := lifecycle.Next(o.want(), o.observed(o.run.vitals))
	if step.Action != lifecycle.Wait && step.Action != lifecycle.Refuse {
		return step, nil
	}
	began, noted := time.Now(), ""
	err := o.do(ctx, "wait until the next step is safe", func(ctx context.Context, note func(string)) (err error) {
		if o.run.vitals, err = o.examine(ctx); err != nil {
			return err
		}
		step = lifecycle.Next(o.want(), o.observed(o.run.vitals))
		switch waited := time.Since(began); {
		case step.Action != lifecycle.Wait && step.Action != lifecycle.Refuse:
			return nil
		case step.Action == lifecycle.Refuse && waited > min(refusalPatience, o.nodes.Patience):
			return errors.New(step.Reason)
		case waited > o.nodes.Patience:
			return fmt.Errorf("gave up after %s: %s", o.nodes.Patience, step.Reason)
		case waited > refusalPatience/4 && step.Reason != noted:
			noted = step.Reason
			note("waiting: " + noted)
		}
		return graph.Pending(lookAgain)
	})
	o.survey.fresh = false
	return step, err
}

// wasPlanned keeps an operation from disturbing what its plan did not name.
func (o *operation) wasPlanned(step lifecycle.Step) bool {
	planned := func(actions ...lifecycle.Action) bool {
		return slices.ContainsFunc(o.steps, func(other lifecycle.Step) bool {
			return other.Machine == step.Machine && slices.Contains(actions, other.Action)
		})
	}
	switch step.Action {
	case lifecycle.Condemn, lifecycle.MoveLeader:
		return planned(lifecycle.Retire)
	case lifecycle.RemoveMember:
		return planned(lifecycle.RemoveMember, lifecycle.Retire)
	case lifecycle.Drain:
		return planned(lifecycle.Drain, lifecycle.Retire)
	case lifecycle.Update:
		// The last part of an upgrade shows only once every machine has the rest.
		last := !provision.Stale(o.state, o.state.Roster.Find(step.Machine)).Drain
		return planned(step.Action) || last && slices.ContainsFunc(o.steps, func(other lifecycle.Step) bool { return other.Action == step.Action })
	case lifecycle.Retire, lifecycle.Reboot:
		return planned(step.Action)
	}
	return true
}

// amend takes a step that changes only the state. Names and keys are on disk before the cloud hears of them.
func (o *operation) amend(step lifecycle.Step) (err error) {
	saveErr := o.writer.Update(func(s *state.State) {
		o.enter(s, step, map[string]string{})
		err = provision.GiveHostKeys(s)
	})
	o.nodes.Reconnect()
	return errors.Join(err, saveErr)
}
