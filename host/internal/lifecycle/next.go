package lifecycle

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
)

// Next returns the one step to take now.
func Next(want Want, seen Observed) Step {
	c := survey(want, seen)
	switch {
	case seen.Restore == RestoreEtcd:
		return first(c.clearControlPlane, c.discard, c.deleteRetired, c.restart)
	case !seen.Initialised:
		return first(c.discard, c.deleteRetired, c.fill, c.buildPending)
	case want.CloudOnly:
		return first(c.refuseLost, c.discard, c.deleteRetired, c.fill, c.buildPending)
	}
	if step := cmp.Or(c.refuseLost(), c.mendWayIn(), c.needQuorum()); step != nil {
		return *step
	}
	step := first(
		c.rejoin, c.keepAddress,
		c.discard, c.repairControlPlane, c.repairWorkers, c.deleteRetired,
		c.fill, c.growControlPlane, c.buildPending, c.uncordon,
		c.updateUnchecked(isControlPlane), c.rollControlPlane, c.updateControlPlane,
		c.updateUnchecked(isWorker), c.rollWorkers, c.updateWorkers, c.reboot,
	)
	// A firewall, a stopped machine or a taint may be what stands in the way.
	if seen.Unbuilt && slices.Contains([]Action{Done, Wait, MoveLeader, Drain, Uncordon, Backup, Update, Reboot}, step.Action) {
		return *c.build()
	}
	return step
}

// cluster's rules each return a step, or nil if they have none to take.
type cluster struct {
	want Want
	Observed
	// byPool holds each pool's machines, and excess those by which it is over its
	// count, in the order in which they go.
	byPool, excess map[string][]Machine
	isExcess       map[string]bool
}

func survey(want Want, seen Observed) cluster {
	c := cluster{want, seen, map[string][]Machine{}, map[string][]Machine{}, map[string]bool{}}
	for _, m := range seen.Machines {
		c.byPool[m.Pool] = append(c.byPool[m.Pool], m)
	}
	for name, machines := range c.byPool {
		c.excess[name] = c.overCount(c.poolOf(machines[0]))
		for _, m := range c.excess[name] {
			c.isExcess[m.Name] = true
		}
	}
	return c
}

func (c cluster) isHeld(pool string) bool { return slices.Contains(c.want.Held, pool) }

func first(rules ...func() *Step) Step {
	for _, rule := range rules {
		if step := rule(); step != nil {
			return *step
		}
	}
	return Step{Action: Done}
}

func act(action Action, m Machine, reason string) *Step {
	return &Step{Action: action, Machine: m.Name, Reason: reason}
}

func wait(reason string) *Step { return &Step{Action: Wait, Reason: reason} }

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}

func isControlPlane(m Machine) bool { return m.Role == abi.RoleControlPlane }

func isWorker(m Machine) bool { return m.Role == abi.RoleWorker }

func isOutdated(m Machine) bool { return m.Outdated != "" }

func isStale(m Machine) bool { return m.Stale.Reason != "" }

// discard retires the machines that have nothing to lose: no pods, and no member of etcd.
func (c cluster) discard() *Step {
	for _, m := range c.Machines {
		if c.Initialised && m.Tried && (isControlPlane(m) || !m.Gone) {
			continue
		}
		if reason := c.unwanted(m); reason != "" {
			return act(Retire, m, reason)
		}
	}
	return nil
}

// deleteRetired comes before any machine is added, so that a pool stays within its
// bounds. A bastion goes only as its successor comes, since all else is reached through it.
func (c cluster) deleteRetired() *Step {
	if !slices.ContainsFunc(c.Retired, func(m Machine) bool { return m.Exists && m.Role != abi.RoleBastion }) {
		return nil
	}
	return &Step{Action: Build, CloudOnly: true}
}

// fill brings pools up to their counts. Workers wait for an update of the control
// plane, so that they need none themselves.
func (c cluster) fill() *Step {
	held := !c.want.RepairOnly && !c.want.CloudOnly && slices.ContainsFunc(filter(c.Machines, isControlPlane), isStale)
	for _, pool := range c.want.Pools {
		if c.isHeld(pool.Name) || c.Initialised && (pool.Role == abi.RoleControlPlane || pool.Role == abi.RoleWorker && held) {
			continue
		}
		if missing := c.missing(pool); missing > 0 {
			return c.add(pool, missing, "")
		}
	}
	return nil
}

func (c cluster) buildPending() *Step {
	step := c.build()
	unmade := slices.ContainsFunc(c.Machines, func(m Machine) bool { return !m.Exists && !m.Gone && !c.isHeld(m.Pool) })
	retired := slices.ContainsFunc(c.Retired, func(m Machine) bool { return m.Exists || !c.want.CloudOnly })
	if c.Unbuilt || unmade || retired || len(step.Join) > 0 {
		return step
	}
	return nil
}

func (c cluster) build() *Step {
	step := &Step{Action: Build, CloudOnly: c.want.CloudOnly}
	// Whatever joined now would get the settings that are about to be corrected.
	if step.CloudOnly || slices.ContainsFunc(c.Machines, func(m Machine) bool { return isControlPlane(m) && c.updatesFirst(m) }) {
		return step
	}
	// A running etcd takes one new member at a time. In a new cluster, the build itself sees to that.
	room := c.Initialised && c.unfit("") == ""
	for _, m := range c.Machines {
		if m.Checked || m.Gone || c.isHeld(m.Pool) || c.unwanted(m) != "" {
			continue
		}
		// A drained node may be the only one on which the DNS that its check needs can run.
		if m.Joined && (c.updatesFirst(m) || c.isThrough(m)) {
			continue
		}
		switch {
		case !isControlPlane(m) || m.Joined:
		case !c.Initialised:
			if step.Start == "" {
				step.Start = m.Name
			}
		case !room:
			continue
		default:
			room = false
		}
		step.Join = append(step.Join, m.Name)
	}
	return step
}

func (c cluster) drain(m Machine, reason string) *Step {
	switch {
	case m.Drained || m.Gone || !m.Tried:
		return nil
	case !c.API:
		return wait("the API server does not answer, so " + m.Name + " cannot be drained")
	}
	return act(Drain, m, reason)
}

// isThrough reports whether a cordoned machine has had its change, or that was called off.
func (c cluster) isThrough(m Machine) bool {
	return m.Cordoned && !m.Gone && !m.Stale.Drain && !m.Reboot && m.Unhealthy == "" && !c.isLeaving(m) && !c.isHeld(m.Pool) && c.API
}

func (c cluster) uncordon() *Step {
	if i := slices.IndexFunc(c.Machines, c.isThrough); i >= 0 {
		return act(Uncordon, c.Machines[i], "")
	}
	return nil
}
