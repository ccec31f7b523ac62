// Package provision turns a cluster's machines into Kubernetes nodes.
package provision

import (
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// PoolLabel is the label that tells a node's pool.
const PoolLabel = "slipway/pool"

// notABackend keeps a node out of the CCM's load balancers. kubeadm puts it on every
// control plane, which would leave a cluster without workers with no backend.
const notABackend = "node.kubernetes.io/exclude-from-external-load-balancers"

// Action is what happens to a node.
type Action int

// The actions.
const (
	Init   Action = iota // start the cluster on it
	Join                 // add it to the cluster
	Finish               // an earlier apply added it, and did not get to check it
	Mark                 // change its labels and taints
	Verify               // its machine is changed, so see that it works afterwards
	Remove               // delete the Node object of a machine that is gone
	SetUp                // make a bastion of it
)

// Change is the work on one node.
type Change struct {
	Action  Action
	Machine *state.Machine
	// Marks are the labels and taints that it should have.
	Marks state.Marks
}

// Changes lists the work on retired nodes, and on those that are chosen. Touched are the
// machines that the cloud's part of the plan changes. Those stop counting as
// checked, so that an apply that is cut short does not forget to look at them.
func Changes(s *state.State, touched map[string]bool, chosen func(*state.Machine) bool) (changes []Change) {
	for _, machine := range s.Roster.Retired {
		if machine.Node != "" && s.Initialised {
			changes = append(changes, Change{Action: Remove, Machine: machine})
		}
	}
	started := s.Initialised && !isRestoring(s)
	for _, machine := range s.Roster.Machines {
		change := Change{Machine: machine, Marks: marksOf(s, machine)}
		switch {
		case !chosen(machine):
			continue
		case machine.Role == abi.RoleBastion:
			if machine.Stage != state.Checked {
				changes = append(changes, Change{Action: SetUp, Machine: machine})
			}
			continue
		case !started && machine.Role == abi.RoleControlPlane:
			// The roster keeps its order, so a rerun picks the same machine.
			change.Action, started = Init, true
		case !machine.HasJoined():
			change.Action = Join
		case machine.Stage == state.Joined:
			change.Action = Finish
		case !maps.Equal(machine.Marks.Labels, change.Marks.Labels) || !slices.Equal(machine.Marks.Taints, change.Marks.Taints):
			change.Action = Mark
		case touched[machine.Name]:
			change.Action = Verify
		default:
			continue
		}
		if touched[machine.Name] && machine.Stage == state.Checked {
			machine.Stage = state.Joined
		}
		changes = append(changes, change)
	}
	return changes
}

// isRestoring reports whether the next control plane is to start etcd from a backup.
func isRestoring(s *state.State) bool {
	return s.Restore != nil && s.Restore.Stage == lifecycle.RestoreEtcd
}

// marksOf leaves a machine whose pool is to go as it is.
func marksOf(s *state.State, machine *state.Machine) state.Marks {
	if i := slices.IndexFunc(s.Pools, func(pool state.Pool) bool { return pool.Name == machine.Pool }); i >= 0 {
		return s.Pools[i].Marks
	}
	return machine.Marks
}

// Marks returns the labels and taints of each pool's nodes.
func Marks(cluster abi.Cluster, pools []spec.Pool) map[string]state.Marks {
	hasWorkers := slices.ContainsFunc(pools, func(pool spec.Pool) bool { return pool.Role == abi.RoleWorker && pool.Count > 0 })
	reserved := state.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
	all := map[string]state.Marks{}
	for _, pool := range pools {
		marks := state.Marks{Labels: map[string]string{PoolLabel: pool.Name}}
		maps.Copy(marks.Labels, pool.Labels)
		for _, taint := range pool.Taints {
			marks.Taints = append(marks.Taints, state.Taint(taint))
		}
		stated := slices.ContainsFunc(marks.Taints, func(t state.Taint) bool { return t.Key == reserved.Key && t.Effect == reserved.Effect })
		if pool.Role == abi.RoleControlPlane && hasWorkers && !stated {
			marks.Taints = append(marks.Taints, reserved)
		}
		if pool.Role == abi.RoleControlPlane && hasWorkers && cluster.CCM != "" {
			marks.Labels[notABackend] = pool.Labels[notABackend]
		}
		all[pool.Name] = marks
	}
	return all
}
