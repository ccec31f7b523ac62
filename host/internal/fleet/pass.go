package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// The wait after a failure starts at firstRetry, and doubles up to so many resyncs.
	firstRetry    = 5 * time.Second
	longestRetry  = 3
	shortestPause = time.Second
)

const pendingMessage = "The Cluster has changed, and has yet to be planned."

// pass is one visit to one Cluster. No two of the same Cluster run at once.
type pass struct {
	*controller
	name  cache.ObjectName
	entry *entry
	log   *slog.Logger
	// urgent says that a change, and not the clock, has called for it.
	urgent bool
	// term outlasts the brake's context, so that a pass that is stopped can still say so.
	term  context.Context
	brake *brake
	// departed is [entry.departed], and settled the same once it has been seen to.
	departed, settled *api.Cluster

	// cluster is as it was read. Its status is not kept up: report has that.
	cluster *api.Cluster
	report  *report
	gone    bool
	inputs
	engine engine

	// work is the weightiest thing that it has set out to do.
	work string
	// longestWait is zero unless something has failed.
	longestWait time.Duration
	// soonest, if set, is when something will be due that cannot wait for a resync.
	soonest time.Time
}

// run returns how long it is to the next pass, or zero if only a change calls for one.
func (p *pass) run() time.Duration {
	rests, err := p.visit()
	if p.report != nil && !p.gone {
		if p.deleted() && !p.protected() {
			p.fail(api.Deleting, reasonDestroyFailed, err)
		} else {
			p.fail(api.Synced, reasonFailed, err)
		}
		err = p.report.finish(p.term, p.brake.pulled() == nil && !p.cluster.Fleet.Paused)
	}
	if err != nil && p.brake.pulled() == nil {
		p.longestWait = longestRetry * p.Resync
		p.log.Error("the pass has failed", "error", err)
	}
	wait := p.Resync
	if cause := p.brake.pulled(); p.longestWait > 0 {
		p.entry.failures++
		wait = backoff(p.entry.failures, p.longestWait)
	} else if cause == nil {
		if p.entry.failures = 0; rests {
			return 0
		}
	}
	// Clusters that were made together, or met at a restart, drift apart.
	wait += time.Duration((rand.Float64() - 0.5) * 0.4 * float64(wait))
	if !p.soonest.IsZero() {
		wait = min(wait, max(time.Until(p.soonest), shortestPause))
	}
	return wait
}

func backoff(failures int, longest time.Duration) time.Duration {
	return min(firstRetry<<min(failures-1, 20), longest)
}

func (p *pass) comeBackBy(t time.Time) {
	if p.soonest.IsZero() || t.Before(p.soonest) {
		p.soonest = t
	}
}

// visit reports whether the Cluster can rest until it changes.
func (p *pass) visit() (rests bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			// The value may quote anything, so the tenant is not shown it.
			p.log.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("the controller has met a bug of its own; its administrator will find the details in its log")
		}
	}()
	if p.departed != nil {
		if err := p.letGo(p.departed); err != nil {
			return false, err
		}
		p.settled = p.departed
	}
	object, err := p.clusters.Namespace(p.name.Namespace).Get(p.brake.ctx, p.name.Name, metav1.GetOptions{})
	if p.gone = apierrors.IsNotFound(err); p.gone {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if p.cluster, err = api.Decode(object); err != nil {
		return false, err
	}
	p.brake.see(p.cluster.Generation)
	if p.deleted() && !slices.Contains(p.cluster.Finalizers, api.Finalizer) {
		return true, nil
	}
	p.report = newReport(p)
	if p.cluster.Fleet.Paused {
		if p.report.set(api.Paused, metav1.ConditionTrue, reasonPaused, "Nothing is read or changed until spec.fleet.paused is taken away.") {
			p.report.event(reasonPaused, "All work on the cluster has stopped")
		}
		return true, nil
	}
	p.report.remove(api.Paused)
	if err := p.attend(); err != nil {
		return false, err
	}
	return p.gone, nil
}

func (p *pass) deleted() bool { return p.cluster.DeletionTimestamp != nil }

// attend does all that a Cluster which is not paused needs.
func (p *pass) attend() error {
	if p.name.Namespace == p.Namespace {
		if p.deleted() {
			return p.dismiss()
		}
		return refuse(reasonNamespace, "no Cluster may be in the controller's own namespace, which has the keys of all; make it in another")
	}
	// Such a Cluster needs neither its spec nor its Secret to be sound, and waits for no turn.
	if p.deleted() {
		if nothing, err := p.nothingLeft(); err != nil {
			return err
		} else if nothing {
			return p.dismiss()
		}
	}
	if synced := p.report.condition(api.Synced); synced.ObservedGeneration != p.cluster.Generation {
		p.report.set(api.Synced, metav1.ConditionUnknown, reasonPending, pendingMessage)
		if err := p.report.save(p.term); err != nil {
			return err
		}
	}
	leave, err := p.gate.enter(p.brake.ctx, p.name.Namespace, p.errand())
	if err != nil {
		return err
	}
	defer leave()
	overdue := time.AfterFunc(p.Deadline, func() { p.brake.pull(errOverdue, stopGrace) })
	defer overdue.Stop()
	p.work = "open"
	defer func(began time.Time) { p.metrics.observe(p.work, time.Since(began)) }(time.Now())

	if err := p.openCluster(); err != nil {
		return err
	}
	defer p.engine.Close()
	if p.deleted() && !p.protected() {
		p.fail(api.Deleting, reasonDestroyFailed, p.destroy())
	} else {
		p.keep()
	}
	return nil
}

func (p *pass) errand() errand {
	switch {
	case p.urgent:
		return change
	case p.entry.failures > 0:
		return retry
	}
	return resync
}

// keep goes on after a step has failed: a spec that cannot be applied is no reason to stop healing, or backing up.
func (p *pass) keep() {
	applied := p.sync()
	if p.state == nil || p.brake.pulled() != nil {
		return
	}
	if p.state.Initialised {
		p.fail(api.KubeconfigReady, reasonKubeconfigFailed, p.publishKubeconfig(applied))
	}
	p.fail(api.BackedUp, reasonBackupFailed, p.backUp())
	if p.state.Initialised && p.brake.pulled() == nil {
		p.fail(api.Healthy, reasonUnhealthy, p.checkHealth())
	}
}

// fail puts an error, if there is one, in a condition.
func (p *pass) fail(condition, reason string, err error) {
	cause := p.brake.pulled()
	switch {
	case err == nil:
		return
	case errors.Is(cause, errOverdue):
		err = fmt.Errorf("the pass was stopped at its deadline of %s, and the next one goes on from there: %w", p.Deadline, err)
		reason = reasonOverdue
	case cause != nil:
		// The next pass goes on with it, so only a claim to be at work must not stay.
		if was := p.report.condition(condition); was.Reason == reasonApplying || was.Reason == reasonRepairing || was.Reason == reasonHealing {
			p.report.set(condition, metav1.ConditionFalse, reasonInterrupted, "The work was stopped, since "+cause.Error()+". Nothing is lost.")
		}
		return
	}
	f := explain(reason, err)
	if locked, ok := errors.AsType[*state.LockedError](err); ok {
		p.comeBackBy(time.Now().Add(locked.Retry))
	} else if !f.lasting && (condition == api.Synced || condition == api.Deleting) {
		p.longestWait = longestRetry * p.Resync
	} else if !f.lasting {
		p.longestWait = max(p.longestWait, p.Resync) // a bucket that is gone must not slow healing down
	}
	status := metav1.ConditionFalse
	if f.reason == reasonPlanFailed {
		status = metav1.ConditionUnknown
	}
	p.metrics.failures.WithLabelValues(f.reason).Inc()
	if condition == api.Deleting && p.report.condition(condition).Reason == reasonDestroyed {
		// That is the only record that the cloud is empty.
		p.report.warn(f.reason, f.message)
	} else if p.report.set(condition, status, f.reason, f.message) || !f.lasting {
		p.report.warn(f.reason, f.message)
	}
}
