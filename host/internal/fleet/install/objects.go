// Package install puts the controller into a Kubernetes cluster, and finds it there again.
package install

import (
	"bytes"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/kube"
)

const (
	// name is that of nearly every object.
	name = api.Controller
	// tenantRole is for the administrator to bind in a tenant's namespace.
	tenantRole = name + "-tenant"
	appLabel   = "app"
	grantsFile = "slipway.lock"
)

// Config describes an installation.
type Config struct {
	// Settings has a Namespace. Its paths are not used: Grants and BundleClaim take their places.
	Settings api.Settings
	Image    string
	// Grants is the text of a slipway.lock, or empty.
	Grants string
	// Memory is each pod's limit.
	Memory resource.Quantity
	// PullSecret and BundleClaim are objects of the administrator's in that namespace, or empty.
	PullSecret, BundleClaim string
}

func labels() map[string]string {
	return map[string]string{appLabel: name, "app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "slipway"}
}

func selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: name}}
}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels()}
}

// objects are in the order in which to apply them, so that a pod finds all that it needs.
func (c Config) objects() ([]kube.Object, error) {
	crd, err := api.CRD()
	if err != nil {
		return nil, err
	}
	home := c.Settings.Namespace
	namespace := &corev1.Namespace{ObjectMeta: meta("", home)}
	namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: home, Name: name}}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	return kube.NewObjects(
		crd,
		namespace,
		&corev1.ServiceAccount{ObjectMeta: meta(home, name)},
		&rbacv1.ClusterRole{ObjectMeta: meta("", name), Rules: api.ClusterRules()},
		&rbacv1.ClusterRoleBinding{ObjectMeta: meta("", name), RoleRef: role("ClusterRole"), Subjects: account},
		&rbacv1.Role{ObjectMeta: meta(home, name), Rules: api.NamespaceRules()},
		&rbacv1.RoleBinding{ObjectMeta: meta(home, name), RoleRef: role("Role"), Subjects: account},
		&rbacv1.ClusterRole{ObjectMeta: meta("", tenantRole), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{api.Group}, Resources: []string{api.Plural}, Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"},
		}}},
		&corev1.ConfigMap{ObjectMeta: meta(home, name), Data: map[string]string{grantsFile: c.Grants}},
		&policyv1.PodDisruptionBudget{
			TypeMeta:   metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "PodDisruptionBudget"},
			ObjectMeta: meta(home, name),
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: selector(), MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
			},
		},
		c.deployment(),
	)
}

// YAML returns the objects for kubectl.
func (c Config) YAML() ([]byte, error) {
	objects, err := c.objects()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, object := range objects {
		text, err := yaml.JSONToYAML(object.JSON)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&out, "---\n%s", text)
	}
	return out.Bytes(), nil
}
