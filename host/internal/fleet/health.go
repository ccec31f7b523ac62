package fleet

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

// vigil is how long a pass stays with a machine that is about to be due. Some faults are timed only by whoever watches them.
const vigil = 15 * time.Minute

// checkHealth asks the cluster how it is, and calls on heal only if something is amiss.
func (p *pass) checkHealth() error {
	status, err := p.engine.Status(p.brake.ctx)
	if status == nil {
		return err
	}
	ready := len(slices.DeleteFunc(slices.Clone(status.Machines), func(m host.MachineStatus) bool { return !m.Ready }))
	p.report.change(func(s *api.Status) { s.ReadyMachines = ready })
	p.report.addWarnings(status.Warnings...)
	// The file may count a condition as unhealthy that a status does not show.
	rules, _ := p.cluster.File["health"].(map[string]any)
	if err == nil && !amiss(status) && rules["conditions"] == nil {
		p.healthy()
		return nil
	}
	if host.Phase(p.cluster.Fleet.Until) == host.PhaseInfra {
		// Heal would join machines to Kubernetes, which that phase leaves alone.
		return cmp.Or(err, refuse(reasonUnhealthy, "some machines are not healthy, and none is healed while spec.fleet.until is infra"))
	}
	healErr := p.heal()
	if err != nil {
		return &failure{reason: reasonUnreachable, message: err.Error()}
	}
	return healErr
}

func (p *pass) healthy() {
	p.report.set(api.Healthy, metav1.ConditionTrue, reasonHealthy, "The API server answers, and no machine is unhealthy.")
}

func amiss(status *host.Status) bool {
	return slices.ContainsFunc(status.Machines, func(m host.MachineStatus) bool { return !m.Ready || m.Fault != "" || len(m.Conditions) > 0 }) ||
		slices.ContainsFunc(status.Etcd, func(m host.EtcdMember) bool { return !m.Healthy })
}

// heal watches, since a watch takes the lock only for a repair. It ends with the first news that leaves nothing to wait for.
func (p *pass) heal() (outcome error) {
	stop := make(chan struct{})
	end := sync.OnceFunc(func() { close(stop) })
	defer end()
	go func() {
		select {
		case <-p.brake.stop:
			end()
		case <-stop:
		}
	}()
	latest := time.Now().Add(min(vigil, p.Deadline/2))
	// This only ends a wait. A repair that has begun has the pass's own deadline.
	weary := time.AfterFunc(time.Until(latest)+time.Minute, end)
	defer weary.Stop()

	options := host.HealOptions{ChangeOptions: host.ChangeOptions{Stop: stop, Confirm: func(plan *host.Plan) error {
		weary.Stop()
		p.work = "heal"
		return p.startChanges(api.Healthy, metav1.ConditionFalse, reasonHealing, plan)
	}}}
	options.Watch = func(report *host.HealReport, err error) {
		p.endChanges()
		var due time.Time
		if outcome = err; err == nil {
			due = p.noteHealing(report)
		}
		if due.IsZero() || due.After(latest) || p.work == "heal" || p.report.save(p.term) != nil {
			end()
		}
	}
	_, err := p.engine.Heal(p.brake.ctx, options)
	p.endChanges()
	return cmp.Or(outcome, err)
}

// noteHealing returns when the first machine that is still unhealthy will be due, if any will.
func (p *pass) noteHealing(report *host.HealReport) (due time.Time) {
	var lines []string
	for _, m := range report.Unhealthy {
		if m.Repair {
			p.report.event(reasonHealed, m.Name+" was replaced: "+m.Reason)
			continue
		}
		line := strings.TrimSuffix(m.Name+": "+m.Reason+"; "+m.Note, "; ")
		if !m.Due.IsZero() {
			line += "; it may be replaced at " + m.Due.UTC().Format(time.RFC3339)
			if p.comeBackBy(m.Due); due.IsZero() || m.Due.Before(due) {
				due = m.Due
			}
		}
		lines = append(lines, line)
	}
	if len(report.Changes) > 0 {
		p.comeBackBy(time.Now().Add(firstRetry)) // to count the machines again
	}
	if message := strings.Join(lines, "\n"); message == "" {
		p.healthy()
	} else if p.report.set(api.Healthy, metav1.ConditionFalse, reasonUnhealthy, message) {
		p.report.warn(reasonUnhealthy, message)
	}
	return due
}
