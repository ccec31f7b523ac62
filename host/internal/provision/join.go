package provision

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

func (m *member) init(ctx context.Context) error {
	plan, err := m.visit.Node.Init(m.keys(), m.endpoint, kube.NewToken(checkID(m.Machine)))
	if err != nil {
		return err
	}
	return m.enter(ctx, "init", plan)
}

func (m *member) restore(ctx context.Context) error {
	plan, err := m.Restore(ctx, &m.visit, m.note("restore"))
	if err != nil {
		return err
	}
	return m.enter(ctx, "restore", plan)
}

func (m *member) keys() (keys *pki.PKI) {
	m.State.View(func(s *state.State) { keys = s.Secrets.PKI })
	return keys
}

func (m *member) join(ctx context.Context) error {
	plan, err := m.visit.Node.Join(m.keys(), m.endpoint, m.joinAddress())
	if err != nil {
		return err
	}
	return m.enter(ctx, "join", plan)
}

// joinAddress is the load balancer for a worker. A control plane is one of its
// targets, and so may be unable to use it: that joins through the oldest member that is ready.
func (m *member) joinAddress() string {
	address := m.endpoint.Internal
	if m.Machine.Role == abi.RoleControlPlane {
		m.State.View(func(s *state.State) {
			for _, other := range s.Roster.Machines {
				if other.Role != abi.RoleControlPlane || !other.HasJoined() || other.Gone {
					continue
				}
				if address = recipe.APIAddress(other.NodeIP); !slices.Contains(m.Unready, other.Name) {
					return
				}
			}
		})
	}
	return address
}

// enter runs kubeadm. From before it starts, the state knows that the node may exist.
func (m *member) enter(ctx context.Context, verb string, plan protocol.Plan) error {
	if err := m.State.Update(func(s *state.State) {
		if m.Machine.Role == abi.RoleControlPlane {
			m.Machine.SSH = m.visit.Node.SSH
		}
		m.Machine.Node, m.Machine.NodeIP = m.visit.Node.NodeName, m.visit.Node.NodeIP
		m.Machine.Pause = m.visit.Node.PauseImage(m.visit.images())
		m.Machine.Marks = m.Machine.Marks.With(m.Marks)
		if _, wanted := m.Marks.Labels[notABackend]; !wanted && m.Machine.Role == abi.RoleControlPlane && s.Cluster.CCM != "" {
			m.Machine.Marks.Labels[notABackend] = "" // so that the labelling takes it off
		}
	}); err != nil {
		return err
	}
	if err := m.visit.Run(ctx, plan, m.note(verb)); err != nil {
		return err
	}
	m.visit.Close()
	return m.State.Update(func(s *state.State) {
		Entered(s, m.Machine)
		if s.Initialised, m.Machine.Stage = true, state.Joined; m.Action == Init {
			s.Started = time.Now().UTC().Truncate(time.Second)
		}
		if m.restoring {
			s.Restore.Stage = lifecycle.RestoreNodes
		}
	})
}
