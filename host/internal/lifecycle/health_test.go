package lifecycle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

const day = 24 * time.Hour

var now = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

func policy() lifecycle.Policy {
	return lifecycle.Policy{UnhealthyAfter: 5 * time.Minute, StartupTimeout: 10 * time.Minute, Rules: []lifecycle.Rule{
		{Type: "DiskPressure", Status: "True", Timeout: 20 * time.Minute},
		{Type: "Ready", Status: "False", Timeout: 5 * time.Minute},
		{Type: "Ready", Status: "Unknown", Timeout: 5 * time.Minute},
	}}
}

// checkup is of a healthy pool that has run for a day.
func checkup(role abi.Role, size int) lifecycle.Checkup {
	c := lifecycle.Checkup{Now: now, Started: ago(day), Watched: ago(day), API: true, Pools: []lifecycle.Pool{{Name: "p", Role: role, Count: size}}}
	for i := range size {
		c.Machines = append(c.Machines, lifecycle.Vitals{
			Name: fmt.Sprint("m", i), Pool: "p", Role: role, Created: ago(day), Checked: true, HasNode: role != abi.RoleBastion,
			Conditions: []lifecycle.Condition{{Type: "Ready", Status: "True", Since: ago(day)}, {Type: "DiskPressure", Status: "False", Since: ago(day)}},
		})
	}
	return c
}

// patient is one machine under the rules, with ways to make it ill.
type patient struct {
	*lifecycle.Vitals
	cluster *lifecycle.Checkup
	policy  *lifecycle.Policy
}

func (p patient) has(condition, status string, since time.Duration) {
	p.Conditions = append(p.Conditions, lifecycle.Condition{Type: condition, Status: status, Since: ago(since)})
}

func (p patient) starting(since time.Duration) {
	p.Checked, p.HasNode, p.Conditions, p.Created = false, false, nil, ago(since)
}

func TestJudgeOneMachine(t *testing.T) {
	const worker, controlPlane, m = abi.RoleWorker, abi.RoleControlPlane, time.Minute
	for _, c := range []struct {
		name string
		role abi.Role
		ail  func(patient)
		want string
	}{
		{"healthy", worker, func(patient) {}, ""},
		{"not yet due", worker, func(p patient) { p.has("Ready", "False", 5*m-time.Second) }, "in 1s: its Node has Ready=False"},
		{"just due", worker, func(p patient) { p.has("Ready", "Unknown", 5*m) }, "repair 1: its Node has Ready=Unknown"},
		{"a condition's own timeout", worker, func(p patient) { p.has("DiskPressure", "True", 6*m) }, "in 14m: its Node has DiskPressure=True"},
		{"a condition with no rule", worker, func(p patient) { p.has("PIDPressure", "True", day) }, ""},
		{"the first to be due", worker, func(p patient) { p.has("DiskPressure", "True", 10*m); p.has("Ready", "False", m) }, "in 4m: its Node has Ready=False"},
		{"no Node", worker, func(p patient) { p.HasNode = false }, "repair 1: its Node is gone"},
		{"no server", worker, func(p patient) { p.Gone = true }, "repair 1: its server is gone"},
		{"exempt", worker, func(p patient) { p.Exempt, p.Gone = true, true }, ""},

		{"starting", worker, func(p patient) { p.starting(9 * m) }, ""},
		{"starting, and unready as all are", worker, func(p patient) { p.starting(9 * m); p.HasNode = true; p.has("Ready", "False", 8*m) }, ""},
		{"never ready", worker, func(p patient) { p.starting(10 * m); p.HasNode = true; p.has("Ready", "False", 8*m) }, "repair 1: its Node has Ready=False"},
		{"ready, but yet to run a pod", worker, func(p patient) { p.Checked = false }, ""},
		{"never started", worker, func(p patient) { p.starting(10 * m) }, "repair 1: it had no Node 10m after it started"},
		{"made before the control plane", worker, func(p patient) { p.starting(day); p.cluster.Started = ago(9 * m) }, ""},
		{"no start-up timeout", worker, func(p patient) { p.starting(day); p.policy.StartupTimeout = 0 }, ""},
		{"yet to be made", worker, func(p patient) { p.starting(0); p.Created = time.Time{} }, ""},

		{"a worker with no API server", worker, func(p patient) { p.Gone, p.cluster.API = true, false }, ""},
		{"a control plane with no API server", controlPlane, func(p patient) { p.HasNode, p.cluster.API = false, false }, ""},
		{"a control plane gone, with no API server", controlPlane, func(p patient) { p.Gone, p.cluster.API = true, false }, "repair 1: its server is gone"},
		{"a bastion", abi.RoleBastion, func(patient) {}, ""},
		{"a bastion gone, with no API server", abi.RoleBastion, func(p patient) { p.Gone, p.cluster.API = true, false }, "repair 1: its server is gone"},
		{"just after an outage", worker, func(p patient) { p.has("Ready", "False", 60*m); p.cluster.Watched = ago(10 * time.Second) }, "in 50s: its Node has Ready=False"},
		{"a minute after an outage", worker, func(p patient) { p.has("Ready", "False", 60*m); p.cluster.Watched = ago(m) }, "repair 1: its Node has Ready=False"},
		{"after a restore", worker, func(p patient) { p.has("Ready", "False", day); p.cluster.Started = ago(2 * m) }, "in 3m: its Node has Ready=False"},

		{"etcd, on a ready Node", controlPlane, func(p patient) { p.Etcd = lifecycle.Fault{Reason: "etcd", Since: ago(5 * m)} }, "repair 1: etcd"},
		{"a component that restarts", controlPlane, func(p patient) { p.Component = lifecycle.Fault{Reason: "scheduler", Since: ago(m)} }, "in 4m: scheduler"},
		{"a component that is yet to start", controlPlane, func(p patient) { p.Component.Reason, p.Registered = "scheduler", ago(m) }, ""},
		{"a fault with no date", controlPlane, func(p patient) { p.Etcd.Reason = "etcd" }, "in 5m, untimed: etcd"},

		{"a replacement fails", worker, func(p patient) { p.starting(10 * m); p.Repairs = 1 }, "in 1m: it had no Node 10m after it started"},
		{"the third fails", worker, func(p patient) { p.starting(14 * m); p.Repairs = 3 }, "repair 4: it had no Node 10m after it started"},
		{"the fourth fails", worker, func(p patient) { p.starting(14 * m); p.Repairs = 4 }, "in 4m: it had no Node 10m after it started"},
		{"the hundredth fails", worker, func(p patient) { p.starting(10 * m); p.Repairs = 100 }, "in 1h: it had no Node 10m after it started"},
		{"a replacement vanishes", worker, func(p patient) { p.Gone, p.Created, p.Repairs = true, ago(m), 2 }, "in 1m: its server is gone"},
		{"a replacement failed early, long ago", worker, func(p patient) { p.has("Ready", "False", day-m); p.Repairs = 5 }, "repair 6: its Node has Ready=False"},
		{"a replacement that lasted", worker, func(p patient) { p.has("Ready", "False", 5*m); p.Repairs = 5 }, "repair 1: its Node has Ready=False"},
	} {
		cluster, rules := checkup(c.role, 3), policy()
		c.ail(patient{&cluster.Machines[0], &cluster, &rules})
		got := ""
		for _, f := range lifecycle.Judge(rules, cluster) {
			switch {
			case f.Repair:
				got += fmt.Sprintf("repair %d: %s", f.Repairs, f.Reason)
			case f.Untimed:
				got += fmt.Sprintf("in %s, untimed: %s", lifecycle.Span(f.Due.Sub(now)), f.Reason)
			default:
				got += fmt.Sprintf("in %s: %s", lifecycle.Span(f.Due.Sub(now)), f.Reason)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBreaker(t *testing.T) {
	number := func(n int) lifecycle.Breaker { return lifecycle.Breaker{Kind: lifecycle.ByNumber, Most: n} }
	percent := func(n int) lifecycle.Breaker { return lifecycle.Breaker{Kind: lifecycle.ByPercent, Most: n} }
	span := lifecycle.Breaker{Kind: lifecycle.ByRange, Least: 3, Most: 5}
	for _, c := range []struct {
		breaker                       lifecycle.Breaker
		size, gone, notYetDue, exempt int
		// held is a part of the reason, or empty if all that are gone are repaired.
		held string
	}{
		{size: 1, gone: 1},
		{size: 2, gone: 2, held: "2 of 2 machines unhealthy and max_unhealthy allows 1"},
		{size: 6, gone: 2},
		{size: 6, gone: 3, held: "allows 2 (by default"},
		{size: 6, gone: 1, notYetDue: 2, held: "3 of 6"},
		{size: 6, gone: 2, exempt: 2},
		{breaker: number(0), size: 6, gone: 1, held: "allows 0"},
		{breaker: number(3), size: 3, gone: 3},
		{breaker: percent(40), size: 6, gone: 2},
		{breaker: percent(40), size: 2, gone: 1, held: "allows 0 (40%, rounded down)"},
		{breaker: percent(100), size: 4, gone: 4},
		{breaker: span, size: 9, gone: 2, held: "unhealthy_range allows 3 to 5"},
		{breaker: span, size: 9, gone: 3},
		{breaker: span, size: 9, gone: 5},
		{breaker: span, size: 9, gone: 6, held: "health.unhealthy_range"},
	} {
		cluster, rules := checkup(abi.RoleWorker, c.size), policy()
		rules.Breaker = c.breaker
		for i := range c.gone + c.notYetDue + c.exempt {
			if p := (patient{Vitals: &cluster.Machines[i]}); i < c.gone+c.exempt {
				p.Gone, p.Exempt = true, i >= c.gone
			} else {
				p.has("Ready", "Unknown", time.Second)
			}
		}
		// Another pool's troubles are its own.
		cluster.Machines = append(cluster.Machines, lifecycle.Vitals{Name: "other", Pool: "q", Role: abi.RoleWorker, Gone: true})
		for _, f := range lifecycle.Judge(rules, cluster)[:c.gone] {
			if f.Repair != (c.held == "") || !strings.Contains(f.Held, c.held) {
				t.Errorf("%+v: got %+v", c, f)
			}
		}
	}
}

func TestRestartingComponentLeavesBreakerClosed(t *testing.T) {
	for since, repaired := range map[time.Duration]bool{time.Second: true, time.Hour: false} {
		cluster := checkup(abi.RoleControlPlane, 3)
		cluster.Machines[0].Gone = true
		cluster.Machines[1].Component = lifecycle.Fault{Reason: "scheduler", Since: ago(since)}
		if f := lifecycle.Judge(policy(), cluster)[0]; f.Repair != repaired {
			t.Errorf("with another's component down for %s: got %+v", since, f)
		}
	}
}

func TestOnlyControlPlaneIsKept(t *testing.T) {
	cluster := checkup(abi.RoleControlPlane, 1)
	cluster.Machines[0].HasNode = false
	if f := lifecycle.Judge(policy(), cluster)[0]; f.Repair || !strings.Contains(f.Held, "the only control plane") {
		t.Errorf("got %+v", f)
	}
}

func TestRanksOfControlPlanes(t *testing.T) {
	cluster := checkup(abi.RoleControlPlane, 5)
	old, fresh := lifecycle.Fault{Reason: "x", Since: ago(time.Hour)}, lifecycle.Fault{Reason: "y", Since: now}
	patient{Vitals: &cluster.Machines[0]}.has("DiskPressure", "True", day)
	cluster.Machines[1].Component = old
	cluster.Machines[2].Component, cluster.Machines[2].Etcd = old, fresh
	cluster.Machines[3].HasNode = false
	var got []int
	for _, f := range lifecycle.Judge(policy(), cluster) {
		got = append(got, f.Rank)
	}
	if want := []int{3, 2, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
