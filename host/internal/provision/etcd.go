package provision

import (
	"context"
	"io"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/state"
)

// etcd leads to each control plane's own member, with the keys and the roster as
// they are now.
func (t *Tunnels) etcd() (cluster *etcd.Cluster, err error) {
	t.view(func(s *state.State) {
		var machines []etcd.Machine
		for _, machine := range s.Roster.Machines {
			if machine.Role != abi.RoleControlPlane || machine.NodeIP == "" {
				continue
			}
			found := etcd.Machine{Name: machine.Name, Node: machine.Node, IP: machine.NodeIP}
			if !machine.Gone {
				found.Dial = t.from(machine)
			}
			machines = append(machines, found)
		}
		cluster, err = etcd.New(s.Secrets.PKI.Etcd, machines)
	})
	return cluster, err
}

// Members is [etcd.Cluster.Members].
func (t *Tunnels) Members(ctx context.Context) ([]etcd.Member, error) {
	cluster, err := t.etcd()
	if err != nil {
		return nil, err
	}
	return cluster.Members(ctx)
}

// RemoveMember is [etcd.Cluster.RemoveMember].
func (t *Tunnels) RemoveMember(ctx context.Context, id uint64) error {
	cluster, err := t.etcd()
	if err != nil {
		return err
	}
	return cluster.RemoveMember(ctx, id)
}

// MoveLeader is [etcd.Cluster.MoveLeader].
func (t *Tunnels) MoveLeader(ctx context.Context, to uint64) error {
	cluster, err := t.etcd()
	if err != nil {
		return err
	}
	return cluster.MoveLeader(ctx, to)
}

// Snapshot is [etcd.Cluster.Snapshot].
func (t *Tunnels) Snapshot(ctx context.Context, w io.Writer) error {
	cluster, err := t.etcd()
	if err != nil {
		return err
	}
	return cluster.Snapshot(ctx, w)
}
