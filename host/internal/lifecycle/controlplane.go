package lifecycle

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
)

func (c cluster) controlPlane() Pool {
	return c.want.Pools[slices.IndexFunc(c.want.Pools, func(p Pool) bool { return p.Role == abi.RoleControlPlane })]
}

func (c cluster) keepAddress() *Step {
	for _, m := range filter(c.Machines, isControlPlane) {
		switch reason := c.unwanted(m); {
		case !m.Joined || reason == "":
		case m.HasAddress:
			return &Step{Action: Refuse, Reason: m.Name + " would have to leave the cluster, since " + reason +
				", but the API server's address is its own; undo that change, or use `slipway restore`, which sets it up afresh from a backup"}
		case c.want.Pinned:
			return &Step{Action: Refuse, Reason: m.Name + " would have to be replaced, since " + reason +
				`; with api.load_balancer = "none" that would change the API server's address, so undo that change, or make a new cluster`}
		}
	}
	return nil
}

// repairControlPlane removes what is broken, one at a time, before anything is added.
// A member that cannot be spared yet gives way to one that can, which may free it.
func (c cluster) repairControlPlane() *Step {
	if c.isHeld(c.controlPlane().Name) {
		return nil
	}
	var obstacle *Step
	for _, step := range slices.Concat(c.strangers(), c.leftovers(), []*Step{c.removeBroken()}) {
		if step != nil && step.Action != Wait {
			return step
		}
		obstacle = cmp.Or(obstacle, step)
	}
	return obstacle
}

// strangers has a step for each member of etcd that no machine has.
func (c cluster) strangers() (steps []*Step) {
	for _, member := range c.Members {
		switch obstacle := c.spare(member); {
		case member.Machine != "":
		case isHealthyVoter(member) || member.Leader:
			return []*Step{{Action: Refuse, Reason: "etcd has a healthy member that is none of the cluster's machines, so the state is probably an old copy; " +
				"if another command was at work meanwhile, run this one again, and otherwise restore the newest state, or remove that member yourself"}}
		case obstacle != "":
			steps = append(steps, wait(obstacle))
		default:
			steps = append(steps, &Step{Action: RemoveMember, Member: member.ID, Reason: "no machine has it"})
		}
	}
	return steps
}

// leftovers has a step for each control plane that is half added, or half removed.
func (c cluster) leftovers() (steps []*Step) {
	for _, m := range filter(c.Machines, isControlPlane) {
		_, listed := c.memberOf(m.Name)
		switch reason := c.unwanted(m); {
		case listed && !m.Joined && !m.Replace:
			// Once its member is removed, nothing else would show that its data is of no use.
			return []*Step{act(Condemn, m, "its join stopped after it had become a member of etcd")}
		case !m.Joined && reason != "":
			steps = append(steps, c.removeControlPlane(m, reason))
		case m.Joined && !listed && c.Members != nil:
			steps = append(steps, c.removeControlPlane(m, cmp.Or(reason, "it is no member of etcd any more")))
		}
	}
	return steps
}

func (c cluster) removeBroken() *Step {
	machines := filter(c.Machines, isControlPlane)
	broken := filter(machines, func(m Machine) bool {
		// No successor could join while the member of one that is to be replaced is down.
		dead := m.Gone || (m.Replace || c.want.Existing && c.isExcess[m.Name]) && c.Members != nil && !c.inEtcd(m)
		return m.Joined && (m.Unhealthy != "" || dead && !c.want.RepairOnly)
	})
	if len(broken) == 0 {
		return nil
	}
	// Whatever its rank, a member that still votes stays until the dead ones are out,
	// since no machine could join in its place before then.
	m := slices.MinFunc(broken, func(a, b Machine) int {
		return cmp.Or(before(a.Gone, b.Gone), before(!c.inEtcd(a), !c.inEtcd(b)), a.Rank-b.Rank)
	})
	_, short := c.shortfall()
	sound := func(other Machine) bool {
		return other.Name != m.Name && other.Unhealthy == "" && other.Ready && c.inEtcd(other)
	}
	switch obstacle := c.unfit(m.Name); {
	case c.Members == nil:
		return wait(noMemberList)
	case len(machines) == 1 && !short:
		return &Step{Action: Refuse, Reason: "the only control plane, " + m.Name + ", is unhealthy: " + c.unwanted(m) +
			"; `slipway replace " + m.Name + "` moves its data to a new machine while its etcd runs, and otherwise " + mendByRestore}
	case c.inEtcd(m) && obstacle != "":
		return wait(m.Name + " cannot be spared: " + obstacle)
	case c.inEtcd(m) && (short || c.joining()):
		return nil // its vote is needed until the last machine is in
	case !slices.ContainsFunc(machines, sound):
		return wait("no other control plane is fully healthy, so " + m.Name + " is kept; see `slipway status`")
	}
	return c.removeControlPlane(m, c.unwanted(m))
}

// removeControlPlane is asked again before each of its steps, and so checks etcd again after the drain.
func (c cluster) removeControlPlane(m Machine, reason string) *Step {
	if c.Members == nil {
		return wait(noMemberList)
	}
	member, listed := c.memberOf(m.Name)
	if !listed {
		return cmp.Or(c.drain(m, reason), act(Retire, m, reason))
	}
	if obstacle := c.spare(member); obstacle != "" {
		return wait(obstacle)
	}
	if member.Leader && member.Healthy {
		return &Step{Action: MoveLeader, Machine: m.Name, Member: c.successor(member).ID, Reason: reason}
	}
	return cmp.Or(c.drain(m, reason), &Step{Action: RemoveMember, Machine: m.Name, Member: member.ID, Reason: reason})
}

// shortfall says why the control plane needs one more machine, if it does.
func (c cluster) shortfall() (reason string, short bool) {
	pool, machines := c.controlPlane(), filter(c.Machines, isControlPlane)
	if c.want.Existing {
		return "", c.missing(pool) > 0 && !c.isHeld(pool.Name)
	}
	if len(machines) == pool.Count && slices.ContainsFunc(machines, isOutdated) && !c.want.RepairOnly {
		return "it takes the place of an outdated machine", true
	}
	return "", len(machines) < pool.Count && !c.isHeld(pool.Name)
}

// joining reports whether a control plane is on its way in.
func (c cluster) joining() bool {
	return slices.ContainsFunc(c.Machines, func(m Machine) bool { return isControlPlane(m) && !m.Checked && !m.Gone && c.unwanted(m) == "" })
}

func (c cluster) growControlPlane() *Step {
	if reason, short := c.shortfall(); short && !c.joining() && c.unfit("") == "" {
		return c.add(c.controlPlane(), 1, reason)
	}
	return nil
}

// rollControlPlane waits for what could not be added, and removes what is over the count.
func (c cluster) rollControlPlane() *Step {
	_, short := c.shortfall()
	if short || slices.ContainsFunc(c.Machines, func(m Machine) bool { return isControlPlane(m) && !m.Joined && !m.Gone && !c.isHeld(m.Pool) }) {
		return wait("no control plane can join: " + c.unfit(""))
	}
	excess := c.excess[c.controlPlane().Name]
	if len(excess) == 0 || c.want.RepairOnly || c.awaitsWorker() {
		return nil
	}
	m := excess[0]
	if c.want.Existing && len(c.byPool[m.Pool]) == 1 {
		return &Step{Action: Refuse, Reason: m.Name + " would have to be reset, since " + c.unwanted(m) +
			", but it is the only control plane, and etcd's data would go with it; undo that change, or use `slipway restore`, which sets it up afresh from a backup"}
	}
	if obstacle := c.unready(m.Name); obstacle != "" && m.Ready && c.inEtcd(m) {
		return wait(m.Name + " cannot be spared: " + obstacle)
	}
	return c.removeControlPlane(m, c.unwanted(m))
}

// clearControlPlane needs no quorum: the backup holds what these machines did.
func (c cluster) clearControlPlane() *Step {
	for _, m := range filter(c.Machines, isControlPlane) {
		if m.Replace || m.Gone {
			return act(Retire, m, cmp.Or(m.Outdated, reasonGone))
		}
	}
	return nil
}

// restart is the only rule that starts an etcd in a cluster that has had one.
func (c cluster) restart() *Step {
	if step := c.mendBastion(); step != nil {
		return step
	}
	machines := filter(c.Machines, isControlPlane)
	if len(machines) == 0 {
		return c.add(c.controlPlane(), 1, "")
	}
	step := &Step{Action: Build, Start: machines[0].Name}
	for _, m := range c.Machines {
		if m.Name == step.Start || m.Role == abi.RoleBastion && !m.Checked {
			step.Join = append(step.Join, m.Name)
		}
	}
	return step
}

func (c cluster) rejoin() *Step {
	if c.Restore != RestoreNodes {
		return nil
	}
	return &Step{Action: Rejoin}
}
