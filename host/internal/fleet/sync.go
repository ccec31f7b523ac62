package fleet

import (
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

// sync brings the cluster in line with its spec, and reports whether it has had to take the lock.
func (p *pass) sync() (applied bool) {
	options := host.PlanOptions{Until: host.Phase(p.cluster.Fleet.Until)}
	secret := digestOf(p.secret)
	reason := reasonApplying
	// A plan leaves out what an apply would only record, so it is trusted only after an apply has run to its end.
	synced := p.report.condition(api.Synced)
	inStep := p.cluster.Status.AppliedGeneration == p.cluster.Generation && (p.entry.secretApplied == secret || p.entry.secretApplied == digest{})
	if inStep {
		reason = reasonRepairing
	}
	if inStep && (synced.Status == metav1.ConditionTrue || synced.Reason == reasonPlanFailed) {
		p.work = "plan"
		plan, err := p.engine.Plan(p.brake.ctx, options)
		if err != nil {
			p.fail(api.Synced, reasonPlanFailed, err)
			return false
		}
		if len(plan.Changes) == 0 {
			p.synced(plan, secret)
			return false
		}
	}

	p.work = "apply"
	began, confirmed := time.Now(), false
	confirm := func(plan *host.Plan) error {
		confirmed = true
		if err := p.holdOn(); err != nil {
			return err
		}
		return p.startChanges(api.Synced, metav1.ConditionFalse, reason, plan)
	}
	plan, err := p.engine.Apply(p.brake.ctx, host.ApplyOptions{PlanOptions: options, ChangeOptions: host.ChangeOptions{Stop: p.brake.stop, Confirm: confirm}})
	p.endChanges()
	if confirmed {
		err = errors.Join(err, p.readState(p.term))
	}
	if err != nil {
		p.fail(api.Synced, reasonApplyFailed, err)
		return false
	}
	if len(plan.Changes) > 0 {
		p.report.event(reasonApplied, fmt.Sprintf("Made %s in %s", count(len(plan.Changes), "change"), time.Since(began).Round(time.Second)))
	}
	p.synced(plan, secret)
	return true
}

func (p *pass) synced(plan *host.Plan, secret digest) {
	p.entry.secretApplied = secret
	p.report.addWarnings(plan.Warnings...)
	endpoint, err := p.cluster.Status.Endpoint, error(nil)
	if p.work == "apply" || endpoint == "" && p.state != nil && p.state.Endpoint.External != "" {
		if endpoint, err = p.engine.Endpoint(p.term); err != nil {
			endpoint = p.cluster.Status.Endpoint // a phase may end before there is one
		}
	}
	p.report.change(func(status *api.Status) { status.AppliedGeneration, status.Endpoint = p.cluster.Generation, endpoint })
	message := "The cluster is as its spec says."
	if until := p.cluster.Fleet.Until; until != "" {
		message = "The cluster is as its spec says, up to the phase " + until + "."
	}
	p.report.set(api.Synced, metav1.ConditionTrue, reasonApplied, message)
}

// startChanges puts a plan on record before any of it is carried out. Its progress then shows in the condition.
func (p *pass) startChanges(condition string, status metav1.ConditionStatus, reason string, plan *host.Plan) error {
	if err := p.brake.setChanging(true); err != nil || len(plan.Changes) == 0 {
		return err
	}
	summary := summarize(plan)
	p.report.event(reason, summary)
	p.report.set(condition, status, reason, summary)
	if err := p.report.save(p.term); err != nil {
		return err
	}
	p.report.follow(p.term, condition, summary)
	return nil
}

func (p *pass) endChanges() {
	p.report.unfollow()
	_ = p.brake.setChanging(false) // whoever goes on asks the brake
}

// summarize names resources, and shows none of their fields.
func summarize(plan *host.Plan) string {
	var parts []string
	for _, action := range []host.Action{host.ActionCreate, host.ActionUpdate, host.ActionReplace, host.ActionDelete} {
		var names []string
		for _, change := range plan.Changes {
			if change.Action == action {
				names = append(names, change.Kind+"/"+change.Name)
			}
		}
		if len(names) > 0 {
			parts = append(parts, string(action)+" "+some(names))
		}
	}
	return "To " + strings.Join(parts, "; to ")
}

// some lists the first few.
func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
