package lifecycle

import (
	"slices"
)

// Forecast returns the steps that [Next] would give if each of them succeeded. It ends
// before Done, or with a Refuse or a Wait. The reason of any earlier Wait is
// taken to pass. It calls name for each machine that is added.
func Forecast(want Want, seen Observed, name func(pool, zone string) string) (steps []Step) {
	seen.Machines, seen.Retired, seen.Members = slices.Clone(seen.Machines), slices.Clone(seen.Retired), slices.Clone(seen.Members)
	for {
		step := Next(want, seen)
		if step.Action == Done {
			return steps
		}
		stuck := step.Action == Wait && len(steps) > 0 && steps[len(steps)-1].Action == Wait
		if steps = append(steps, step); stuck || step.Action == Refuse {
			return steps
		}
		seen.assume(want, step, name)
	}
}

// Hopeful returns what would be observed if all that exists were healthy.
func (o Observed) Hopeful() Observed {
	o.Machines, o.Members = slices.Clone(o.Machines), slices.Clone(o.Members)
	listed := o.Members != nil
	for i, m := range o.Machines {
		o.Machines[i].Ready = m.Joined && !m.Gone
		if isControlPlane(m) && m.Joined && !listed {
			o.admit(m.Name)
		}
	}
	healthy := 0
	for i, member := range o.Members {
		o.Members[i].Healthy = slices.ContainsFunc(o.Machines, func(m Machine) bool { return m.Name == member.Machine && !m.Gone })
		if isHealthyVoter(o.Members[i]) {
			healthy++
		}
	}
	if o.API = 2*healthy > len(filter(o.Members, isVoter)); !o.API {
		for i := range o.Members {
			o.Members[i].Healthy = false
		}
	}
	return o
}

func (o *Observed) admit(machine string) {
	member := Member{ID: 1, Machine: machine, Healthy: true}
	for slices.ContainsFunc(o.Members, func(other Member) bool { return other.ID == member.ID }) {
		member.ID++
	}
	o.Members = append(o.Members, member)
}

// assume makes the change that a step is meant to make.
func (o *Observed) assume(want Want, step Step, name func(pool, zone string) string) {
	m := &Machine{}
	at := slices.IndexFunc(o.Machines, func(m Machine) bool { return m.Name == step.Machine })
	if at >= 0 {
		m = &o.Machines[at]
	}
	switch step.Action {
	case Wait:
		*o = o.Hopeful()
	case Add:
		role := cluster{want: want}.poolOf(Machine{Pool: step.Pool}).Role
		for _, zone := range step.Zones {
			o.Machines = append(o.Machines, Machine{Name: name(step.Pool, zone), Pool: step.Pool, Zone: zone, Role: role})
		}
		for _, host := range step.Hosts {
			o.Machines = append(o.Machines, Machine{Name: host, Pool: step.Pool, Role: role})
			o.Retired = filter(o.Retired, func(m Machine) bool { return m.Name != host })
		}
	case Condemn:
		m.Replace, m.Outdated = true, step.Reason
	case Retire:
		if m.Exists || m.Tried && o.Initialised {
			o.Retired = append(o.Retired, *m)
		}
		o.Machines = slices.Delete(o.Machines, at, at+1)
	case Build:
		o.build(want, step)
	case MoveLeader:
		for i := range o.Members {
			o.Members[i].Leader = o.Members[i].ID == step.Member
		}
	case RemoveMember:
		o.Members = filter(o.Members, func(member Member) bool { return member.ID != step.Member })
	case Drain:
		m.Cordoned, m.Drained = true, true
	case Uncordon:
		m.Cordoned, m.Drained = false, false
	case Backup:
		o.BackupDue = false
	case Update:
		if !survey(want, *o).hasQuorum() || isControlPlane(*m) && !o.API {
			*o = o.Hopeful()
			m = &o.Machines[at]
		}
		if m.Stale, m.Updating, m.Ready = (Staleness{}), false, true; isControlPlane(*m) {
			o.Stale = Staleness{}
		}
	case Reboot:
		m.Reboot, m.Ready = false, true
	case Rejoin:
		o.Restore = ""
		*o = o.Hopeful()
	}
}

func (o *Observed) build(want Want, step Step) {
	if step.Start != "" {
		o.Members = nil
	}
	// A build may bring back what was stopped, or could not be reached.
	revived := o.Members == nil
	for i := range o.Machines {
		m := &o.Machines[i]
		if m.Exists = !m.Gone; !want.RepairOnly || !m.Checked {
			revived, m.Starting = revived || m.Starting, false
		}
		if !slices.Contains(step.Join, m.Name) {
			continue
		}
		if isControlPlane(*m) && !m.Joined && o.Members != nil {
			o.admit(m.Name)
		}
		if node := isControlPlane(*m) || isWorker(*m); node && !m.Joined {
			m.Tried, m.Stale = true, o.staleOnJoining(*m)
		}
		m.Joined, m.Checked, m.Ready = true, o.Restore != RestoreEtcd || !isControlPlane(*m), true
	}
	for i := range o.Retired {
		o.Retired[i].Exists = false
	}
	o.Retired = filter(o.Retired, func(m Machine) bool { return m.Tried && o.Initialised })
	switch {
	case step.CloudOnly:
		o.Unbuilt = o.Unbuilt && !want.CloudOnly
		return
	case o.Restore == RestoreEtcd:
		o.Restore = RestoreNodes
	default:
		o.Initialised, o.Unbuilt, o.Retired = true, false, nil
	}
	if revived {
		*o = o.Hopeful()
	}
}

// staleOnJoining knows that a worker joins no newer than the oldest control plane.
func (o *Observed) staleOnJoining(m Machine) Staleness {
	behind := filter(o.Machines, func(other Machine) bool { return isControlPlane(other) && other.Stale.Upgrade })
	if isWorker(m) && len(behind) > 0 && !o.Stale.Upgrade {
		return behind[0].Stale
	}
	return o.Stale
}
