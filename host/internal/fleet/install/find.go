package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

// ErrNone means that a cluster has no controller.
var ErrNone = errors.New("the fleet controller is not installed there; check the context, or run `slipway fleet install`")

// Namespace returns the controller's own, or [ErrNone]. It outlives the Deployment.
func Namespace(ctx context.Context, client *kube.Client) (string, error) {
	binding, err := kube.Read[rbacv1.ClusterRoleBinding](ctx, client, state.Ref{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: name})
	if err != nil {
		return "", fmt.Errorf("looking for the fleet controller: %w; check the context, which must be an administrator's", err)
	}
	if binding != nil {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == name {
				return subject.Namespace, nil
			}
		}
	}
	return "", ErrNone
}

// Settings returns those that the controller's Deployment has now, or [ErrNone].
func Settings(ctx context.Context, client *kube.Client) (api.Settings, error) {
	namespace, err := Namespace(ctx, client)
	if err != nil {
		return api.Settings{}, err
	}
	container, err := liveContainer(ctx, client, namespace)
	if err != nil {
		return api.Settings{}, err
	} else if container == nil {
		return api.Settings{}, ErrNone
	}
	settings, err := api.ParseArgs(container.Args)
	if err != nil {
		return settings, fmt.Errorf("reading the arguments of %s: %w; use the Slipway that installed it, or run `slipway fleet install` again", deploymentIn(namespace), err)
	}
	settings.Namespace = namespace
	return settings, nil
}

// Grants returns the text of the slipway.lock that the controller in a namespace was given.
func Grants(ctx context.Context, client *kube.Client, namespace string) (string, error) {
	ref := state.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}
	found, err := kube.Read[corev1.ConfigMap](ctx, client, ref)
	if err != nil {
		return "", err
	} else if found == nil || found.Data[grantsFile] == "" {
		return "", fmt.Errorf("the controller's plugin lock is not in %s; run `slipway fleet install` with --plugin-lock", ref)
	}
	return found.Data[grantsFile], nil
}

func deploymentIn(namespace string) state.Ref {
	return state.Ref{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment", Namespace: namespace, Name: name}
}

// liveContainer is nil if there is none.
func liveContainer(ctx context.Context, client *kube.Client, namespace string) (*corev1.Container, error) {
	deployment, err := kube.Read[appsv1.Deployment](ctx, client, deploymentIn(namespace))
	if deployment == nil || err != nil {
		return nil, err
	}
	containers := deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		return &containers[i], nil
	}
	return nil, nil
}
