package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
)

// ExemptAnnotation on a Node, with any value, keeps its machine from being judged.
const ExemptAnnotation = "slipway/skip-heal"

const (
	// settling is the most that a kubelet is given to correct what its Node has said
	// since before the API server returned. It reports every ten seconds.
	settling = time.Minute
	// warmUp is how long a new control plane's components may take to be ready, after it has joined.
	warmUp = 2 * time.Minute
	// The wait before a replacement is itself replaced doubles from the first to the last.
	firstBackOff, lastBackOff = time.Minute, time.Hour
	// proven is how long a replacement must last for its failure to count as a first.
	proven = 2 * lastBackOff
)

// Policy is the cluster file's [health] table.
type Policy struct {
	// UnhealthyAfter is how long a control plane's etcd member or components may fail.
	UnhealthyAfter time.Duration
	// Rules include those for Ready.
	Rules []Rule
	// StartupTimeout is how long a machine may take to become a node. Zero is for ever.
	StartupTimeout time.Duration
	Breaker        Breaker
}

// Rule is a condition that a Node may not be in for longer than Timeout.
type Rule struct {
	Type, Status string
	Timeout      time.Duration
}

// Checkup is what the health rules are told.
type Checkup struct {
	Now time.Time
	// Started is when the control plane was started, or last restored.
	Started time.Time
	// API says that the API server answers. Without it, no machine has a Node.
	API bool
	// Watched is since when a controller manager has watched the Nodes without a
	// break, if that is known. An outage of the API server is such a break.
	Watched  time.Time
	Pools    []Pool
	Machines []Vitals
}

// Vitals are the signs of one machine's health.
type Vitals struct {
	Name, Pool string
	Role       abi.Role
	// Created is when its server was first seen, or zero if that is yet to be made.
	Created time.Time
	// Gone says that its server has been deleted, and Checked that it once ran a pod.
	Gone, Checked bool
	// Repairs counts the unhealthy machines in a row whose place it has taken.
	Repairs int

	HasNode, Exempt bool
	// Registered is when its Node was made.
	Registered time.Time
	Conditions []Condition
	// Etcd and Component belong to a control plane that has joined.
	Etcd, Component Fault
}

// Condition is one of a Node's conditions.
type Condition struct {
	Type, Status string
	Since        time.Time
}

// Fault is something that does not work. Its zero value is none.
type Fault struct {
	Reason string
	// Since is zero if nothing tells when it began. It is then taken to be new.
	Since time.Time
}

// The order in which unhealthy control planes are repaired. Among equals, the oldest is first.
const (
	RankNoNode = iota
	RankEtcd
	RankComponent
	RankOther
)

// Finding is what is wrong with one machine, and what follows from that.
type Finding struct {
	Machine, Pool string
	Reason        string
	Rank          int
	// Due is when it has been unhealthy for long enough, with any back-off.
	Due time.Time
	// Repairs is what its replacement's [Vitals.Repairs] becomes. Above 1, it backs off.
	Repairs int
	// Repair says that it is to be replaced now.
	Repair bool
	// Held, if set, is why it is left alone although it is due.
	Held string
	// Untimed says that nothing tells how long it has been so, and Due assumes the least.
	Untimed bool
}

// Judge returns a finding for each unhealthy machine, in the order of c.Machines.
func Judge(p Policy, c Checkup) []Finding {
	var findings []Finding
	machines, unhealthy := map[string]int{}, map[string]int{}
	for _, m := range c.Machines {
		machines[m.Pool]++
		if f, ok := p.examine(c, m); ok {
			// Those not yet due count too. Or the first victim of a wide outage would be
			// replaced in the seconds before the others came due. But components restart
			// whenever etcd loses a leader, which must not keep that one from being replaced.
			if f.Rank != RankComponent || !c.Now.Before(f.Due) {
				unhealthy[m.Pool]++
			}
			findings = append(findings, f)
		}
	}
	for i := range findings {
		f := &findings[i]
		if c.Now.Before(f.Due) {
			continue
		}
		// A pool that is about to be dropped is no longer listed.
		var pool Pool
		if at := slices.IndexFunc(c.Pools, func(p Pool) bool { return p.Name == f.Pool }); at >= 0 {
			pool = c.Pools[at]
		}
		switch pool.Role {
		case abi.RoleBastion:
			// It holds nothing, and the other machines cannot be seen without it.
		case abi.RoleControlPlane:
			if machines[f.Pool] == 1 {
				f.Held = "the only control plane is never deleted to be repaired, since etcd's data would go with it; use `slipway reboot` or `slipway replace`, or if it is lost, `slipway restore`"
				break
			}
			fallthrough
		default:
			f.Held = p.Breaker.open(f.Pool, unhealthy[f.Pool], max(pool.Count, machines[f.Pool]))
		}
		f.Repair = f.Held == ""
	}
	return findings
}

// symptom is one thing that is wrong with a machine.
type symptom struct {
	reason     string
	rank       int
	since, due time.Time
	untimed    bool
}

func (p Policy) examine(c Checkup, m Vitals) (Finding, bool) {
	symptoms := p.symptoms(c, m)
	if len(symptoms) == 0 {
		return Finding{}, false
	}
	first := slices.MinFunc(symptoms, func(a, b symptom) int { return a.due.Compare(b.due) })
	f := Finding{
		Machine: m.Name, Pool: m.Pool, Reason: first.reason, Due: first.due, Untimed: first.untimed, Repairs: m.Repairs + 1,
		Rank: slices.MinFunc(symptoms, func(a, b symptom) int { return cmp.Compare(a.rank, b.rank) }).rank,
	}
	if m.Checked && cmp.Or(first.since, c.Now).Sub(m.Created) >= proven {
		f.Repairs = 1
	}
	if f.Repairs > 1 {
		f.Due = latest(f.Due, m.Created).Add(backOff(m.Repairs))
	}
	return f, true
}

func backOff(repairs int) time.Duration {
	wait := firstBackOff
	for ; repairs > 1 && wait < lastBackOff; repairs-- {
		wait *= 2
	}
	return min(wait, lastBackOff)
}

func (p Policy) symptoms(c Checkup, m Vitals) []symptom {
	switch {
	case m.Exempt, m.Role == abi.RoleWorker && !c.API:
		return nil
	case m.Gone:
		return []symptom{{reason: "its server is gone", rank: RankNoNode}}
	case m.Role == abi.RoleBastion, !c.API, m.Created.IsZero() && !m.Checked:
		return nil
	case m.Checked && !m.HasNode:
		return []symptom{{reason: "its Node is gone", rank: RankNoNode}}
	}

	var found []symptom
	lasting := func(fault Fault, rank int, timeout time.Duration) {
		if fault.Reason == "" {
			return
		}
		// A restored Node says what it said when the backup was taken.
		since := latest(cmp.Or(fault.Since, c.Now), c.Started)
		due := latest(since.Add(timeout), c.Watched.Add(min(timeout, settling)))
		found = append(found, symptom{fault.Reason, rank, since, due, fault.Since.IsZero()})
	}
	for _, rule := range p.Rules {
		for _, has := range m.Conditions {
			if has.Type == rule.Type && has.Status == rule.Status {
				lasting(Fault{fmt.Sprintf("its Node has %s=%s", has.Type, has.Status), has.Since}, RankOther, rule.Timeout)
			}
		}
	}
	lasting(m.Etcd, RankEtcd, p.UnhealthyAfter)
	if c.Now.Sub(m.Registered) >= warmUp {
		lasting(m.Component, RankComponent, p.UnhealthyAfter)
	}
	if m.Checked {
		return found
	}

	// Every new node is unready at first, so only the start-up timeout judges it.
	deadline := latest(m.Created, c.Started).Add(p.StartupTimeout)
	switch {
	case p.StartupTimeout == 0 && !m.HasNode, c.Now.Before(deadline):
		return nil
	case !m.HasNode:
		return []symptom{{reason: "it had no Node " + Span(p.StartupTimeout) + " after it started", rank: RankNoNode, due: deadline}}
	}
	return found
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
