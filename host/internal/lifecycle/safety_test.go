package lifecycle_test

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

// supervise performs a step, and fails the test if that was not safe.
func (tr *trial) supervise(r *run, step lifecycle.Step) (finished bool) {
	restoring := tr.restore == lifecycle.RestoreEtcd
	if !restoring {
		tr.checkStart(step)
		tr.checkEtcd(r, step)
		tr.checkPods(r, step)
		tr.checkUpgrade(step)
	}
	tr.checkAdd(step)
	tr.checkScope(r, step)

	hadQuorum, couldRecover, voters := tr.quorum(), tr.recoverable(), tr.voters()
	servers := map[string]int{}
	for _, p := range tr.pools {
		servers[p.name] = tr.servers(p)
	}
	finished = tr.perform(r, step)

	if tr.initialised && !restoring {
		// Nothing keeps a sole control plane up while it is updated.
		tr.require(!hadQuorum || tr.quorum() || step.Action == lifecycle.Update && voters == 1, "the step gave up the quorum")
		tr.require(!couldRecover || tr.recoverable(), "the step deleted data without which there can be no quorum")
	}
	for _, p := range tr.pools {
		most := p.count + 1
		if p.role == abi.RoleWorker {
			most = p.count + tr.surge
		}
		tr.require(tr.servers(p) <= max(most, servers[p.name]) || p.role == abi.RoleBastion, "the pool %s has grown to %d machines", p.name, tr.servers(p))
	}
	return finished
}

// servers counts those that a pool pays for, or is about to.
func (w *world) servers(p *pool) int {
	return count(w.roster, func(s *server) bool { return s.pool == p.name && !s.deleted }) +
		count(w.retired, func(s *server) bool { return s.pool == p.name && s.exists() })
}

func (tr *trial) checkStart(step lifecycle.Step) {
	tr.require(step.Start == "" || !tr.initialised, "a new etcd is started in a cluster that had one")
}

func (tr *trial) checkEtcd(r *run, step lifecycle.Step) {
	if !tr.initialised {
		return
	}
	s := tr.find(step.Machine)
	allUp := func(except *server) bool {
		return !slices.ContainsFunc(tr.members, func(m *member) bool { return m.on != except && (m.learner || !m.up()) })
	}
	switch step.Action {
	case lifecycle.Build:
		joining := count(step.Join, func(name string) bool { return tr.find(name).isControlPlane() && !tr.find(name).joined })
		tr.require(joining == 0 || joining == 1 && allUp(nil), "%d control planes join an etcd that cannot take them", joining)
	case lifecycle.Retire:
		tr.require(tr.memberOn(s) == nil, "%s is retired while it is a member of etcd", s.name)
	case lifecycle.MoveLeader:
		to := tr.members[slices.IndexFunc(tr.members, func(m *member) bool { return m.id == step.Member })]
		tr.require(to.up() && !to.learner && to.on != s, "%s cannot take the lead", to.on.name)
	case lifecycle.RemoveMember:
		m := tr.members[slices.IndexFunc(tr.members, func(m *member) bool { return m.id == step.Member })]
		tr.require(m != tr.leader || !tr.asks(m), "the leader is removed")
		_, condemned := r.unhealthy[m.on.name]
		if m.on.joined && m.on.exists() && condemned {
			tr.require(slices.ContainsFunc(tr.roster, func(other *server) bool { return other != m.on && other.isControlPlane() && tr.works(other) }),
				"%s is repaired with no healthy control plane left", m.on.name)
		}
		if tr.works(m.on) && tr.asks(m) && tr.api() {
			least := tr.pools[0].count
			if condemned {
				least--
			}
			tr.require(tr.voters()-1 >= least, "a healthy member is removed, which leaves %d", tr.voters()-1)
		}
	case lifecycle.Update, lifecycle.Reboot:
		// A member that is already down costs nothing more.
		if m := tr.memberOn(s); m != nil && m.up() {
			tr.require(allUp(s), "%s is taken down while another member is", s.name)
		}
	}
}

func (tr *trial) checkPods(r *run, step lifecycle.Step) {
	s := tr.find(step.Machine)
	if s == nil || s.role == abi.RoleBastion || !s.joined || !s.exists() {
		return
	}
	switch step.Action {
	case lifecycle.Retire, lifecycle.RemoveMember, lifecycle.Reboot:
		tr.require(s.empty, "%s still has its pods", s.name)
	case lifecycle.Update:
		// An update that stopped the only API server cannot begin with a drain again.
		tr.require(s.empty || s.runs.version == tr.release.version || s.updating && !tr.quorum(), "%s still has its pods", s.name)
	}
	p := tr.pool(s.pool)
	if _, condemned := r.unhealthy[s.name]; step.Action == lifecycle.Retire && p != nil && p.role == abi.RoleWorker && tr.works(s) && !condemned {
		least := p.count
		if tr.surge == 0 && tr.outdated(s) != "" {
			least--
		}
		left := count(tr.roster, func(other *server) bool { return other != s && other.pool == p.name && tr.works(other) })
		tr.require(left >= least, "without %s, its pool has %d machines that work", s.name, left)
	}
}

func (tr *trial) checkUpgrade(step lifecycle.Step) {
	s := tr.find(step.Machine)
	if step.Action != lifecycle.Update || s.runs.version == tr.release.version {
		return
	}
	if s.isControlPlane() {
		tr.require(tr.backedUp == tr.release.version || tr.joins.version == tr.release.version, "an upgrade begins with no backup")
	} else {
		tr.require(tr.oldestControlPlane() == tr.release.version, "%s is upgraded before the control plane", s.name)
	}
}

func (tr *trial) checkAdd(step lifecycle.Step) {
	if step.Action != lifecycle.Add {
		return
	}
	p, sizes := tr.pool(step.Pool), map[string]int{}
	for _, s := range tr.roster {
		if s.pool == p.name && tr.outdated(s) == "" {
			sizes[s.zone]++
		}
	}
	for _, zone := range step.Zones {
		tr.require(slices.Contains(p.zones, zone) && !slices.ContainsFunc(p.zones, func(other string) bool { return sizes[other] < sizes[zone] }),
			"a machine is added to %q, with the zones at %v", zone, sizes)
		sizes[zone]++
	}
}

// checkScope holds a repair to what was found unhealthy, and to what an earlier command left half done.
func (tr *trial) checkScope(r *run, step lifecycle.Step) {
	if r.cloudOnly {
		tr.require(step.CloudOnly || step.Action == lifecycle.Add || step.Action == lifecycle.Retire, "the step needs Kubernetes")
	}
	if !r.repairOnly {
		return
	}
	tr.require(!slices.Contains(r.held, step.Pool), "a pool that is held grows")
	for _, name := range append([]string{step.Machine}, step.Join...) {
		if s := tr.find(name); s != nil {
			tr.require(!slices.Contains(r.held, s.pool), "%s is touched, although its pool is held", name)
		}
	}
	// Whether there is a quorum cannot be seen without the bastion.
	forBastion := step.Pool == "bastion" || strings.HasPrefix(step.Machine+strings.Join(step.Join, ""), "bastion")
	tr.require(tr.quorum() || forBastion, "a repair goes on with no quorum")
	switch s := tr.find(step.Machine); step.Action {
	case lifecycle.Update, lifecycle.Reboot, lifecycle.Backup:
		tr.require(false, "a repair does other work")
	case lifecycle.Drain, lifecycle.Retire, lifecycle.RemoveMember:
		if s != nil && s.joined {
			_, condemned := r.unhealthy[s.name]
			tr.require(condemned || s.isControlPlane() && tr.memberOn(s) == nil, "%s was not found unhealthy", s.name)
		}
	}
}
