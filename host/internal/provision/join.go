package provision

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

func (m *member) init(ctx context.Context) error {
	plan, err := m.node.Init(m.secrets.PKI, m.endpoint, kube.NewToken(m.id()))
	if err != nil {
		return err
	}
	return m.enter(ctx, "init", plan)
}

// join makes the node's token only now, so no slow boot can outlast it.
func (m *member) join(ctx context.Context) error {
	token, err := m.api.CreateToken(ctx, m.id(), "Slipway: the join of "+m.name)
	if err != nil {
		if m.tokenFailures++; m.tokenFailures < 8 {
			return graph.Retry(err, 0) // etcd pauses when it takes a new member
		}
		return err
	}
	plan, err := m.node.Join(m.secrets.PKI, m.endpoint, m.joinAddress(), token)
	if err == nil {
		err = m.enter(ctx, "join", plan)
	}
	// Labelling deletes the token too, but a failed join does not get that far.
	if err != nil && ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err = errors.Join(err, m.api.DeleteToken(ctx, m.id()))
	}
	return err
}

// joinAddress is the load balancer for a worker. A control plane is one of its
// targets, and so may be unable to use it: that joins through another member.
func (m *member) joinAddress() string {
	address := m.endpoint.Internal
	if m.Machine.Role == abi.RoleControlPlane {
		m.State.View(func(s *state.State) {
			for _, other := range s.Roster.Machines {
				if other.Role == abi.RoleControlPlane && other.HasJoined() {
					address = recipe.APIAddress(other.NodeIP)
					return
				}
			}
		})
	}
	return address
}

// enter runs kubeadm. From before it starts, the state knows that the node may exist.
func (m *member) enter(ctx context.Context, verb string, plan protocol.Plan) error {
	if err := m.State.Update(func(*state.State) {
		m.Machine.Node, m.Machine.NodeIP = m.node.NodeName, m.node.NodeIP
		m.Machine.Pause = m.node.PauseImage(m.Assets.Images(m.cluster.Kubernetes, m.arch))
		m.Machine.Marks = m.Machine.Marks.With(m.Marks)
	}); err != nil {
		return err
	}
	if err := m.run(ctx, verb, plan); err != nil {
		return err
	}
	m.hangUp()
	return m.State.Update(func(s *state.State) { s.Initialised, m.Machine.Stage = true, state.Joined })
}
