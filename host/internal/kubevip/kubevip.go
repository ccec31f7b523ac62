// Package kubevip describes the static pod with which the control planes share the API's address.
package kubevip

import (
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host/internal/node/footprint"
)

const (
	// Name is the pod's and its container's, and that of the pin of its version.
	Name = "kube-vip"
	// Repository has the image, unless the file names another.
	Repository = "ghcr.io/kube-vip/kube-vip"
	// DefaultVersion is the one whose source the pod was checked against.
	DefaultVersion = "v1.2.3"
	// ManifestPath is where a control plane has the pod.
	ManifestPath = "/etc/kubernetes/manifests/kube-vip.yaml"
	// AddressPath tells a reset which address to take off the server.
	AddressPath = footprint.VirtualAddress

	kubeconfig = "/etc/kubernetes/admin.conf"
)

// Config is the same for every control plane.
type Config struct {
	Address netip.AddrPort
	// Interface is empty for that of the default route.
	Interface string
	Image     string
}

// Pod elects one control plane, which takes the address and announces it by ARP.
func Pod(c Config) *corev1.Pod {
	env := []corev1.EnvVar{
		{Name: "address", Value: c.Address.Addr().String()},
		{Name: "port", Value: strconv.Itoa(int(c.Address.Port()))},
		{Name: "vip_subnet", Value: "32"},
		{Name: "vip_arp", Value: "true"},
		{Name: "cp_enable", Value: "true"},
		{Name: "cp_namespace", Value: metav1.NamespaceSystem},
		{Name: "vip_leaderelection", Value: "true"},
		{Name: "vip_nodename", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
	}
	if c.Interface != "" {
		env = append(env, corev1.EnvVar{Name: "vip_interface", Value: c.Interface})
	}
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: Name, Namespace: metav1.NamespaceSystem},
		Spec: corev1.PodSpec{
			HostNetwork:       true,
			PriorityClassName: "system-node-critical",
			// kube-vip calls this name, whatever the kubeconfig says, and so reaches its own API server.
			HostAliases: []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"kubernetes"}}},
			Containers: []corev1.Container{{
				Name: Name, Image: c.Image, ImagePullPolicy: corev1.PullIfNotPresent,
				// Its metrics would be open to all on the server's addresses, and no variable turns them off.
				Args: []string{"manager", "--prometheusHTTPServer="},
				Env:  env,
				SecurityContext: &corev1.SecurityContext{
					Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}, Drop: []corev1.Capability{"ALL"}},
				},
				VolumeMounts: []corev1.VolumeMount{{Name: "kubeconfig", MountPath: kubeconfig, ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{
				Name: "kubeconfig",
				// Without the type, a pod that started too early would leave a folder there.
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: kubeconfig, Type: new(corev1.HostPathFile)}},
			}},
		},
	}
}
