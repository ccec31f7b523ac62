package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/state"
)

// leaseLapse is well beyond the two seconds in which a controller manager renews its
// lease, to allow for clocks that differ.
const leaseLapse = time.Minute

// diagnosis is what heal makes of one look at the cluster.
type diagnosis struct {
	// report has no changes yet.
	report  *HealReport
	hasWork bool
	// obstacle is why something is not judged or repaired. It may pass in seconds if mayPass.
	obstacle error
	mayPass  bool
}

// diagnose judges the machines, and sets o.repair.
func (o *operation) diagnose(ctx context.Context, timed onsets) (diagnosis, error) {
	switch s := o.state; {
	case s.Destroying:
		return diagnosis{}, errors.New("the cluster is half destroyed; finish with `slipway destroy`, or bring it back with `slipway apply`")
	case !s.Initialised:
		return diagnosis{}, errors.New("there is nothing to heal, since Kubernetes has not been started yet; run `slipway apply`")
	case s.Restore != nil:
		return diagnosis{}, errors.New("a restore is unfinished, so no machine is judged; run `slipway restore` again")
	}
	v, err := o.examine(ctx)
	if err != nil {
		return diagnosis{}, err
	}
	checkup, warnings, err := o.checkup(ctx, v, timed)
	if err != nil {
		return diagnosis{}, err
	}
	findings := lifecycle.Judge(o.spec.Health, checkup)
	o.holdUnreachable(ctx, findings)
	o.repair = &repair{}
	triage := lifecycle.Triage(o.want(), o.observed(v), findings)

	o.repair = &repair{machines: map[string]verdict{}, held: triage.Held}
	d := diagnosis{
		report:  &HealReport{Plan: Plan{Changes: []Change{}, Warnings: warnings}, Unhealthy: []UnhealthyMachine{}},
		hasWork: triage.HasWork, mayPass: triage.MayPass,
	}
	for _, reason := range triage.Obstacles {
		d.obstacle = errors.Join(d.obstacle, errors.New(reason))
	}
	for _, f := range triage.Findings {
		if f.Repair {
			o.repair.machines[f.Machine] = verdict{reason: f.Reason, rank: f.Rank, repairs: f.Repairs}
		}
		d.report.Unhealthy = append(d.report.Unhealthy, o.unhealthyMachine(f, checkup.Now))
	}
	return d, nil
}

func (c *Cluster) unhealthyMachine(f lifecycle.Finding, now time.Time) UnhealthyMachine {
	m := UnhealthyMachine{Name: f.Machine, Pool: f.Pool, Reason: printable(c.secrets.String(f.Reason)), Repair: f.Repair, Note: printable(f.Held)}
	switch {
	case !now.Before(f.Due):
	case f.Untimed:
		m.Note = "nothing records since when, so only `slipway heal --watch` can time it; `slipway replace " + f.Machine + "` replaces it now"
	case f.Repairs > 1:
		m.Note = fmt.Sprintf("it is failure %d in a row in its place, so heal backs off", f.Repairs)
		fallthrough
	default:
		m.Due = f.Due.UTC().Add(time.Second - 1).Truncate(time.Second)
	}
	return m
}

// checkup gathers what the health rules need.
func (o *operation) checkup(ctx context.Context, v vitals, timed onsets) (c lifecycle.Checkup, warnings []string, err error) {
	c = lifecycle.Checkup{Now: time.Now(), Started: o.state.Started, API: v.nodes != nil, Pools: o.want().Pools}
	var unready map[string]time.Time
	if c.API {
		api, err := o.nodes.API()
		if err != nil {
			return c, nil, err
		}
		term, termErr := api.ControllerManagerTerm(ctx)
		unready, err = api.UnreadySince(ctx)
		c.API, c.Watched = err == nil && termErr == nil, term.Began
		if !term.Renewed.IsZero() && c.Now.Sub(term.Renewed) > leaseLapse {
			c.Watched = c.Now
			warnings = append(warnings, fmt.Sprintf("what Nodes say may be out of date, and replaces no machine: no controller manager has run since %s, or this computer's clock is ahead",
				term.Renewed.UTC().Format(time.RFC3339)))
		}
	}
	before := maps.Clone(timed)
	clear(timed)
	for _, machine := range o.state.Roster.Machines {
		m := vitalsOf(machine, v)
		if c.API && machine.Role == abi.RoleControlPlane && machine.HasJoined() {
			m.Etcd, m.Component = etcdFault(machine, v.members, unready), componentFault(machine, v, unready)
			timed.date(&m.Etcd, machine.Name+"/etcd", before, c.Now)
			timed.date(&m.Component, machine.Name+"/component", before, c.Now)
		}
		c.Machines = append(c.Machines, m)
	}
	return c, warnings, ctx.Err()
}

func vitalsOf(machine *state.Machine, v vitals) lifecycle.Vitals {
	node, hasNode := v.nodes[machine.Node]
	_, exempt := node.Annotations[lifecycle.ExemptAnnotation]
	m := lifecycle.Vitals{
		Name: machine.Name, Pool: machine.Pool, Role: machine.Role, Created: machine.Created, Repairs: machine.Repairs,
		Gone: machine.Gone, Checked: machine.Stage == state.Checked, HasNode: hasNode, Exempt: exempt, Registered: node.Created,
	}
	for _, condition := range node.Conditions {
		m.Conditions = append(m.Conditions, lifecycle.Condition{Type: condition.Type, Status: condition.Status, Since: condition.Since})
	}
	return m
}

func etcdFault(machine *state.Machine, members []etcd.Member, unready map[string]time.Time) lifecycle.Fault {
	at := slices.IndexFunc(members, func(m etcd.Member) bool { return m.Machine == machine.Name })
	switch {
	case members == nil:
	case at < 0:
		return lifecycle.Fault{Reason: "it is no member of etcd any more", Since: machine.Created}
	case !members[at].Healthy:
		// The cause is left to `status`, since its wording changes from one look to the next.
		return lifecycle.Fault{Reason: "its etcd member is not healthy", Since: unready[state.Etcd+"-"+machine.Node]}
	}
	return lifecycle.Fault{}
}

// componentFault leaves a Node that is not ready to its own timeout, since all its pods are then unready too.
func componentFault(machine *state.Machine, v vitals, unready map[string]time.Time) (fault lifecycle.Fault) {
	if !v.nodes[machine.Node].Ready {
		return fault
	}
	fault.Reason = v.faults[machine.Node]
	for _, component := range []string{state.APIServer, state.ControllerManager, state.Scheduler} {
		if since, ok := unready[component+"-"+machine.Node]; ok && (fault.Since.IsZero() || since.Before(fault.Since)) {
			fault.Since = since
		}
	}
	return fault
}

// onsets holds when a watch first saw each of the faults that Kubernetes does not
// date. It is nil for a single look.
type onsets map[string]time.Time

func (t onsets) date(fault *lifecycle.Fault, key string, before onsets, now time.Time) {
	if t != nil && fault.Reason != "" {
		t[key] = cmp.Or(fault.Since, before[key], now)
		fault.Since = t[key]
	}
}
