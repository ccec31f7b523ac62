package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// sequence numbers a draft's steps, and makes changes of those that no diff shows.
type sequence struct {
	Plan
	// last is the highest number given. It stays 0 for as long as all is done at once.
	last    int
	ordered bool
	// added and retired hold the number of each machine's coming and going.
	added, retired map[string]int
	// reasons says why a machine goes.
	reasons map[string]string
	builds  bool
}

func (q *sequence) next() int {
	if q.ordered {
		q.last++
	}
	return q.last
}

func (q *sequence) add(action Action, kind, name, reason string) {
	q.ordered = true
	q.Changes = append(q.Changes, Change{
		Action: action, Kind: kind, Name: name, Fields: []Field{}, Reason: printable(reason),
		Step: q.next(), Disturbs: slices.Contains(q.Disturbed, name),
	})
}

func (d *draft) sequence() *sequence {
	q := &sequence{added: map[string]int{}, retired: map[string]int{}, reasons: map[string]string{}}
	newcomers := slices.DeleteFunc(slices.Clone(d.future.Roster.Machines), func(m *state.Machine) bool { return d.state.Roster.Find(m.Name) != nil })
	for _, step := range d.steps {
		switch step.Action {
		case lifecycle.Add:
			number := q.next()
			for range step.Zones {
				q.added[newcomers[0].Name], newcomers = number, newcomers[1:]
			}
			for _, name := range step.Hosts {
				q.added[name] = number
			}
		case lifecycle.Retire:
			machine := d.state.Roster.Find(step.Machine)
			q.ordered = q.ordered || machine.Stage != state.Named && (!machine.Gone || machine.Role == abi.RoleControlPlane)
			q.retired[step.Machine], q.reasons[step.Machine] = q.next(), cmp.Or(q.reasons[step.Machine], step.Reason)
		case lifecycle.Build:
			q.ordered, q.builds = true, true
		case lifecycle.Drain:
			if !slices.Contains(q.Disturbed, step.Machine) {
				q.Disturbed = append(q.Disturbed, step.Machine)
			}
		case lifecycle.RemoveMember:
			if q.reasons[step.Machine] = step.Reason; step.Machine == "" {
				q.add(ActionDelete, "etcd-member", fmt.Sprintf("%x", step.Member), step.Reason)
			}
		case lifecycle.Backup:
			q.add(ActionCreate, "backup", d.state.Cluster.Name, step.Reason)
		case lifecycle.Update, lifecycle.Reboot:
			q.add(ActionUpdate, nodeKind, step.Machine, step.Reason)
		case lifecycle.Uncordon:
			if !slices.Contains(q.Disturbed, step.Machine) {
				q.add(ActionUpdate, nodeKind, step.Machine, "it was left cordoned, and takes pods again")
			}
		case lifecycle.Rejoin:
			q.add(ActionUpdate, "nodes", d.state.Cluster.Name, "they rejoin the restored control plane")
		case lifecycle.Wait:
			if warning := printable("it will have to wait: " + step.Reason); !slices.Contains(q.Warnings, warning) {
				q.Warnings = append(q.Warnings, warning)
			}
		}
	}
	return q
}

// report turns the draft into the plan that is shown.
func (o *operation) report() *Plan {
	q := o.sequence()
	report := &Plan{Changes: []Change{}, Disturbed: q.Disturbed, Warnings: slices.Concat(o.hostWarnings, q.Warnings)}
	if o.scope != nil {
		report.basis = o.basisOf(&o.draft, *o.scope)
	}
	if q.builds {
		o.addBuilds(report, q)
	}
	report.Changes = append(report.Changes, q.Changes...)
	slices.SortStableFunc(report.Changes, func(a, b Change) int { return a.Step - b.Step })
	return report
}

func (o *operation) addBuilds(report *Plan, q *sequence) {
	machines := map[string]string{}
	for _, step := range o.changes.Steps {
		if step.IsMachine() {
			machines[step.Machine] = step.String()
		}
		if step.Action != plan.Keep {
			change := stepChange(step, o.replaces)
			change.Step = q.added[step.Machine]
			report.Changes = append(report.Changes, change)
		}
	}
	for _, change := range o.hostChanges(q) {
		if report.Changes = append(report.Changes, change); change.Action == ActionCreate {
			machines[change.Name] = hostKind + "/" + change.Name
		}
	}
	var first []string
	for _, node := range provision.Changes(o.future, nil, func(m *state.Machine) bool { return !m.Gone }) {
		if o.cloudOnly() {
			break
		}
		change := nodeChange(node)
		if machine, ok := machines[change.Name]; ok {
			change.After = append([]string{machine}, first...)
		}
		switch change.Step = q.added[change.Name]; node.Action {
		case provision.Init:
			if first = []string{nodeKind + "/" + change.Name}; o.state.Restore != nil {
				change.Reason += " from the backup " + printable(o.state.Restore.Backup)
			}
		case provision.Remove:
			change.Step, change.Disturbs = q.retired[change.Name], slices.Contains(q.Disturbed, change.Name)
			change.Reason = printable(cmp.Or(q.reasons[change.Name], change.Reason))
		}
		report.Changes = append(report.Changes, change)
	}
	report.Changes = append(report.Changes, o.components.changes()...)

	from := len(report.Changes)
	report.addDeletions(o.changes, "the cluster no longer needs it")
	for i := range report.Changes[from:] {
		q.placeDeletion(&report.Changes[from+i])
	}
}

// placeDeletion puts a machine's own resources with it. Any other is gone once the last machine is.
func (q *sequence) placeDeletion(change *Change) {
	for machine, number := range q.retired {
		if strings.HasPrefix(change.Name, machine) {
			if change.Step = number; change.Name == machine {
				change.Reason = printable(q.reasons[machine])
			}
			return
		}
		change.Step = max(change.Step, number)
	}
}
