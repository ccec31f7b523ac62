// Package csicheck tests sdk/csi against Kubernetes' own types. Were the tests beside
// that package, go mod tidy would fetch those types for every plugin that imports it.
package csicheck

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

func TestManifestsFitKubernetesTypes(t *testing.T) {
	pod := csi.Pod{
		Image: "example.com/disk:v1", Args: []string{"--listen=" + csi.Socket}, Init: []string{"true"},
		Env: map[string]string{"A": "b"}, SecretEnv: map[string]csi.SecretKey{"TOKEN": {Name: "disk", Key: "token"}},
		HostPaths: []string{"/sys"}, Secrets: map[string]string{"/etc/disk": "disk"}, Spec: csi.Object{"hostNetwork": true},
	}
	for _, full := range []bool{false, true} {
		manifests, err := csi.Driver{Name: "disk.example.com", Prefix: "disk", Attaches: full, Grows: full, Controller: pod, Node: pod, Class: "fast"}.Manifests()
		if err != nil {
			t.Fatal(err)
		}
		var (
			controller appsv1.Deployment
			node       appsv1.DaemonSet
			class      storagev1.StorageClass
			binding    rbacv1.ClusterRoleBinding
		)
		kinds := map[string]any{
			"Deployment": &controller, "DaemonSet": &node, "StorageClass": &class, "ClusterRoleBinding": &binding, "CSIDriver": &storagev1.CSIDriver{},
			"ServiceAccount": &corev1.ServiceAccount{}, "ClusterRole": &rbacv1.ClusterRole{}, "Role": &rbacv1.Role{}, "RoleBinding": &rbacv1.RoleBinding{},
		}
		for _, text := range manifests {
			var head struct{ Kind string }
			if err := json.Unmarshal(text, &head); err != nil || kinds[head.Kind] == nil {
				t.Fatalf("%s is not wanted, or not again: %v", text, err)
			}
			if err := yaml.UnmarshalStrict(text, kinds[head.Kind]); err != nil {
				t.Errorf("%s: %v", text, err)
			}
			delete(kinds, head.Kind)
		}
		if len(kinds) > 0 {
			t.Fatalf("missing: %v", kinds)
		}
		spec := controller.Spec.Template.Spec
		if want := map[bool]int{false: 2, true: 4}[full]; len(spec.Containers) != want || !spec.HostNetwork || spec.ServiceAccountName != binding.Subjects[0].Name {
			t.Errorf("want %d containers on the host's network under the bound account, got %v", want, spec)
		}
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" || *class.AllowVolumeExpansion != full {
			t.Errorf("the class is %v", class)
		}
		for _, spec := range []corev1.PodSpec{spec, node.Spec.Template.Spec} {
			for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
				for _, mount := range c.VolumeMounts {
					if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
						t.Errorf("%s mounts %s, which the pod lacks", c.Name, mount.Name)
					}
				}
			}
		}
	}
}

func TestAClusterKeepsItsSidecarsUntilItsMinorVersionChanges(t *testing.T) {
	cluster := abi.Cluster{Kubernetes: "1.34.3", Pins: map[string]string{}}
	pins := sdk.PinsOf(cluster)
	csi.Pin(cluster, pins)
	for key, image := range pins.New {
		cluster.Pins[key] = image + "-of-an-earlier-release"
	}
	for version, want := range map[string]int{"1.34.9": 4, "1.35.0": 0} {
		cluster.Kubernetes = version
		manifests, err := csi.Driver{Cluster: cluster, Attaches: true, Grows: true}.Manifests()
		if got := strings.Count(fmt.Sprintf("%s", manifests), "-of-an-earlier-release"); err != nil || got != want {
			t.Errorf("%s: %d sidecars are kept, want %d: %v", version, got, want, err)
		}
	}
}
