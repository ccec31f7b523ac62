package host

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// Status is a cluster's health.
type Status struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Kubernetes is the version last applied. In an upgrade, some machines lag.
	Kubernetes string `json:"kubernetes"`
	// Endpoint is the API server's URL, once it has one.
	Endpoint string          `json:"endpoint"`
	Machines []MachineStatus `json:"machines"`
	// Etcd lists etcd's members. It is empty if none answers.
	Etcd []EtcdMember `json:"etcd"`
	// Warnings are sentences about the whole cluster: a lost quorum, unfinished work,
	// and certificates near expiry.
	Warnings []string `json:"warnings"`
}

// MachineStatus is one machine's health.
type MachineStatus struct {
	Name  string   `json:"name"`
	Role  abi.Role `json:"role"`
	Pool  string   `json:"pool"`
	Ready bool     `json:"ready"`
	// Reason says why it is not ready.
	Reason  string `json:"reason,omitempty"`
	Address string `json:"address,omitempty"`
	// Version is its kubelet's.
	Version string `json:"version,omitempty"`
	// Cordoned says that its Node takes no new pods.
	Cordoned bool `json:"cordoned,omitempty"`
	// Conditions are those of its Node, other than Ready, that tell of a problem.
	Conditions []NodeCondition `json:"conditions,omitempty"`
	// Fault says which of a control plane's programs are missing or not ready.
	Fault string `json:"fault,omitempty"`
	// Pending is what unfinished work has yet to do to it, such as "rebooted".
	Pending string `json:"pending,omitempty"`
}

// NodeCondition is a condition of a Node, such as DiskPressure.
type NodeCondition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// EtcdMember is a member of etcd.
type EtcdMember struct {
	// ID is in hexadecimal, as etcdctl has it.
	ID string `json:"id"`
	// Machine is empty if the member belongs to none of the cluster's.
	Machine string `json:"machine,omitempty"`
	Version string `json:"version,omitempty"`
	Leader  bool   `json:"leader"`
	Learner bool   `json:"learner"`
	Healthy bool   `json:"healthy"`
	// Reason says why it is not healthy.
	Reason string `json:"reason,omitempty"`
}

const (
	// statusPatience bounds the look-ups, which run side by side.
	statusPatience = 10 * time.Second
	// statusTries lets a load balancer offer another server than a broken one.
	statusTries = 3
)

// sighting is what a cluster says of itself.
type sighting struct {
	nodes              map[string]kube.Node
	faults             map[string]string
	members            []etcd.Member
	certificates       []string
	api, etcd, bastion error
}

// Status asks the API server about each machine, and the control planes about etcd
// and their certificates. If the API server does not answer, it returns both an
// error and all that can be told without it.
func (c *Cluster) Status(ctx context.Context) (*Status, error) {
	s, err := c.unsealed(ctx)
	if err != nil {
		return nil, err
	}
	seen := c.sight(ctx, s)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return seen.status(s), c.safe(unreachable(s, seen.api))
}

func (c *Cluster) sight(ctx context.Context, s *state.State) (seen sighting) {
	tunnels := c.tunnelsOf(s)
	defer tunnels.Close()
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	var group fork.WaitGroup
	if s.Initialised {
		group.Go(func() { seen.nodes, seen.faults, seen.api = sightNodes(ctx, s, tunnels) })
		group.Go(func() { seen.members, seen.etcd = tunnels.Members(ctx) })
		group.Go(func() { seen.certificates = c.certificateWarnings(ctx, s, tunnels) })
	}
	if slices.ContainsFunc(s.Roster.Machines, func(m *state.Machine) bool { return m.Role == abi.RoleBastion && m.Stage == state.Checked }) {
		group.Go(func() { seen.bastion = tunnels.Bastion.Open(ctx) })
	}
	group.Wait()
	return seen
}

func sightNodes(ctx context.Context, s *state.State, tunnels *provision.Tunnels) (nodes map[string]kube.Node, faults map[string]string, err error) {
	_, client, err := tunnels.Admin(s.Endpoint.External, time.Hour)
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	var controlPlanes []string
	for _, machine := range s.Roster.Machines {
		if machine.Role == abi.RoleControlPlane && machine.HasJoined() {
			controlPlanes = append(controlPlanes, machine.Node)
		}
	}
	for range statusTries {
		if nodes, err = client.Nodes(ctx); err == nil {
			faults, err = client.ControlPlaneFaults(ctx, controlPlanes)
		}
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return nodes, faults, err
}

func (seen sighting) status(s *state.State) *Status {
	status := &Status{Name: s.Cluster.Name, ID: s.Cluster.ID, Kubernetes: s.Cluster.Kubernetes, Machines: []MachineStatus{}, Etcd: []EtcdMember{}, Warnings: []string{}}
	if s.Endpoint.External != "" {
		status.Endpoint = "https://" + publicAddress(s)
	}
	for _, machine := range s.Roster.Machines {
		status.Machines = append(status.Machines, seen.machine(s, machine))
	}
	for _, m := range seen.members {
		status.Etcd = append(status.Etcd, EtcdMember{
			ID: strconv.FormatUint(m.ID, 16), Machine: m.Machine, Version: printable(m.Version),
			Leader: m.Leader, Learner: m.Learner, Healthy: m.Healthy, Reason: printable(m.Fault),
		})
	}
	for _, warning := range slices.Concat(seen.etcdWarnings(), unfinishedWork(s), seen.certificates) {
		status.Warnings = append(status.Warnings, printable(warning))
	}
	return status
}

func (seen sighting) machine(s *state.State, machine *state.Machine) MachineStatus {
	node, found := seen.nodes[machine.Node]
	switch bastion := machine.Role == abi.RoleBastion; {
	case bastion && machine.Stage != state.Checked:
		node.Reason = "it has not been set up yet"
	case bastion && seen.bastion != nil:
		node.Reason = seen.bastion.Error()
	case bastion:
		node.Ready = true
	case found:
	case !machine.HasJoined():
		node.Reason = "it has not joined yet"
	case seen.nodes == nil:
		node.Reason = "the API server does not answer"
	default:
		node.Reason = "its Node object is gone"
	}
	status := MachineStatus{
		Name: machine.Name, Role: machine.Role, Pool: machine.Pool, Address: machine.NodeIP,
		Ready: node.Ready, Reason: printable(node.Reason), Version: printable(node.Version),
		Cordoned: node.Unschedulable, Pending: printable(pendingWork(s, machine)),
	}
	if node.Ready { // or that is the cause
		status.Fault = seen.faults[machine.Node]
	}
	for _, c := range node.Conditions {
		if c.Amiss() {
			status.Conditions = append(status.Conditions, NodeCondition{printable(c.Type), printable(c.Status), printable(c.Message), c.Since.UTC()})
		}
	}
	return status
}

// pendingWork follows the words "it is to be".
func pendingWork(s *state.State, machine *state.Machine) string {
	switch stale := provision.Stale(s, machine).Reason; {
	case machine.Replace != "":
		return "replaced, because " + machine.Replace
	case stale != "":
		return "updated, because " + stale
	case machine.Reboot != nil:
		return "rebooted"
	case machine.Cordoned:
		return "removed or uncordoned, since a drain was begun"
	}
	return ""
}

func unfinishedWork(s *state.State) (warnings []string) {
	if s.Destroying {
		warnings = append(warnings, "A destroy has begun; finish it with `slipway destroy`.")
	}
	if s.Restore != nil {
		warnings = append(warnings, fmt.Sprintf("The restore of %s is unfinished; run `slipway restore` again.", s.Restore.Backup))
	}
	for _, machine := range s.Roster.Retired {
		warnings = append(warnings, fmt.Sprintf("%s has left the cluster, and may still have a server; `slipway apply` deletes it.", machine.Name))
	}
	return warnings
}

func (seen sighting) etcdWarnings() []string {
	if seen.etcd != nil {
		return []string{fmt.Sprintf("The members of etcd are unknown: %v.", seen.etcd)}
	}
	// Only a quorum has a leader. An API server that answers shows that there is one.
	if len(seen.members) == 0 || seen.nodes != nil || slices.ContainsFunc(seen.members, func(m etcd.Member) bool { return m.Leader }) {
		return nil
	}
	return []string{"There is no quorum in etcd. Bring most of its machines back; if they are lost, run `slipway restore`."}
}
