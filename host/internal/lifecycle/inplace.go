package lifecycle

import (
	"cmp"
	"slices"
)

// nextOf picks the machine that was begun, and then one that is not ready: if the
// change is what broke it, no other machine gets that change.
func nextOf(machines []Machine) Machine {
	return slices.MinFunc(machines, func(a, b Machine) int {
		return cmp.Or(before(a.Updating, b.Updating), before(a.Cordoned, b.Cordoned), before(!a.Ready, !b.Ready))
	})
}

func (c cluster) updateControlPlane() *Step { return c.update(filter(c.Machines, isControlPlane)) }

// updateWorkers takes the bastion too.
func (c cluster) updateWorkers() *Step {
	return c.update(filter(c.Machines, func(m Machine) bool { return !isControlPlane(m) }))
}

// updatesFirst reports whether a machine is updated before it is checked, since its old
// settings may be what fails the check. Of two control planes, neither can be spared for that.
func (c cluster) updatesFirst(m Machine) bool {
	if m.Checked || !m.Joined || !isStale(m) || !c.Initialised || c.Restore != "" || c.want.RepairOnly || c.unwanted(m) != "" {
		return false
	}
	return !isControlPlane(m) || len(filter(c.Machines, func(other Machine) bool { return isControlPlane(other) && other.Joined })) != 2
}

func (c cluster) updateUnchecked(hasRole func(Machine) bool) func() *Step {
	return func() *Step {
		return c.update(filter(c.Machines, func(m Machine) bool { return hasRole(m) && c.updatesFirst(m) }))
	}
}

func (c cluster) update(machines []Machine) *Step {
	if machines = filter(machines, isStale); len(machines) == 0 || c.want.RepairOnly {
		return nil
	}
	m := nextOf(machines)
	if step := c.hold(m); step != nil {
		return step
	}
	if c.BackupDue {
		return &Step{Action: Backup, Reason: "an upgrade is about to begin"}
	}
	// A control plane that was drained for its update may have no API server until that ends.
	stranded := isControlPlane(m) && m.Updating && m.Cordoned && !c.API
	if step := c.drain(m, m.Stale.Reason); step != nil && m.Stale.Drain && !stranded {
		return step
	}
	return act(Update, m, m.Stale.Reason)
}

// resumeSole needs no quorum, since the work on the only control plane may be what ended it.
func (c cluster) resumeSole() *Step {
	// One that has yet to join counts only if etcd lists it. With no list, the update costs nothing, and may bring one back.
	machines := filter(c.Machines, func(m Machine) bool {
		_, listed := c.memberOf(m.Name)
		return isControlPlane(m) && (m.Joined || listed)
	})
	if len(machines) != 1 || c.want.RepairOnly {
		return nil
	}
	switch m := machines[0]; {
	case m.Updating && isStale(m):
		return act(Update, m, m.Stale.Reason)
	case m.Reboot && m.Cordoned && !c.Unbuilt:
		return wait(m.Name + " is not back from its reboot; if it is lost, " + mendByRestore)
	}
	return nil
}

func (c cluster) reboot() *Step {
	machines := filter(c.Machines, func(m Machine) bool { return m.Reboot })
	if len(machines) == 0 || c.want.RepairOnly {
		return nil
	}
	const reason = "a reboot was asked for"
	m := nextOf(machines)
	return cmp.Or(c.hold(m), c.drain(m, reason), act(Reboot, m, reason))
}

// hold keeps a control plane running while any other is in trouble.
func (c cluster) hold(m Machine) *Step {
	if !m.Checked {
		// Others that have never worked may be waiting for the same update.
		c.Machines = filter(c.Machines, func(other Machine) bool { return other.Checked })
	}
	if obstacle := c.unready(m.Name); isControlPlane(m) && obstacle != "" {
		return wait(m.Name + " cannot be spared: " + obstacle)
	}
	return nil
}
