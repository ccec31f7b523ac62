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
		if reason := c.unwanted(m); c.want.Pinned && m.Joined && reason != "" {
			return &Step{Action: Refuse, Reason: m.Name + " would have to be replaced, since " + reason +
				`; with api.load_balancer = "none" that would change the API server's address, so undo that change, or make a new cluster`}
		}
	}
	return nil
}

// repairControlPlane removes what is broken, one at a time, before anything is added.
func (c cluster) repairControlPlane() *Step {
	machines := filter(c.Machines, isControlPlane)
	for _, member := range c.Members {
		if member.Machine != "" {
			continue
		}
		if member.Healthy && isVoter(member) {
			return &Step{Action: Refuse, Reason: "etcd has a healthy member that is none of the cluster's machines, so the state is probably an old copy; restore the newest state, or remove that member yourself"}
		}
		if reason := c.spare(member); reason != "" {
			return wait(reason)
		}
		return &Step{Action: RemoveMember, Member: member.ID, Reason: "no machine has it"}
	}
	for _, m := range machines {
		// Once its member is removed, nothing else would show that its data is of no use.
		if _, listed := c.memberOf(m.Name); listed && !m.Joined && !m.Replace {
			return act(Condemn, m, "its join stopped after it had become a member of etcd")
		}
	}
	for _, m := range machines {
		if reason := c.unwanted(m); !m.Joined && reason != "" {
			return c.removeControlPlane(m, reason)
		}
	}
	for _, m := range machines {
		if _, listed := c.memberOf(m.Name); m.Joined && !listed && c.Members != nil {
			return c.removeControlPlane(m, cmp.Or(c.unwanted(m), "it is no member of etcd any more"))
		}
	}

	broken := filter(machines, func(m Machine) bool { return m.Unhealthy != "" || m.Gone && !c.want.RepairOnly })
	if len(broken) == 0 {
		return nil
	}
	m := slices.MinFunc(broken, func(a, b Machine) int { return cmp.Or(before(a.Gone, b.Gone), a.Rank-b.Rank) })
	if len(machines) == 1 {
		return &Step{Action: Refuse, Reason: "the only control plane, " + m.Name + ", is unhealthy: " + c.unwanted(m) +
			"; `slipway replace " + m.Name + "` moves its data to a new machine while its etcd runs, and otherwise " + mendByRestore}
	}
	if c.Members != nil && !slices.ContainsFunc(machines, func(other Machine) bool { return other.Name != m.Name && other.Ready && c.inEtcd(other) }) {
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
	if len(machines) == pool.Count && slices.ContainsFunc(machines, isOutdated) && !c.want.RepairOnly {
		return "it takes the place of an outdated machine", true
	}
	return "", len(machines) < pool.Count
}

func (c cluster) growControlPlane() *Step {
	joining := slices.ContainsFunc(c.Machines, func(m Machine) bool { return isControlPlane(m) && !m.Checked && c.unwanted(m) == "" })
	if reason, short := c.shortfall(); short && !joining && c.unfit("") == "" {
		return c.add(c.controlPlane(), 1, reason)
	}
	return nil
}

// rollControlPlane waits for what could not be added, and removes what is over the count.
func (c cluster) rollControlPlane() *Step {
	_, short := c.shortfall()
	if short || slices.ContainsFunc(c.Machines, func(m Machine) bool { return isControlPlane(m) && !m.Joined && !m.Gone }) {
		return wait("no control plane can join: " + c.unfit(""))
	}
	excess := c.excess(c.controlPlane())
	if len(excess) == 0 || c.want.RepairOnly {
		return nil
	}
	m := excess[0]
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
