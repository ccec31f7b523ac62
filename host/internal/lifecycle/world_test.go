package lifecycle_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

// world is a cloud, an etcd and a state file. It shares no code with the package:
// it knows what is true, and shows Next only what a command could see.
type world struct {
	random *rand.Rand
	// risk is the chance that any one piece of work fails.
	risk float64
	log  []func() string

	// The file, as last adopted.
	pools   []*pool
	surge   int
	release release

	// The state.
	roster, retired []*server
	serial          int
	initialised     bool
	restore         lifecycle.RestoreStage
	backedUp        int // the version for which the last backup was taken
	// joins is what a control plane that joined now would run.
	joins release

	// etcd.
	members  []*member
	leader   *member
	memberID uint64

	noSSH, noAPI bool
}

// release is what a machine runs. A new version needs a drain, and new settings do not.
type release struct{ version, settings int }

type pool struct {
	name        string
	role        abi.Role
	count, kind int
	zones       []string
}

type server struct {
	// These are on record.
	name, pool, zone       string
	role                   abi.Role
	kind                   int
	runs                   release
	tried, joined, checked bool
	replace                string
	reboot, cordoned       bool
	updating               bool

	// These are the truth.
	made, deleted, stopped bool
	// The first three last until it is replaced or mended.
	badKubelet, badEtcd, noSSH bool
	// halfUpdated is broken until an update finishes.
	halfUpdated bool
	// empty says that no pod is on it, or can come to it.
	empty bool
}

type member struct {
	id               uint64
	on               *server
	learner, started bool
}

func (s *server) exists() bool { return s.made && !s.deleted }

func (s *server) running() bool { return s.exists() && !s.stopped }

func (s *server) isControlPlane() bool { return s.role == abi.RoleControlPlane }

func (m *member) up() bool { return m.started && m.on.running() && !m.on.badEtcd && !m.on.halfUpdated }

func count[T any](all []T, is func(T) bool) (n int) {
	for _, one := range all {
		if is(one) {
			n++
		}
	}
	return n
}

func (w *world) say(format string, args ...any) {
	w.log = append(w.log, func() string { return fmt.Sprintf(format, args...) })
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) voters() int { return count(w.members, func(m *member) bool { return !m.learner }) }

func (w *world) majority(is func(*member) bool) bool {
	return 2*count(w.members, func(m *member) bool { return !m.learner && is(m) }) > w.voters()
}

func (w *world) quorum() bool { return w.majority((*member).up) }

// recoverable says that there would be a quorum, if all that has a disk were started.
func (w *world) recoverable() bool {
	return w.majority(func(m *member) bool { return m.on.exists() })
}

func (w *world) memberOn(s *server) *member {
	for _, m := range w.members {
		if m.on == s {
			return m
		}
	}
	return nil
}

func (w *world) find(name string) *server {
	for _, s := range w.roster {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (w *world) pool(name string) *pool {
	for _, p := range w.pools {
		if p.name == name {
			return p
		}
	}
	return nil
}

// wayIn says that there is no bastion, or that it works.
func (w *world) wayIn() bool {
	return w.pool("bastion") == nil || slices.ContainsFunc(w.roster, func(s *server) bool { return s.role == abi.RoleBastion && s.running() && s.checked })
}

func (w *world) reaches(s *server) bool {
	return s.running() && !s.noSSH && !w.noSSH && (s.role == abi.RoleBastion || w.wayIn())
}

func (w *world) serves(s *server) bool {
	m := w.memberOn(s)
	return m != nil && !m.learner && m.up() && w.quorum()
}

func (w *world) api() bool { return !w.noAPI && slices.ContainsFunc(w.roster, w.serves) }

func (w *world) works(s *server) bool {
	return s.joined && s.running() && !s.badKubelet && !s.halfUpdated && (!s.isControlPlane() || w.serves(s))
}

func (w *world) asks(m *member) bool { return m.up() && w.reaches(m.on) }

func (w *world) outdated(s *server) string {
	if p := w.pool(s.pool); s.replace == "" && p != nil && (p.kind != s.kind || !slices.Contains(p.zones, s.zone)) {
		return "its pool has changed"
	}
	return s.replace
}

func (w *world) staleness(runs release) lifecycle.Staleness {
	if runs == w.release {
		return lifecycle.Staleness{}
	}
	upgrade := runs.version != w.release.version
	return lifecycle.Staleness{Reason: "the file has changed", Drain: upgrade, Upgrade: upgrade}
}

// run is the memory of one command, which a kill loses.
type run struct {
	repairOnly, cloudOnly bool
	unbuilt               bool
	drained               map[string]bool
	unhealthy             map[string]int // to its rank
	held                  []string
}

func (w *world) want(r *run) lifecycle.Want {
	want := lifecycle.Want{Surge: w.surge, RepairOnly: r.repairOnly, CloudOnly: r.cloudOnly, Held: r.held}
	for _, p := range w.pools {
		want.Pools = append(want.Pools, lifecycle.Pool{Name: p.name, Role: p.role, Count: p.count, Zones: p.zones})
	}
	return want
}

func (w *world) observe(r *run) lifecycle.Observed {
	o := lifecycle.Observed{Initialised: w.initialised, Restore: w.restore, Unbuilt: r.unbuilt, API: w.api() && !r.cloudOnly}
	if w.initialised {
		o.Stale = w.staleness(w.joins)
		o.BackupDue = w.joins.version != w.release.version && w.backedUp != w.release.version
	}
	see := func(s *server) lifecycle.Machine {
		m := lifecycle.Machine{
			Name: s.name, Pool: s.pool, Zone: s.zone, Role: s.role,
			Exists: s.exists(), Gone: s.made && s.deleted, Starting: s.exists() && s.stopped,
			Tried: s.tried, Joined: s.joined, Checked: s.checked, Ready: o.API && w.works(s) && s.role != abi.RoleBastion,
			Outdated: w.outdated(s), Replace: s.replace != "", Updating: s.updating, Reboot: s.reboot, Cordoned: s.cordoned, Drained: r.drained[s.name],
		}
		if rank, ok := r.unhealthy[s.name]; ok {
			m.Unhealthy, m.Rank = "it is unhealthy", rank
		}
		if s.joined && s.role != abi.RoleBastion {
			if m.Stale = w.staleness(s.runs); s.updating && m.Stale.Reason == "" {
				m.Stale.Reason = "its update did not finish"
			}
		}
		return m
	}
	for _, s := range w.roster {
		o.Machines = append(o.Machines, see(s))
	}
	for _, s := range w.retired {
		o.Retired = append(o.Retired, see(s))
	}
	if !w.quorum() {
		w.leader = nil
	} else if w.leader == nil || !w.leader.up() || !slices.Contains(w.members, w.leader) {
		w.leader = w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.up() && !m.learner })]
	}
	if r.cloudOnly || !slices.ContainsFunc(w.members, func(m *member) bool { return w.asks(m) && !m.learner }) {
		return o
	}
	for _, m := range w.members {
		seen := lifecycle.Member{ID: m.id, Learner: m.learner, Healthy: w.asks(m) && w.quorum(), Leader: m == w.leader}
		if slices.Contains(w.roster, m.on) {
			seen.Machine = m.on.name
		}
		o.Members = append(o.Members, seen)
	}
	return o
}

func (w *world) newName(pool string) string {
	w.serial++
	return fmt.Sprintf("%s-%d", pool, w.serial)
}

// fails is asked at each point at which a step can be cut short.
func (w *world) fails() bool { return w.chance(w.risk) }

// perform does a step, or a part of it, and reports whether it finished. Like the
// real thing it is obedient: it does what is unsafe, if that is possible.
func (w *world) perform(r *run, step lifecycle.Step) bool {
	s := w.find(step.Machine)
	byID := func(m *member) bool { return m.id == step.Member }
	switch step.Action {
	case lifecycle.Add:
		p := w.pool(step.Pool)
		for _, zone := range step.Zones {
			w.roster = append(w.roster, &server{name: w.newName(p.name), pool: p.name, zone: zone, role: p.role, kind: p.kind, empty: true})
		}
	case lifecycle.Condemn:
		s.replace = step.Reason
	case lifecycle.Retire:
		w.roster = slices.DeleteFunc(w.roster, func(other *server) bool { return other == s })
		w.retired = append(w.retired, s)
		w.forget(false)
	case lifecycle.Build:
		return w.build(r, step)
	case lifecycle.MoveLeader:
		if w.fails() || !w.quorum() {
			return false
		}
		w.leader = w.members[slices.IndexFunc(w.members, byID)]
	case lifecycle.RemoveMember:
		if w.fails() || !w.quorum() {
			return false
		}
		w.members = slices.DeleteFunc(w.members, byID)
	case lifecycle.Drain:
		if s.cordoned = true; w.fails() || !w.api() {
			return false
		}
		s.empty, r.drained[s.name] = true, true
	case lifecycle.Uncordon:
		if !w.api() {
			return false
		}
		if s.empty = false; w.fails() {
			return false
		}
		s.cordoned, r.drained[s.name] = false, false
	case lifecycle.Backup:
		if w.fails() || !slices.ContainsFunc(w.members, w.asks) {
			return false
		}
		w.backedUp = w.release.version
	case lifecycle.Update:
		if !w.reaches(s) || w.fails() {
			return false
		}
		if s.updating, s.halfUpdated = true, w.fails(); s.halfUpdated || !w.works(s) {
			return false
		}
		if s.runs, s.updating = w.release, false; s.isControlPlane() {
			w.joins = w.release
		}
	case lifecycle.Reboot:
		if !w.reaches(s) || w.fails() || !w.works(s) {
			return false
		}
		s.reboot = false
	case lifecycle.Rejoin:
		if w.fails() || !w.api() {
			return false
		}
		w.restore = ""
	default:
		panic("the world cannot " + step.Action)
	}
	return true
}

// forget drops the retired machines of which nothing is left.
func (w *world) forget(nodesToo bool) {
	w.retired = slices.DeleteFunc(w.retired, func(s *server) bool { return !s.exists() && (nodesToo || !s.tried || !w.initialised) })
}

func (w *world) build(r *run, step lifecycle.Step) bool {
	for _, s := range w.roster {
		if w.fails() {
			return false
		}
		s.made = true
		s.stopped = s.stopped && r.repairOnly && (s.checked || slices.Contains(r.held, s.pool))
	}
	for _, s := range w.retired {
		if w.fails() {
			return false
		}
		s.deleted = true
	}
	w.forget(false)
	if step.CloudOnly {
		r.unbuilt = r.unbuilt && !r.cloudOnly
		return true
	}
	// The bastion is first, and then the machine on which etcd starts.
	order := func(name string) int {
		return slices.Index([]bool{w.find(name).role == abi.RoleBastion, name == step.Start, true}, true)
	}
	finished := true
	for _, name := range slices.SortedStableFunc(slices.Values(step.Join), func(a, b string) int { return order(a) - order(b) }) {
		s := w.find(name)
		if !w.join(s, name == step.Start) {
			if finished = false; s.isControlPlane() {
				return false
			}
		}
	}
	if w.restore != "" && step.Start != "" {
		return finished
	}
	if !finished || w.fails() || !w.api() {
		return false
	}
	w.forget(true)
	r.unbuilt = false
	return true
}

func (w *world) addMember(s *server) *member {
	w.memberID++
	m := &member{id: w.memberID, on: s, learner: true}
	w.members = append(w.members, m)
	return m
}

func (w *world) join(s *server, start bool) bool {
	if !w.reaches(s) || w.fails() {
		return false
	}
	if s.role == abi.RoleBastion {
		s.joined, s.checked = true, true
		return true
	}
	if !s.joined {
		if !start && !w.api() {
			return false
		}
		// A second try begins with a reset, which wipes any member's data.
		if m := w.memberOn(s); m != nil {
			m.started = false
		}
		if s.tried = true; w.fails() || !w.kubeadm(s, start) {
			return false
		}
		s.joined, s.empty, s.runs = true, false, w.joins
		if start && w.restore != "" {
			w.restore = lifecycle.RestoreNodes
			return true
		} else if start {
			w.initialised, w.joins, s.runs = true, w.release, w.release
		} else if !s.isControlPlane() {
			s.runs.version = w.oldestControlPlane()
		}
	}
	s.checked = !w.fails() && w.api() && w.works(s)
	return s.checked
}

func (w *world) kubeadm(s *server, start bool) bool {
	switch {
	case s.badKubelet, s.isControlPlane() && s.badEtcd:
		return false
	case start:
		w.members = nil
		m := w.addMember(s)
		m.learner, m.started = false, true
	case s.isControlPlane():
		// etcd takes one learner at a time, and one member at an address.
		if w.memberOn(s) != nil || w.voters() < len(w.members) {
			return false
		}
		m := w.addMember(s)
		if m.started = !w.fails(); !m.started || w.fails() {
			return false
		}
		m.learner = false
	}
	return !w.fails()
}

func (w *world) oldestControlPlane() int {
	oldest := w.joins.version
	for _, s := range w.roster {
		if s.isControlPlane() && s.joined && s.exists() {
			oldest = min(oldest, s.runs.version)
		}
	}
	return oldest
}
