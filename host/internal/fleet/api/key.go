package api

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	keyType        = Group + "/key"
	keyName        = "key.txt"
	keptAnnotation = Group + "/kept-for"
)

// ErrNoKey means that a Cluster has no age key.
var ErrNoKey = errors.New("no key")

// Keys holds an age key for each Cluster, so that a state which is copied to
// another Cluster does not open there.
type Keys struct {
	// Secrets are those of the controller's own namespace, which no tenant can read.
	Secrets typedcorev1.SecretInterface
}

// KeySecret names the Secret of a Cluster's key. A namespace has no dots, so no two Clusters share one.
func KeySecret(namespace, cluster string) string { return "key." + namespace + "." + cluster }

// Get returns the text of a key, or [ErrNoKey].
func (k Keys) Get(ctx context.Context, namespace, cluster string) (string, error) {
	secret, err := k.Secrets.Get(ctx, KeySecret(namespace, cluster), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", ErrNoKey
	case err != nil:
		return "", fmt.Errorf("reading the cluster's key: %w", err)
	case len(secret.Data[keyName]) == 0:
		return "", fmt.Errorf("the controller's Secret %s has no %s; put the cluster's age key there", secret.Name, keyName)
	}
	return string(secret.Data[keyName]), nil
}

// Create stores a key. It never replaces one.
func (k Keys) Create(ctx context.Context, namespace, cluster, key string) error {
	_, err := k.Secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: KeySecret(namespace, cluster), Labels: map[string]string{ClusterLabel: cluster}},
		Type:       keyType,
		Immutable:  new(true),
		Data:       map[string][]byte{keyName: []byte(key)},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("saving the cluster's key: %w", err)
	}
	return nil
}

// Keep marks a key as one that backups may need, which outlive the cluster and its spec.
func (k Keys) Keep(ctx context.Context, namespace, cluster string) error {
	const patch = `{"metadata": {"annotations": {"` + keptAnnotation + `": "backups"}}}`
	if _, err := k.Secrets.Patch(ctx, KeySecret(namespace, cluster), types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("marking the cluster's key: %w", err)
	}
	return nil
}

// Delete removes a key, unless [Keys.Keep] has marked it. Call it only once no state needs it.
func (k Keys) Delete(ctx context.Context, namespace, cluster string) error {
	secret, err := k.Secrets.Get(ctx, KeySecret(namespace, cluster), metav1.GetOptions{})
	if err == nil && secret.Annotations[keptAnnotation] == "" {
		err = k.Secrets.Delete(ctx, secret.Name, *metav1.NewRVDeletionPrecondition(secret.ResourceVersion))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the cluster's key: %w", err)
	}
	return nil
}
