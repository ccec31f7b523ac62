package lifecycle_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

var seeds = flag.Uint64("seeds", 600, "how many clusters each property is tried on")

// trial is one cluster's life.
type trial struct {
	*world
	t    *testing.T
	seed uint64
	// trouble is the chance that something breaks between two steps.
	trouble float64
	taken   map[lifecycle.Action]int
}

func eachSeed(t *testing.T, live func(*trial)) (taken map[lifecycle.Action]int) {
	taken = map[lifecycle.Action]int{}
	for seed := range *seeds {
		w := &world{random: rand.New(rand.NewPCG(seed, 0)), surge: 1}
		tr := &trial{world: w, t: t, seed: seed, taken: taken}
		w.pools = []*pool{{name: "cp", role: abi.RoleControlPlane, count: pick(w, 1, 3, 3, 5), zones: w.someZones()}}
		for _, name := range []string{"a", "b"}[:w.random.IntN(3)] {
			w.pools = append(w.pools, &pool{name: name, role: abi.RoleWorker, count: w.random.IntN(5), zones: w.someZones()})
		}
		if w.chance(0.2) {
			w.pools = append(w.pools, &pool{name: "bastion", role: abi.RoleBastion, count: 1, zones: []string{""}})
		}
		live(tr)
	}
	return taken
}

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *world) someZones() []string {
	return pick(w, []string{""}, []string{"x", "y"}, []string{"x", "y", "z"}, []string{"y", "z"})
}

func (tr *trial) require(holds bool, format string, args ...any) {
	if holds {
		return
	}
	tr.t.Helper()
	for _, s := range tr.roster {
		tr.say("%+v, member %+v", *s, tr.memberOn(s))
	}
	var lines []string
	for _, line := range tr.log[max(0, len(tr.log)-60):] {
		lines = append(lines, line())
	}
	tr.t.Fatalf("seed %d: %s\n%s", tr.seed, fmt.Sprintf(format, args...), strings.Join(lines, "\n"))
}

// TestNextIsSafeAndConverges interrupts every kind of work with every kind of failure.
func TestNextIsSafeAndConverges(t *testing.T) {
	taken := eachSeed(t, func(tr *trial) {
		if tr.chance(0.8) {
			tr.settle()
		}
		for range 2 {
			tr.risk, tr.trouble = pick(tr.world, 0, 0.02, 0.1, 0.25), pick(tr.world, 0, 0.02, 0.1)
			for range 8 {
				switch n := tr.random.IntN(10); {
				case n < 5:
					tr.edit()
					tr.command(&run{cloudOnly: tr.chance(0.1)})
				case n < 7:
					tr.command(&run{})
				default:
					tr.disturb()
					tr.heal(tr.chance(0.2))
				}
			}
			tr.settle()
		}
	})
	for _, action := range []lifecycle.Action{
		lifecycle.Wait, lifecycle.Refuse, lifecycle.Add, lifecycle.Condemn, lifecycle.Retire, lifecycle.Build, lifecycle.MoveLeader,
		lifecycle.RemoveMember, lifecycle.Drain, lifecycle.Uncordon, lifecycle.Backup, lifecycle.Update, lifecycle.Reboot, lifecycle.Rejoin,
	} {
		if taken[action] == 0 {
			t.Errorf("no trial came to the step %q", action)
		}
	}
}

// TestForecastIsWhatHappens starts from wherever an earlier command was killed.
func TestForecastIsWhatHappens(t *testing.T) {
	eachSeed(t, func(tr *trial) {
		for range 4 {
			if tr.chance(0.5) {
				tr.risk = 0.1
				tr.edit()
				tr.command(&run{})
				tr.risk = 0
			}
			for _, s := range tr.roster {
				s.halfUpdated = false
			}
			if len(tr.roster) > 0 && tr.chance(0.3) {
				s := pick(tr.world, tr.roster...)
				tr.say("the server of %s is deleted", s.name)
				s.deleted = s.made
			}
			tr.edit()
			// Behind a bastion that is gone, a member of etcd that never joined cannot be foreseen.
			if !tr.wayIn() && slices.ContainsFunc(tr.members, func(m *member) bool { return !m.on.joined || !slices.Contains(tr.roster, m.on) }) {
				tr.settle()
			}
			r := &run{unbuilt: true, cloudOnly: tr.chance(0.1)}
			names := world{serial: tr.serial}
			forecast := lifecycle.Forecast(tr.want(r), tr.observe(r), func(pool, _ string) string { return names.newName(pool) })
			// The world and the forecast number new members as they please.
			forecast = slices.DeleteFunc(forecast, func(step lifecycle.Step) bool { return step.Action == lifecycle.MoveLeader })
			steps, _ := tr.command(r)
			steps = slices.DeleteFunc(steps, func(step lifecycle.Step) bool { return step.Action == lifecycle.MoveLeader })
			for _, list := range [][]lifecycle.Step{forecast, steps} {
				for i := range list {
					list[i].Member = 0
				}
			}
			tr.require(len(forecast)+len(steps) == 0 || reflect.DeepEqual(forecast, steps), "the forecast was %+v", forecast)
			tr.settle()
		}
	})
}

// TestZonesStayEven has no failures, since an unhealthy machine goes first wherever it is.
func TestZonesStayEven(t *testing.T) {
	eachSeed(t, func(tr *trial) {
		for range 3 {
			// A replacement keeps the order of age from being that of the zones.
			tr.settle()
			pick(tr.world, tr.roster...).replace = "it was asked for"
			tr.settle()
			for _, p := range tr.pools {
				var sizes []int
				for _, zone := range p.zones {
					sizes = append(sizes, count(tr.roster, func(s *server) bool { return s.pool == p.name && s.zone == zone }))
				}
				tr.require(slices.Max(sizes)-slices.Min(sizes) <= 1, "the zones of %s hold %v", p.name, sizes)
				if p.kind += tr.random.IntN(2); p.role != abi.RoleBastion {
					p.count = pick(tr.world, 1, 3, 5)
				}
			}
			tr.surge = tr.random.IntN(3)
		}
	})
}

// edit changes the file, or asks for a replacement or a reboot.
func (tr *trial) edit() {
	for range 1 + tr.random.IntN(2) {
		p := pick(tr.world, tr.pools...)
		switch n := tr.random.IntN(11); {
		case n < 3 && p.role == abi.RoleControlPlane:
			p.count = pick(tr.world, 1, 3, 5)
		case n < 2 && p.role == abi.RoleWorker:
			p.count = tr.random.IntN(6)
		case n == 2 && p.role == abi.RoleWorker:
			tr.pools = slices.DeleteFunc(tr.pools, func(other *pool) bool { return other == p })
		case n == 3:
			p.kind = tr.random.IntN(3)
		case n == 4 && p.role != abi.RoleBastion:
			p.zones = tr.someZones()
		case n == 5:
			if tr.surge = tr.random.IntN(3); tr.pool("a") == nil {
				tr.pools = append(tr.pools, &pool{name: "a", role: abi.RoleWorker, count: 2, zones: tr.someZones()})
			}
		case n == 6 && tr.joins == tr.release && !slices.ContainsFunc(tr.roster, func(s *server) bool { return s.joined && s.role != abi.RoleBastion && s.runs != tr.release }):
			tr.release.version++
		case n == 7:
			tr.release.settings++
		case n > 7 && len(tr.roster) > 0 && tr.restore == "":
			if s := pick(tr.world, tr.roster...); n < 10 {
				s.replace = "it was asked for"
			} else {
				s.reboot = s.joined && s.role != abi.RoleBastion
			}
		}
	}
	tr.say("the file has surge %d and %+v", tr.surge, tr.release)
	for _, p := range tr.pools {
		tr.say("  %+v", *p)
	}
}

// disturb breaks or mends one thing.
func (tr *trial) disturb() {
	if len(tr.roster) == 0 {
		return
	}
	s := pick(tr.world, tr.roster...)
	what := pick(tr.world, "deleted", "deleted", "stopped", "kubelet", "all kubelets", "etcd", "its SSH", "all SSH", "the API", "mended", "mended")
	switch {
	case !s.exists():
		return
	case what == "deleted":
		s.deleted = true
	case what == "stopped":
		s.stopped = true
	case what == "kubelet" && s.role != abi.RoleBastion:
		s.badKubelet = true
	case what == "all kubelets" && s.role != abi.RoleBastion:
		for _, other := range tr.roster {
			other.badKubelet = other.badKubelet || other.pool == s.pool && other.exists()
		}
	case what == "etcd" && s.isControlPlane():
		s.badEtcd = true
	case what == "its SSH":
		s.noSSH = true
	case what == "all SSH":
		tr.noSSH = !tr.noSSH
	case what == "the API":
		tr.noAPI = !tr.noAPI
	case what == "mended":
		s.stopped, s.badKubelet, s.badEtcd, s.noSSH, tr.noSSH, tr.noAPI = false, false, false, false, false, false
	default:
		return
	}
	tr.say("! %s: %s", s.name, what)
}

// heal gives a verdict on what is truly broken. If it is rash, it gives some on
// healthy machines too, leaves some out, and holds a pool.
func (tr *trial) heal(rash bool) lifecycle.Step {
	if !tr.initialised || tr.restore != "" {
		return lifecycle.Step{}
	}
	r := &run{repairOnly: true, unhealthy: map[string]int{}}
	if rash && tr.chance(0.5) {
		r.held = []string{pick(tr.world, tr.pools...).name}
	}
	for _, s := range tr.roster {
		broken := s.made && (!s.running() || s.badKubelet || s.badEtcd || s.halfUpdated)
		if broken != (rash && tr.chance(0.3)) && !slices.Contains(r.held, s.pool) {
			r.unhealthy[s.name] = tr.random.IntN(4)
		}
	}
	if !rash {
		if obstacle, hasWork := tr.triage(r); !hasWork {
			return lifecycle.Step{Action: lifecycle.Refuse, Reason: obstacle}
		}
	}
	_, last := tr.command(r)
	return last
}

// triage narrows a repair as heal does.
func (tr *trial) triage(r *run) (obstacles string, hasWork bool) {
	var findings []lifecycle.Finding
	for _, s := range tr.roster {
		if rank, ok := r.unhealthy[s.name]; ok {
			findings = append(findings, lifecycle.Finding{Machine: s.name, Pool: s.pool, Reason: "it is unhealthy", Rank: rank, Repair: true})
		}
	}
	t := lifecycle.Triage(tr.want(r), tr.observe(r), findings)
	tr.say("triage: %+v", t)
	for _, f := range t.Findings {
		if !f.Repair {
			delete(r.unhealthy, f.Machine)
		}
	}
	r.held = t.Held
	return strings.Join(t.Obstacles, "\n"), t.HasWork
}

// command runs until it ends or fails, and returns its steps, and the last one that Next gave.
func (tr *trial) command(r *run) (steps []lifecycle.Step, last lifecycle.Step) {
	r.unbuilt, r.drained = !r.repairOnly, map[string]bool{}
	tr.say("== %+v", *r)
	for waits := 0; waits < 3; {
		if tr.chance(tr.trouble) {
			tr.disturb()
		}
		last = lifecycle.Next(tr.want(r), tr.observe(r))
		tr.say("%+v", last)
		tr.taken[last.Action]++
		if last.Action == lifecycle.Done {
			break
		}
		steps = append(steps, last)
		tr.require(len(steps) < 400, "the command never ends")
		if last.Action == lifecycle.Wait || last.Action == lifecycle.Refuse {
			tr.require(last.Reason != "" && !strings.HasSuffix(last.Reason, " "), "it gives no reason")
			if waits++; last.Action == lifecycle.Refuse {
				break
			}
			continue
		}
		if !tr.supervise(r, last) || tr.fails() {
			tr.say("! the command ends early")
			break
		}
	}
	return steps, last
}

// settle ends the failures, and does what the messages tell an operator to do.
func (tr *trial) settle() {
	tr.risk, tr.trouble, tr.noSSH, tr.noAPI = 0, 0, false, false
	for _, s := range tr.roster {
		s.noSSH = false
		// Only a cluster that runs can be healed.
		if !tr.initialised || tr.restore != "" && !s.joined {
			s.badKubelet, s.badEtcd = false, false
		}
	}
	for round := 0; ; round++ {
		tr.require(round < 8, "it does not converge")
		_, last := tr.command(&run{})
		if last.Action == lifecycle.Done && !slices.ContainsFunc(tr.roster, func(s *server) bool { return !tr.works(s) }) {
			break
		}
		healed := tr.heal(false)
		switch {
		case !tr.initialised:
		case tr.restore != lifecycle.RestoreEtcd && !tr.majority(func(m *member) bool {
			return m.on.exists() && !m.on.badEtcd && (!m.on.halfUpdated || tr.voters() == 1)
		}):
			tr.require(healed.Action == "" || tr.quorum() || strings.Contains(healed.Reason, "`slipway restore`"), "with the quorum lost for good, heal ends with %+v", healed)
			tr.beginRestore()
		case strings.Contains(healed.Reason, "`slipway restore`") && !slices.ContainsFunc(tr.roster, func(s *server) bool { return s.isControlPlane() && s.joined && s.exists() }):
			// All that is left of etcd is on machines whose joins never ended.
			tr.beginRestore()
		case healed.Action == lifecycle.Refuse && strings.Contains(healed.Reason, "the only control plane"),
			!slices.ContainsFunc(tr.roster, func(s *server) bool {
				return s.isControlPlane() && s.joined && s.exists() && !s.badKubelet && !s.badEtcd
			}):
			// With no healthy control plane to lean on, one is mended by hand.
			for _, s := range tr.roster {
				s.badKubelet = s.badKubelet && !s.isControlPlane()
			}
		}
	}

	total := 0
	for _, p := range tr.pools {
		total += p.count
		tr.require(count(tr.roster, func(s *server) bool { return s.pool == p.name }) == p.count, "the pool %s does not have %d machines", p.name, p.count)
	}
	tr.require(len(tr.roster) == total && len(tr.retired) == 0 && tr.restore == "", "something is left over")
	tr.require(len(tr.members) == tr.pools[0].count && tr.voters() == len(tr.members), "etcd has %d members", len(tr.members))
	for _, s := range tr.roster {
		current := s.role == abi.RoleBastion || s.runs == tr.release && !s.empty
		tr.require(current && s.checked && tr.outdated(s) == "" && !s.cordoned && !s.reboot, "%s is not as it should be", s.name)
	}
}

func (tr *trial) beginRestore() {
	tr.say("== restore")
	tr.restore = lifecycle.RestoreEtcd
	for _, s := range tr.roster {
		if s.isControlPlane() {
			s.replace = "the control plane is restored"
		}
	}
	tr.risk = pick(tr.world, 0, 0.1)
	tr.command(&run{})
	tr.risk = 0
}
