package fleet

import (
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	retries "k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/state"
)

// holdOn keeps all that a destroy will need: the Cluster, its credentials and its key. The store keeps the state.
func (p *pass) holdOn() error {
	if !slices.Contains(p.cluster.Finalizers, api.Finalizer) {
		if err := p.setFinalizer(true); err != nil {
			return err
		}
	}
	finalizer := api.SecretFinalizer(p.name.Name)
	switch {
	case p.secret.Name == "" || slices.Contains(p.secret.Finalizers, finalizer):
	case p.secret.DeletionTimestamp == nil:
		if err := p.patchSecret(p.secret.Name, "finalizers", finalizer); err != nil {
			return fmt.Errorf("adding a finalizer to the Secret %s: %w", p.secret.Name, err)
		}
		p.secret.Finalizers = append(p.secret.Finalizers, finalizer)
	case p.state == nil:
		return refuse(reasonNoSecret, "spec.fleet.secret: the Secret %s is being deleted, and a destroy would need it; name another", p.secret.Name)
	}
	if former := p.cluster.Status.Secret; former != p.secret.Name {
		if err := p.freeSecret(former, finalizer); err != nil {
			return err
		}
		p.cluster.Status.Secret = p.secret.Name
		p.report.change(func(status *api.Status) { status.Secret = p.secret.Name })
	}
	if p.keyUnsaved {
		if err := p.keys.Create(p.term, p.name.Namespace, p.name.Name, p.key); err != nil {
			return err
		}
		p.keyUnsaved = false
	}
	// A spec that has been applied has had its key marked, so a resync writes nothing.
	if p.cluster.File["backups"] != nil && p.cluster.Status.AppliedGeneration != p.cluster.Generation {
		return p.keys.Keep(p.term, p.name.Namespace, p.name.Name)
	}
	return nil
}

// letGo takes a Cluster's finalizers off its Secrets. It deletes no state, but lets a namespace that is being deleted go.
func (p *pass) letGo(c *api.Cluster) error {
	for _, name := range slices.Compact([]string{c.Status.Secret, ownSecret(c)}) {
		if err := p.freeSecret(name, api.SecretFinalizer(c.Name)); err != nil {
			return err
		}
	}
	if c.Status.ID == "" {
		return nil // any state of that name is another's
	}
	return p.freeSecret(api.StateSecret(c.Name), state.SecretMark)
}

func (p *pass) freeSecret(name, finalizer string) error {
	if !isSecretName(name) {
		return nil
	}
	secret, err := p.core.Secrets(p.name.Namespace).Get(p.term, name, metav1.GetOptions{})
	if err == nil && slices.Contains(secret.Finalizers, finalizer) {
		err = p.patchSecret(name, "$deleteFromPrimitiveList/finalizers", finalizer)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("taking a finalizer off the Secret %s: %w", name, err)
	}
	return nil
}

// patchSecret merges, so that Clusters which share a Secret do not conflict.
func (p *pass) patchSecret(name, directive, finalizer string) error {
	patch, err := json.Marshal(map[string]map[string][]string{"metadata": {directive: {finalizer}}})
	if err == nil {
		_, err = p.core.Secrets(p.name.Namespace).Patch(p.term, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// setFinalizer fails if the Cluster is no longer the one that the pass has read.
func (p *pass) setFinalizer(present bool) error {
	clusters := p.clusters.Namespace(p.name.Namespace)
	return retries.RetryOnConflict(retries.DefaultBackoff, func() error {
		now, err := clusters.Get(p.term, p.name.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && (now.GetUID() != p.cluster.UID || now.GetGeneration() != p.cluster.Generation) {
			p.brake.pull(errSuperseded, 0)
			return errSuperseded
		} else if err != nil {
			return err
		}
		finalizers := slices.DeleteFunc(now.GetFinalizers(), func(name string) bool { return name == api.Finalizer })
		if present {
			finalizers = append(finalizers, api.Finalizer)
		}
		patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": now.GetResourceVersion(), "finalizers": finalizers}})
		if err != nil {
			return err
		}
		if _, err = clusters.Patch(p.term, p.name.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
			p.cluster.Finalizers = finalizers
		}
		return err
	})
}
