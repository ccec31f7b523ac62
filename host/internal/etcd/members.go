package etcd

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Member is a member of etcd.
type Member struct {
	ID uint64
	// Name is empty until it has started, Machine if none of the machines has it,
	// and Version if it does not answer.
	Name, Machine, Version string
	Learner                bool
	// Healthy says that it answers a linearizable read, with no alarm raised. A
	// learner need only answer. If no member has a quorum, none is healthy or leads.
	Healthy bool
	Leader  bool
	// Fault says why it is not healthy.
	Fault string
}

// Members returns etcd's own list, by machine. It fails only if no member gives one.
func (c *Cluster) Members(ctx context.Context) ([]Member, error) {
	views, _ := c.survey(ctx, func(view) bool { return false })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	chosen, err := best(views)
	if err != nil {
		return nil, err
	}
	var members []Member
	for _, e := range chosen.list {
		member := Member{ID: e.ID, Name: e.Name, Learner: e.Learner, Leader: chosen.quorum && chosen.Leader == e.ID}
		if i := slices.IndexFunc(views, func(v view) bool { return v.Header.Member == e.ID }); i >= 0 {
			member.Machine, member.Version, member.Fault = views[i].machine.Name, views[i].Version, views[i].fault(chosen.quorum)
		} else {
			member.Machine = c.owner(e)
			member.Fault = silence(member, views)
		}
		member.Healthy = member.Fault == ""
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(strings.Compare(a.Machine, b.Machine), cmp.Compare(a.ID, b.ID)) })
	return members, nil
}

// fault is that of a member which has answered.
func (v view) fault(clusterHasQuorum bool) string {
	var alarms []string
	for _, text := range v.Errors {
		if _, alarm, found := strings.Cut(text, "alarm:"); found && !slices.Contains(alarms, strings.TrimSpace(alarm)) {
			alarms = append(alarms, strings.TrimSpace(alarm))
		}
	}
	switch {
	case v.err != nil:
		return v.err.Error()
	case !clusterHasQuorum:
		return "it answers, but etcd has no quorum"
	case len(alarms) > 0 && !v.Learner:
		return "etcd has raised the alarm " + strings.Join(alarms, " and ") + "; mend its cause, then run `etcdctl alarm disarm`"
	}
	return ""
}

// silence says why a member has not answered.
func silence(member Member, views []view) string {
	i := slices.IndexFunc(views, func(v view) bool { return v.machine.Name == member.Machine })
	switch {
	case member.Machine == "":
		return "it belongs to none of the cluster's machines"
	case i < 0:
		return "its machine is gone"
	case member.Name == "":
		return "it has not started"
	case views[i].Header.Member != 0:
		return "its machine runs another etcd"
	case views[i].err != nil:
		return views[i].err.Error()
	}
	return "it does not answer"
}

// owner finds the machine of a member that does not answer. A cloud may give a new
// machine the address of one that is gone, and a name made from that address too. A
// member that has started is then the older machine's, and any other the newer's.
func (c *Cluster) owner(e entry) (name string) {
	for _, machine := range c.machines {
		switch {
		case e.Name == "" && e.at(machine.IP):
			name = machine.Name
		case e.Name == "" || e.Name != machine.Node:
		case e.at(machine.IP):
			return machine.Name
		default: // its address has changed
			name = cmp.Or(name, machine.Name)
		}
	}
	return name
}

func (e entry) at(ip string) bool {
	want, err := netip.ParseAddr(ip)
	return err == nil && slices.ContainsFunc(e.PeerURLs, func(peer string) bool {
		parsed, err := url.Parse(peer)
		if err != nil {
			return false
		}
		have, _ := netip.ParseAddr(parsed.Hostname())
		return have == want
	})
}
