package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

const (
	mendByRestore = "`slipway restore` makes a new control plane from a backup"
	mendByHeal    = "mend it, or let `slipway heal` replace it once it is due"
	noMemberList  = "no control plane gives etcd's list of members; check that this computer may reach their SSH ports, and see `slipway status`"
)

func names(machines []Machine) string {
	var all []string
	for _, m := range machines {
		all = append(all, m.Name)
	}
	return strings.Join(all, ", ")
}

func isVoter(m Member) bool { return !m.Learner }

func isHealthyVoter(m Member) bool { return m.Healthy && !m.Learner }

func (c cluster) memberOf(machine string) (Member, bool) {
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.Machine == machine }); i >= 0 {
		return c.Members[i], true
	}
	return Member{}, false
}

// inEtcd reports whether the machine's member is a healthy voter.
func (c cluster) inEtcd(m Machine) bool {
	member, _ := c.memberOf(m.Name)
	return isHealthyVoter(member)
}

// hasQuorum trusts the API server, which is not ready without etcd, only for want of a list.
func (c cluster) hasQuorum() bool {
	return slices.ContainsFunc(c.Members, isHealthyVoter) || c.Members == nil && c.API
}

// refuseLost stops everything once the servers that are left can never be a quorum.
func (c cluster) refuseLost() *Step {
	if c.hasQuorum() {
		return nil
	}
	voters := filter(c.Machines, func(m Machine) bool {
		member, listed := c.memberOf(m.Name)
		return isControlPlane(m) && (listed && isVoter(member) || c.Members == nil && m.Joined)
	})
	// One that was on its way out may be no member any more. Only etcd can tell, once the rest are started.
	if c.Members == nil && slices.ContainsFunc(voters, func(m Machine) bool { return m.Starting && !m.Gone }) {
		voters = filter(voters, func(m Machine) bool { return !m.Gone || !m.Cordoned })
	}
	gone := filter(voters, func(m Machine) bool { return m.Gone })
	cause := fmt.Sprintf("%d of %d control planes are gone (%s), so etcd has lost its quorum", len(gone), len(voters), names(gone))
	switch {
	case len(gone) == len(voters):
		cause = fmt.Sprintf("the control plane is gone (%s), and a new one would be an empty cluster", names(gone))
	case 2*len(gone) < len(voters):
		return nil
	}
	if c.want.Existing {
		return &Step{Action: Refuse, Reason: cause + "; " + mendByRestore + ", and `slipway destroy` lets you start anew"}
	}
	return &Step{Action: Refuse, Reason: cause + "; check that you are looking at the right cloud; if so, " + mendByRestore}
}

func (c cluster) needQuorum() *Step {
	if c.hasQuorum() {
		return nil
	}
	starting := filter(c.Machines, func(m Machine) bool { return isControlPlane(m) && m.Starting })
	if step := c.resumeSole(); step != nil && len(starting) == 0 {
		return step
	}
	if c.Unbuilt && !c.want.RepairOnly && (len(starting) > 0 || c.Members == nil) {
		return c.build() // a firewall may be what is in the way
	}
	// Only a quorum has a leader, so all the data is there, and a restore would lose some.
	if slices.ContainsFunc(c.Members, func(m Member) bool { return m.Leader }) {
		return &Step{Action: Refuse, Reason: "etcd has a leader but no healthy voter, as after an alarm; `slipway status` shows the cause and the mend"}
	}
	cause := "no control plane answers"
	if c.Members != nil {
		cause = "etcd has no quorum"
	}
	mend := "see `slipway status` and `slipway certs check`, and bring the machines back"
	if len(starting) > 0 {
		mend = "`slipway apply` starts " + names(starting)
	}
	return &Step{Action: Refuse, Reason: fmt.Sprintf("%s; %s; if they are lost, %s", cause, mend, mendByRestore)}
}

// mendWayIn comes before all else, since nothing can be seen or done without the bastion.
func (c cluster) mendWayIn() *Step {
	if step := c.mendBastion(); step != nil {
		return step
	}
	for _, m := range c.Machines {
		if m.Role == abi.RoleBastion && !m.Checked && !m.Gone && !c.isHeld(m.Pool) {
			return &Step{Action: Build, Join: []string{m.Name}}
		}
	}
	return nil
}

func (c cluster) mendBastion() *Step {
	for _, m := range c.Machines {
		if reason := c.unwanted(m); m.Role == abi.RoleBastion && reason != "" {
			return act(Retire, m, reason)
		}
	}
	for _, pool := range c.want.Pools {
		if pool.Role == abi.RoleBastion && !c.isHeld(pool.Name) && len(c.byPool[pool.Name]) == 0 {
			return c.add(pool, 1, "")
		}
	}
	return nil
}

// unfit says why the control plane, but for one machine, is not in full health.
func (c cluster) unfit(except string) string {
	if c.Members == nil {
		return noMemberList
	}
	for _, member := range c.Members {
		if !isHealthyVoter(member) && (except == "" || member.Machine != except) {
			return fmt.Sprintf("the etcd member %s is not a healthy voter; %s", cmp.Or(member.Machine, fmt.Sprintf("%x", member.ID)), mendByHeal)
		}
	}
	if !c.API && except == "" {
		return "the API server does not answer"
	}
	return ""
}

// unready is [cluster.unfit] for work that takes a machine's API server away too.
func (c cluster) unready(except string) string {
	for _, m := range filter(c.Machines, isControlPlane) {
		if m.Joined && !m.Ready && m.Name != except {
			return fmt.Sprintf("the control plane %s is not ready; %s", m.Name, mendByHeal)
		}
	}
	return c.unfit(except)
}

// spare says why etcd cannot do without a member.
func (c cluster) spare(member Member) string {
	voters := filter(c.Members, func(m Member) bool { return isVoter(m) && m.ID != member.ID })
	if healthy := len(filter(voters, isHealthyVoter)); 2*healthy <= len(voters) {
		return fmt.Sprintf("without %s, etcd would have %d healthy voters of %d, which is no quorum; bring the others back, or else %s",
			cmp.Or(member.Machine, "its stale member"), healthy, len(voters), mendByRestore)
	}
	return ""
}

// successor is a healthy voter to lead in a member's place: one that will stay, if there is any.
func (c cluster) successor(member Member) Member {
	candidates := filter(c.Members, func(m Member) bool { return isHealthyVoter(m) && m.ID != member.ID })
	stays := func(member Member) bool {
		return slices.ContainsFunc(c.Machines, func(m Machine) bool { return m.Name == member.Machine && c.unwanted(m) == "" })
	}
	return slices.MinFunc(candidates, func(a, b Member) int { return before(stays(a), stays(b)) })
}
