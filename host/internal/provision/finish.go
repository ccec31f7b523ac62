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
		if err := m.api.DeleteToken(ctx, m.id()); err != nil {
			return err
		}
	}
	if err := m.api.MarkNode(ctx, m.Machine.Node, m.Machine.Marks, m.Marks); err != nil {
		return err
	}
	return m.record(func(*state.State) { m.Machine.Marks = m.Marks })
}

func (m *member) podCheck() kube.Check {
	check := kube.Check{ID: m.id(), Node: m.Machine.Node, Image: m.Machine.Pause}
	if m.cluster.Network.CNI != kube.CNINone {
		check.Domain = m.cluster.Network.Domain
	}
	return check
}

func (m *member) check(ctx context.Context) error {
	if err := m.api.RunCheck(ctx, m.podCheck()); err != nil {
		return err
	}
	if err := m.api.EndCheck(ctx, m.podCheck()); err != nil {
		return err
	}
	return m.record(func(*state.State) { m.Machine.Stage = state.Checked })
}

func (m *member) explainCheck(ctx context.Context) string {
	warning := m.api.CheckWarning(ctx, m.podCheck())
	_ = m.api.EndCheck(ctx, m.podCheck()) // the next apply starts afresh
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
