package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// taskOf names a step in the progress.
func taskOf(step lifecycle.Step) string {
	switch {
	case step.Action == lifecycle.MoveLeader:
		return "move etcd's leadership off " + step.Machine
	case step.Action == lifecycle.RemoveMember && step.Machine == "":
		return fmt.Sprintf("remove the etcd member %x", step.Member)
	case step.Action == lifecycle.RemoveMember:
		return "remove the etcd member " + step.Machine
	case step.Machine == "":
		return string(step.Action)
	}
	return string(step.Action) + " " + step.Machine
}

// perform takes a step that reaches the cloud or the cluster.
func (o *operation) perform(ctx context.Context, step lifecycle.Step) error {
	machine := o.state.Roster.Find(step.Machine)
	switch step.Action {
	case lifecycle.Build:
		return o.build(ctx, step)
	case lifecycle.MoveLeader, lifecycle.RemoveMember:
		return o.changeEtcd(ctx, step)
	}
	return o.do(ctx, taskOf(step), func(ctx context.Context, note func(string)) error {
		switch step.Action {
		case lifecycle.Drain:
			return o.drain(ctx, machine, note)
		case lifecycle.Uncordon:
			return o.uncordon(ctx, machine, note)
		case lifecycle.Backup:
			if err := o.backUp(ctx, step.Reason, note); err != nil {
				return err
			}
			return o.writer.Update(provision.BackedUp)
		case lifecycle.Update:
			err := o.nodes.Update(ctx, machine, note)
			o.run.unbuilt = o.run.unbuilt || len(o.components) > 0 && !o.controlPlaneIsStale()
			return err
		case lifecycle.Reboot:
			return o.nodes.Reboot(ctx, machine, note)
		case lifecycle.Rejoin:
			return o.rejoin(ctx, note)
		}
		return fmt.Errorf("there is no step %q", step.Action)
	})
}

// changeEtcd tries again after a refusal, which is common just after a member has
// come or gone, but only for as long as the step is still the safe one.
func (o *operation) changeEtcd(ctx context.Context, step lifecycle.Step) error {
	return o.do(ctx, taskOf(step), func(ctx context.Context, note func(string)) error {
		tried := false
		return o.nodes.Await(ctx, note, func(ctx context.Context) error {
			if tried {
				seen, err := o.observe(ctx)
				if next := lifecycle.Next(o.want(), seen); err != nil || next.Action != step.Action || next.Member != step.Member {
					return err
				}
			}
			tried = true
			if step.Action == lifecycle.MoveLeader {
				return o.nodes.Tunnels().MoveLeader(ctx, step.Member)
			}
			return o.removeMember(ctx, step, note)
		})
	})
}

func (o *operation) removeMember(ctx context.Context, step lifecycle.Step, note func(string)) error {
	if err := o.nodes.Tunnels().RemoveMember(ctx, step.Member); err != nil {
		return err
	}
	if machine := o.state.Roster.Find(step.Machine); machine != nil && !machine.Gone {
		if err := o.nodes.DismissClients(ctx, machine); err != nil {
			note("its API server keeps its clients until the server is deleted: " + err.Error())
		}
	}
	return nil
}

func (o *operation) drain(ctx context.Context, machine *state.Machine, note func(string)) error {
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	// A node that someone else has cordoned is left so afterwards.
	if !o.run.vitals.nodes[machine.Node].Unschedulable {
		if err := o.writer.Update(func(*state.State) { machine.Cordoned = true }); err != nil {
			return err
		}
	}
	ctx, cancel := untilStopped(ctx, o.options.Stop)
	defer cancel()
	if err := api.Drain(ctx, machine.Node, o.spec.Rollout.DrainTimeout, note); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	o.run.drained = append(o.run.drained, machine.Name)
	return nil
}

func (o *operation) uncordon(ctx context.Context, machine *state.Machine, note func(string)) error {
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	if err := o.nodes.Await(ctx, note, func(ctx context.Context) error { return api.Uncordon(ctx, machine.Node) }); err != nil {
		return err
	}
	o.run.drained = slices.DeleteFunc(o.run.drained, func(name string) bool { return name == machine.Name })
	return o.writer.Update(func(*state.State) { machine.Cordoned = false })
}

func (o *operation) controlPlaneIsStale() bool {
	return slices.ContainsFunc(o.state.Roster.Machines, func(m *state.Machine) bool {
		return m.Role == abi.RoleControlPlane && m.HasJoined() && provision.Stale(o.state, m).Reason != ""
	})
}

// unreadyControlPlanes goes by the last vitals, and names none if those had no Nodes.
func (o *operation) unreadyControlPlanes() (names []string) {
	for _, m := range o.state.Roster.Machines {
		if m.Role == abi.RoleControlPlane && o.run.vitals.nodes != nil && !o.observedMachine(m, o.run.vitals).Ready {
			names = append(names, m.Name)
		}
	}
	return names
}

// build runs one graph of the cloud's changes and the nodes' for the roster as it stands.
func (o *operation) build(ctx context.Context, step lifecycle.Step) error {
	model, changes, err := o.diff(ctx, o.state)
	if err != nil {
		return err
	}
	whole := !step.CloudOnly && o.restoreStage() != lifecycle.RestoreEtcd
	var nodes []provision.Change
	if err := o.writer.Update(func(s *state.State) {
		s.Owned, nodes = changes.Owned(), o.nodeChanges(step, touchedBy(changes))
	}); err != nil {
		return err
	}
	infra := newInfrastructure(&o.draft, model, changes, o.writer)
	var servers []graph.Task
	servers, infra.claims = o.nodes.ServerTasks()
	o.nodes.Infrastructure, o.nodes.Unready = infra, o.unreadyControlPlanes()
	var components []provision.Component
	// A controller must not be newer than the API server, so they wait for its update.
	if whole && (o.run.unbuilt || len(o.components) > 0) && !o.controlPlaneIsStale() {
		components, o.components = o.components.steps(o.writer, infra), nil
	}
	err = o.execute(ctx, slices.Concat(infra.run.Tasks(changes), servers, o.nodes.Tasks(nodes, components)), o.options.Stop)
	o.nodes.Reconnect()
	o.run.unbuilt = o.run.unbuilt && !whole && !o.cloudOnly()
	return errors.Join(err, o.writer.Update(func(s *state.State) {
		maps.Copy(s.Owned, infra.run.Owned())
		maps.DeleteFunc(s.Owned, func(_ string, fields plan.OwnedFields) bool { return len(fields) == 0 })
		for _, machine := range s.Roster.Retired {
			machine.Gone = machine.Gone || err == nil
		}
		roster.Forget(s)
	}))
}

func (o *operation) nodeChanges(step lifecycle.Step, touched map[string]bool) []provision.Change {
	restoring := o.restoreStage() == lifecycle.RestoreEtcd
	changes := provision.Changes(o.state, touched, func(m *state.Machine) bool {
		unhealthy := o.repair != nil && o.repair.machines[m.Name].reason != ""
		return slices.Contains(step.Join, m.Name) || m.Stage == state.Checked && !m.Gone && !unhealthy && !restoring
	})
	if step.CloudOnly {
		return nil
	}
	return slices.DeleteFunc(changes, func(change provision.Change) bool { return restoring && change.Action == provision.Remove })
}
