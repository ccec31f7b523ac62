package host

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// vitals are what Kubernetes and etcd say of themselves. The zero value is that neither answers.
type vitals struct {
	// nodes is nil if the API server does not answer.
	nodes map[string]kube.Node
	// faults names what is wrong with a control plane's pods, by its Node.
	faults  map[string]string
	members []etcd.Member
}

func (o *operation) cloudOnly() bool {
	if o.scope != nil {
		return o.scope.Until == PhaseInfra
	}
	return !o.state.Initialised
}

func (o *operation) restoreStage() lifecycle.RestoreStage {
	if o.state.Restore == nil {
		return ""
	}
	return o.state.Restore.Stage
}

// running reports whether there is a control plane to ask.
func (o *operation) running() bool {
	return o.state.Initialised && !o.cloudOnly() && o.restoreStage() != lifecycle.RestoreEtcd
}

func (o *operation) want() lifecycle.Want {
	want := lifecycle.Want{
		Surge: o.spec.Rollout.Surge, RepairOnly: o.repair != nil, CloudOnly: o.cloudOnly(),
		Pinned: o.state.Cluster.API.LoadBalancer == abi.LoadBalancerNone, Existing: o.hasHosts(),
	}
	if o.repair != nil {
		want.Held = o.repair.held
	}
	hosts := o.wantedHosts()
	for _, pool := range o.state.Pools {
		want.Pools = append(want.Pools, lifecycle.Pool{
			Name: pool.Name, Role: pool.Role, Count: pool.Count, Zones: o.survey.catalog.Zones(pool.Name), Hosts: hosts[pool.Name],
		})
	}
	return want
}

// examine asks Kubernetes and, over SSH, etcd. One that does not answer is no error.
func (o *operation) examine(ctx context.Context) (v vitals, err error) {
	if !o.running() {
		return v, nil
	}
	api, err := o.nodes.API()
	if err != nil {
		return v, err
	}
	var both fork.WaitGroup
	both.Go(func() { v.members, _ = o.nodes.Tunnels().Members(ctx) })
	v.nodes, v.faults = askKubernetes(ctx, api, o.state)
	both.Wait()
	return v, ctx.Err()
}

func askKubernetes(ctx context.Context, api *kube.Client, s *state.State) (nodes map[string]kube.Node, faults map[string]string) {
	var controlPlanes []string
	for _, machine := range s.Roster.Machines {
		if machine.Role == abi.RoleControlPlane && machine.HasJoined() {
			controlPlanes = append(controlPlanes, machine.Node)
		}
	}
	ask := func() (err error) {
		probe, cancel := context.WithTimeout(ctx, apiPatience)
		defer cancel()
		if err = api.Ready(probe); err == nil {
			nodes, err = api.Nodes(ctx)
		}
		if err == nil {
			faults, err = api.ControlPlaneFaults(ctx, controlPlanes)
		}
		return err
	}
	// The load balancer may still lead to a server that has failed, so each gets a chance.
	for range controlPlanes {
		if ask() == nil {
			return nodes, faults
		}
	}
	return nil, nil
}

// observe returns the cluster as it is now, with the cloud as it was last read.
func (o *operation) observe(ctx context.Context) (lifecycle.Observed, error) {
	v, err := o.examine(ctx)
	return o.observed(v), err
}

func (o *operation) observed(v vitals) lifecycle.Observed {
	s := o.state
	seen := lifecycle.Observed{
		Initialised: s.Initialised, Restore: o.restoreStage(), API: v.nodes != nil, Unbuilt: o.run.unbuilt,
		Stale: provision.Stale(s, nil), BackupDue: provision.BackupDue(s),
	}
	for _, machine := range s.Roster.Machines {
		seen.Machines = append(seen.Machines, o.observedMachine(machine, v))
	}
	for _, machine := range s.Roster.Retired {
		seen.Retired = append(seen.Retired, lifecycle.Machine{Name: machine.Name, Role: machine.Role, Exists: !machine.Gone, Tried: machine.Node != ""})
	}
	for _, member := range v.members {
		seen.Members = append(seen.Members, lifecycle.Member{ID: member.ID, Machine: member.Machine, Learner: member.Learner, Healthy: member.Healthy, Leader: member.Leader})
	}
	return seen
}

func (o *operation) observedMachine(machine *state.Machine, v vitals) lifecycle.Machine {
	m := lifecycle.Machine{
		Name: machine.Name, Pool: machine.Pool, Zone: machine.Zone, Role: machine.Role,
		Exists: machine.Stage != state.Named && !machine.Gone, Gone: machine.Gone, Starting: o.survey.touched[machine.Name],
		Tried: machine.Node != "", Joined: machine.HasJoined(), Checked: machine.Stage == state.Checked,
		Ready:    !machine.Gone && v.nodes[machine.Node].Ready && v.faults[machine.Node] == "",
		Outdated: cmp.Or(machine.Replace, o.survey.catalog.Outdated(machine), roster.Readdressed(machine)), Replace: machine.Replace != "",
		Updating: len(machine.Setup.Changing) > 0, HasAddress: machine.Host != nil && o.hasAPIAddress(*machine.Host),
		Reboot: machine.Reboot != nil, Cordoned: machine.Cordoned, Drained: slices.Contains(o.run.drained, machine.Name),
	}
	if m.Joined {
		m.Stale = provision.Stale(o.state, machine)
	}
	if o.repair != nil {
		m.Unhealthy, m.Rank = o.repair.machines[m.Name].reason, o.repair.machines[m.Name].rank
	}
	return m
}

// guess is the observation of a plan, which logs in nowhere. It takes all that exists
// to be healthy, and asks the API server only if that may decide which machine goes.
func (o *operation) guess(ctx context.Context) lifecycle.Observed {
	seen := o.observed(vitals{})
	if !o.running() {
		return seen
	}
	hopeful := seen.Hopeful()
	if !slices.ContainsFunc(o.forecast(hopeful), func(step lifecycle.Step) bool { return step.Action == lifecycle.Drain }) {
		return hopeful
	}
	api, hangUp, err := o.visit(ctx, new(*o.state))
	if err != nil {
		o.notice("The plan takes every machine to be healthy, since it cannot ask: %v.", err)
		return hopeful
	}
	defer hangUp()
	if nodes, faults := askKubernetes(ctx, api, o.state); nodes != nil {
		hopeful.Machines = o.observed(vitals{nodes: nodes, faults: faults}).Machines
	}
	return hopeful
}
