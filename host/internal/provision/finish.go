package provision

import (
	"context"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

// These are the steps that need only the API server. Each is one attempt.

func (m *member) mark(ctx context.Context) error {
	if m.Machine.Role == abi.RoleControlPlane { // it may be the one that ran init
		if err := m.api.DeleteToken(ctx, checkID(m.Machine)); err != nil {
			return err
		}
	}
	if err := m.api.MarkNode(ctx, m.Machine.Node, m.Machine.Marks, m.Marks); err != nil {
		return err
	}
	return m.record(func(*state.State) { m.Machine.Marks = m.Marks })
}

func (r *Run) podCheck(machine *state.Machine) kube.Check {
	check := kube.Check{ID: checkID(machine), Node: machine.Node, Image: machine.Pause}
	if network := r.cluster().Network; network.CNI != kube.CNINone {
		check.Domain = network.Domain
	}
	return check
}

func (m *member) check(ctx context.Context) error {
	if err := m.api.RunCheck(ctx, m.podCheck(m.Machine)); err != nil {
		return err
	}
	if err := m.api.EndCheck(ctx, m.podCheck(m.Machine)); err != nil {
		return err
	}
	return m.record(func(*state.State) { m.Machine.Stage = state.Checked })
}

func (m *member) explainCheck(ctx context.Context) string {
	warning := m.api.CheckWarning(ctx, m.podCheck(m.Machine))
	_ = m.api.EndCheck(ctx, m.podCheck(m.Machine)) // the next apply starts afresh
	if warning != "" {
		warning = "the kubelet says: " + warning + "; "
	}
	return warning + m.seeLogs(ctx)
}

func (m *member) remove(ctx context.Context) error {
	if err := m.api.DeleteNode(ctx, m.Machine.Node); err != nil {
		return err
	}
	return m.record(func(s *state.State) {
		s.Roster.Retired = slices.DeleteFunc(s.Roster.Retired, func(other *state.Machine) bool { return other == m.Machine })
	})
}

func (m *member) record(change func(*state.State)) error {
	if err := m.State.Update(change); err != nil {
		return fatal{err}
	}
	return nil
}
