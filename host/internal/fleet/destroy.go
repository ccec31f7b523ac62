package fleet

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/state"
)

func (p *pass) protected() bool {
	protect, _ := p.cluster.File["protect"].(bool)
	return protect
}

// destroysByID reports whether the user has asked for what `destroy --id` does.
func (p *pass) destroysByID() bool {
	id := p.cluster.Status.ID
	return p.deleted() && id != "" && p.cluster.Annotations[api.DestroyIDAnnotation] == id
}

// nothingLeft reports whether a deleted Cluster never had a state, or has been destroyed.
func (p *pass) nothingLeft() (bool, error) {
	if err := p.readKey(p.brake.ctx); err != nil {
		return false, err
	}
	_, err := p.store.Revision(p.brake.ctx)
	// Only the end of a destroy erases the state that it began with.
	if reason := p.report.condition(api.Deleting).Reason; reason == reasonDestroyed || errors.Is(err, state.ErrNone) && (p.cluster.Status.ID == "" || reason == reasonDestroying) {
		return true, nil
	}
	if p.protected() {
		const message = "The Cluster has been deleted, but spec.protect keeps it running; set that to false to have it destroyed."
		if p.report.set(api.Deleting, metav1.ConditionFalse, reasonProtected, message) {
			p.report.warn(reasonProtected, message)
		}
	} else if p.report.condition(api.Deleting).Reason == reasonProtected {
		p.report.remove(api.Deleting)
	}
	return false, nil
}

func (p *pass) destroy() error {
	p.work = "destroy"
	options, reason := host.DestroyOptions{DeleteVolumes: p.cluster.Fleet.DeleteVolumes, Stop: p.brake.stop}, reasonDestroying
	id := p.report.current().ID
	if p.state == nil || p.destroysByID() {
		options.ID, reason = id, reasonDestroyByID
	}
	options.Confirm = func(plan *host.Plan) error { return p.startChanges(api.Deleting, metav1.ConditionTrue, reason, plan) }
	plan, err := p.engine.Destroy(p.brake.ctx, options)
	if p.endChanges(); err != nil {
		if id != "" && strings.Contains(err.Error(), "destroy --id "+id) {
			err = fmt.Errorf("%w; here, do that by annotating the Cluster with %s=%s", err, api.DestroyIDAnnotation, id)
		}
		return err
	}
	for _, warning := range plan.Warnings {
		p.report.warn(reasonNotice, warning)
	}
	p.report.event(reasonDestroyed, "The cluster "+id+" is destroyed")
	// With this on record, the rest needs no credentials.
	p.report.set(api.Deleting, metav1.ConditionTrue, reasonDestroyed, "The cluster is destroyed.")
	if err := p.report.save(p.term); err != nil {
		return err
	}
	return p.dismiss()
}

// dismiss lets a Cluster go, of which nothing is left to destroy.
func (p *pass) dismiss() error {
	if err := p.withdrawKubeconfig(); err != nil {
		return err
	}
	// A destroy keeps the state of machines that [lifecycle] keeps.
	if p.store != nil {
		_, err := p.store.Revision(p.term)
		if errors.Is(err, state.ErrNone) {
			err = p.keys.Delete(p.term, p.name.Namespace, p.name.Name)
		}
		if err != nil {
			return err
		}
	}
	if err := p.letGo(p.cluster); err != nil {
		return err
	}
	err := p.setFinalizer(false)
	p.gone = err == nil
	return err
}
