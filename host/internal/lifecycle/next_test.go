package lifecycle_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

// scene is a healthy cluster, with the control planes cp1... and the workers w1... The first leads etcd.
type scene struct {
	want lifecycle.Want
	lifecycle.Observed
	findings []lifecycle.Finding
}

func newScene(controlPlanes, workers int) *scene {
	s := &scene{Observed: lifecycle.Observed{Initialised: true, API: true}, want: lifecycle.Want{Surge: 1, Pools: []lifecycle.Pool{
		{Name: "cp", Role: abi.RoleControlPlane, Count: controlPlanes, Zones: []string{""}},
		{Name: "w", Role: abi.RoleWorker, Count: workers, Zones: []string{""}},
	}}}
	for _, pool := range s.want.Pools {
		for i := range pool.Count {
			name := fmt.Sprint(pool.Name, i+1)
			s.Machines = append(s.Machines, lifecycle.Machine{Name: name, Pool: pool.Name, Role: pool.Role, Exists: true, Tried: true, Joined: true, Checked: true, Ready: true})
			if pool.Role == abi.RoleControlPlane {
				s.Members = append(s.Members, lifecycle.Member{ID: uint64(i + 1), Machine: name, Healthy: true, Leader: i == 0})
			}
		}
	}
	return s
}

func (s *scene) machine(name string) *lifecycle.Machine {
	return &s.Machines[slices.IndexFunc(s.Machines, func(m lifecycle.Machine) bool { return m.Name == name })]
}

// stop takes machines down, and with them any quorum that depends on them.
func (s *scene) stop(names ...string) {
	healthy := 0
	for i, member := range s.Members {
		if s.Members[i].Healthy = member.Healthy && !slices.Contains(names, member.Machine); s.Members[i].Healthy {
			healthy++
		}
	}
	s.API = 2*healthy > len(s.Members)
	for i, member := range s.Members {
		s.Members[i].Healthy, s.Members[i].Leader = member.Healthy && s.API, member.Leader && s.API
	}
	for i, m := range s.Machines {
		s.Machines[i].Ready = m.Ready && s.API && !slices.Contains(names, m.Name)
	}
}

func (s *scene) lose(names ...string) {
	s.stop(names...)
	for _, name := range names {
		s.machine(name).Gone, s.machine(name).Exists = true, false
	}
}

func (s *scene) condemn(name string, rank int) {
	s.want.RepairOnly, s.machine(name).Unhealthy, s.machine(name).Rank = true, "ill", rank
}

// story is the forecast in few words, with no builds but those that join a machine.
func (s *scene) story() string {
	var words []string
	added := 0
	for _, step := range lifecycle.Forecast(s.want, s.Observed, func(string, string) string { added++; return fmt.Sprint("new", added) }) {
		switch step.Action {
		case lifecycle.Add:
		case lifecycle.Build:
			if len(step.Join) > 0 {
				words = append(words, "join "+strings.Join(step.Join, " "))
			}
		case lifecycle.Wait, lifecycle.Refuse:
			return strings.Join(append(words, string(step.Action)+": "+step.Reason), ", ")
		default:
			words = append(words, strings.TrimSpace(strings.Fields(string(step.Action))[0]+" "+step.Machine))
		}
	}
	return strings.Join(words, ", ")
}

func TestRules(t *testing.T) {
	upgrade := func(s *scene) {
		s.BackupDue = true
		for i := range s.Machines {
			s.Machines[i].Stale = lifecycle.Staleness{Reason: "old", Drain: true, Upgrade: true}
		}
	}
	// failedCheck is after a first apply whose settings kept every node from running a pod.
	failedCheck := func(s *scene) {
		s.Unbuilt, s.Stale.Reason = true, "wrong"
		for i := range s.Machines {
			s.Machines[i].Checked, s.Machines[i].Ready, s.Machines[i].Stale.Reason = false, false, "wrong"
		}
	}
	// halfShrunk has lost the one of two control planes that was leaving, and the other does not answer.
	halfShrunk := func(s *scene) {
		s.lose("cp2")
		s.want.Pools[0].Count, s.machine("cp2").Cordoned, s.Members = 1, true, nil
	}
	for _, c := range []struct {
		name                   string
		controlPlanes, workers int
		set                    func(*scene)
		// want is the whole story or, if it ends in "...", its start.
		want string
	}{
		{"nothing to do", 3, 2, func(*scene) {}, ""},
		{"grow", 1, 0, func(s *scene) { s.want.Pools[0].Count = 3 }, "join new1, join new2"},
		{"shrink", 3, 0, func(s *scene) { s.want.Pools[0].Count = 1 }, "drain cp3, remove cp3, retire cp3, drain cp2, remove cp2, retire cp2"},
		{"shrink, the dead first", 3, 0, func(s *scene) { s.want.Pools[0].Count = 1; s.stop("cp2") }, "drain cp2, remove cp2, retire cp2, drain cp3..."},
		{"replace the only control plane", 1, 0, func(s *scene) { s.machine("cp1").Outdated = "old" }, "join new1, move cp1, drain cp1, remove cp1, retire cp1"},
		{"keep the API's address", 1, 0, func(s *scene) { s.machine("cp1").Outdated, s.want.Pinned = "old", true }, "refuse: cp1 would have to be replaced..."},
		{"no roll with a member down", 3, 0, func(s *scene) { s.machine("cp1").Outdated = "old"; s.stop("cp3") }, "wait: no control plane can join: the etcd member cp3..."},
		{"replace a control plane that is down", 3, 0, func(s *scene) {
			s.machine("cp2").Outdated, s.machine("cp2").Replace = "asked", true
			s.stop("cp2")
		}, "drain cp2, remove cp2, retire cp2, join new1"},
		{"an alarm is no reason to restore", 1, 0, func(s *scene) { s.Members[0].Healthy = false }, "refuse: etcd has a leader but no healthy voter..."},
		{"a join that left a learner", 3, 0, func(s *scene) {
			s.machine("cp3").Joined, s.machine("cp3").Checked, s.Members[2].Learner = false, false, true
		}, "condemn cp3, drain cp3, remove cp3, retire cp3, join new1"},
		{"a voter that never joined, and a dead one", 3, 0, func(s *scene) {
			s.machine("cp3").Joined, s.machine("cp3").Checked = false, false
			s.lose("cp2")
		}, "condemn cp3, remove cp2, retire cp2, drain cp3, remove cp3, retire cp3, join new1, join new2"},
		{"a member of no machine", 1, 0, func(s *scene) { s.Members = append(s.Members, lifecycle.Member{ID: 9, Learner: true}) }, "remove"},
		{"a leader of no machine", 3, 0, func(s *scene) {
			s.Members[0].Leader, s.Members = false, append(s.Members, lifecycle.Member{ID: 9, Leader: true})
		}, "refuse: etcd has a healthy member that is none of the cluster's machines..."},

		{"roll with a surge", 1, 2, func(s *scene) { s.machine("w1").Outdated, s.machine("w2").Outdated = "old", "old" }, "join new1, drain w1, retire w1, join new2, drain w2, retire w2"},
		{"roll with none", 1, 2, func(s *scene) { s.machine("w1").Outdated, s.machine("w2").Outdated, s.want.Surge = "old", "old", 0 }, "drain w1, retire w1, join new1, drain w2, retire w2, join new2"},
		{"no roll with a worker down", 1, 2, func(s *scene) { s.machine("w1").Outdated, s.want.Surge = "old", 0; s.stop("w2") }, "wait: w2 is not ready..."},
		{"drop a pool", 1, 2, func(s *scene) { s.want.Pools = s.want.Pools[:1] }, "drain w2, retire w2, drain w1, retire w1"},
		{"a drain that is called off", 1, 2, func(s *scene) { s.machine("w2").Cordoned = true }, "uncordon w2"},
		{"upgrade", 1, 1, upgrade, "back, drain cp1, update cp1, uncordon cp1, drain w1, update w1, uncordon w1"},
		{"a worker that joins amid an upgrade needs it too", 3, 1, func(s *scene) {
			s.machine("cp3").Stale = lifecycle.Staleness{Reason: "old", Drain: true, Upgrade: true}
			s.machine("w1").Tried, s.machine("w1").Joined, s.machine("w1").Checked = false, false, false
		}, "join w1, drain cp3, update cp3, uncordon cp3, drain w1, update w1, uncordon w1"},
		{"no upgrade with a member down", 3, 0, func(s *scene) { upgrade(s); s.machine("cp3").Stale = lifecycle.Staleness{}; s.stop("cp3") }, "wait: cp1 cannot be spared..."},
		{"wrong settings are mended before the check", 3, 1, failedCheck, "update cp1, update cp2, update cp3, join cp1 cp2 cp3, update w1, join w1"},
		{"and before the control plane grows", 1, 0, func(s *scene) { failedCheck(s); s.want.Pools[0].Count = 3 }, "update cp1, join cp1, join new1, join new2"},
		{"and the check is of an uncordoned node", 1, 0, func(s *scene) { failedCheck(s); s.machine("cp1").Stale.Drain = true }, "drain cp1, update cp1, uncordon cp1, join cp1"},
		{"an update that stopped the only etcd", 1, 0, func(s *scene) {
			s.machine("cp1").Stale.Reason, s.machine("cp1").Updating, s.Unbuilt = "old", true, true
			s.stop("cp1")
		}, "update cp1"},
		{"and another control plane has yet to join", 1, 0, func(s *scene) {
			s.machine("cp1").Stale.Reason, s.machine("cp1").Updating, s.Unbuilt = "old", true, true
			s.stop("cp1")
			s.want.Pools[0].Count, s.Machines = 3, append(s.Machines, lifecycle.Machine{Name: "cp2", Pool: "cp", Role: abi.RoleControlPlane, Exists: true})
		}, "update cp1, join cp2, join new1"},
		{"an upgrade that stopped the only API server", 1, 0, func(s *scene) {
			m := s.machine("cp1")
			m.Stale, m.Updating, m.Cordoned, m.Ready, s.API = lifecycle.Staleness{Reason: "old", Drain: true}, true, true, false, false
		}, "update cp1, uncordon cp1"},
		{"the only control plane is rebooting", 1, 0, func(s *scene) {
			s.machine("cp1").Reboot, s.machine("cp1").Cordoned = true, true
			s.stop("cp1")
		}, "wait: cp1 is not back from its reboot..."},

		{"two of three gone", 3, 1, func(s *scene) { s.lose("cp1", "cp2", "w1") }, "refuse: 2 of 3 control planes are gone (cp1, cp2)..."},
		{"all gone", 1, 0, func(s *scene) { s.lose("cp1"); s.Members = nil }, "refuse: the control plane is gone (cp1), and a new one would be an empty cluster..."},
		{"one that was leaving is gone, and the other can be started", 2, 0, func(s *scene) { halfShrunk(s); s.machine("cp1").Starting = true },
			"refuse: no control plane answers; `slipway apply` starts cp1..."},
		{"and starting it did not help", 2, 0, halfShrunk, "refuse: 1 of 2 control planes are gone (cp2)..."},
		{"repair deletes before it creates", 3, 0, func(s *scene) { s.lose("cp2"); s.condemn("cp2", 0) }, "remove cp2, retire cp2, join new1"},
		{"repair by rank, one at a time", 5, 0, func(s *scene) { s.condemn("cp2", 2); s.condemn("cp3", 0); s.condemn("cp4", 2) },
			"drain cp3, remove cp3, retire cp3, join new1, drain cp2, remove cp2, retire cp2, join new2, drain cp4, remove cp4, retire cp4, join new3"},
		{"repair the dead before a voter", 3, 0, func(s *scene) { s.stop("cp3"); s.condemn("cp2", 0); s.condemn("cp3", 1) },
			"drain cp3, remove cp3, retire cp3, join new1, drain cp2, remove cp2, retire cp2, join new2"},
		{"repair needs a healthy control plane", 3, 0, func(s *scene) { s.condemn("cp1", 3); s.condemn("cp2", 3); s.condemn("cp3", 3) }, "wait: no other control plane is fully healthy..."},
		{"repair leaves the rest alone", 1, 3, func(s *scene) {
			upgrade(s)
			s.lose("w3")
			s.machine("w2").Outdated = "old"
			s.condemn("w1", 0)
		}, "drain w1, retire w1, join new1"},
	} {
		s := newScene(c.controlPlanes, c.workers)
		c.set(s)
		got := s.story()
		if start, open := strings.CutSuffix(c.want, "..."); got != c.want && (!open || !strings.HasPrefix(got, start)) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func (s *scene) find(name, held string) {
	s.findings = append(s.findings, lifecycle.Finding{Machine: name, Pool: s.machine(name).Pool, Reason: "ill", Repair: held == "", Held: held})
}

func TestTriage(t *testing.T) {
	for _, c := range []struct {
		name              string
		set               func(*scene)
		hasWork           bool
		repairs, obstacle string
	}{
		{"all is well", func(*scene) {}, false, "", ""},
		{"a worker", func(s *scene) { s.find("w1", "") }, true, "w1", ""},
		{"an earlier repair was cut short", func(s *scene) { s.want.Pools[1].Count++ }, true, "", ""},
		{"an open breaker", func(s *scene) { s.want.Pools[1].Count++; s.lose("w1"); s.find("w1", "open") }, false, "", "open"},
		{"an open breaker in another pool", func(s *scene) { s.lose("w1", "cp2"); s.find("w1", "open"); s.find("cp2", "") }, true, "cp2", "open"},
		{"a lost quorum comes before the breaker", func(s *scene) {
			s.stop("cp1", "cp2", "cp3")
			s.machine("cp1").Starting, s.Unbuilt = true, true
			s.find("cp1", "open")
		}, false, "", "`slipway restore`"},
		{"no replacement could join yet", func(s *scene) { s.stop("cp2", "cp3"); s.find("cp2", ""); s.find("w1", "") }, true, "w1", "the etcd member cp3"},
		{"no API server", func(s *scene) { s.lose("cp2"); s.API = false; s.find("cp2", "") }, false, "", "the API server does not answer"},
		{"no SSH", func(s *scene) { s.Members = nil; s.find("w1", "") }, false, "", "SSH"},
		{"no bastion", func(s *scene) {
			s.want.Pools = append(s.want.Pools, lifecycle.Pool{Name: "b", Role: abi.RoleBastion, Count: 1, Zones: []string{""}})
			s.Machines = append(s.Machines, lifecycle.Machine{Name: "b1", Pool: "b", Role: abi.RoleBastion, Gone: true, Joined: true, Checked: true})
			s.Members, s.API = nil, false
			s.find("b1", "")
		}, true, "b1", "only the bastion"},
	} {
		s := newScene(5, 2)
		c.set(s)
		got := lifecycle.Triage(s.want, s.Observed, s.findings)
		repairs := ""
		for _, f := range got.Findings {
			if f.Repair {
				repairs += f.Machine
			}
		}
		if got.HasWork != c.hasWork || repairs != c.repairs || len(got.Obstacles) != min(len(c.obstacle), 1) || !strings.Contains(strings.Join(got.Obstacles, ""), c.obstacle) {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}
