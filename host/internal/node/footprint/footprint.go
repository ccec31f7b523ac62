// Package footprint lists what a node leaves on a server. A server that exists is
// taken only if it has none of it, which is what makes it safe for a reset to delete it all.
package footprint

import (
	"slices"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// Mark is the file that names the cluster which has the server.
const Mark = "/etc/slipway-host"

// VirtualAddress is the file that names an address which kube-vip may have given the server.
const VirtualAddress = "/etc/slipway/virtual-address"

// Agent is what the agent needs until its last run has ended.
var Agent = []string{"/var/lib/slipway", protocol.LogPath, protocol.AgentPath}

// Paths are the files and folders that a reset deletes.
var Paths = []string{
	"/etc/slipway", "/usr/local/lib/slipway", "/etc/kubernetes", "/var/lib/kubelet", "/var/lib/etcd", "/var/log/pods", "/var/log/containers",
	"/etc/containerd", "/var/lib/containerd", "/run/containerd",
	"/etc/cni/net.d", "/opt/cni/bin", "/var/lib/cni", "/var/lib/calico",
	"/etc/systemd/system/containerd.service", "/etc/systemd/system/kubelet.service",
	"/usr/local/bin/containerd", "/usr/local/bin/containerd-shim-runc-v2", "/usr/local/bin/ctr", "/usr/local/sbin/runc",
	"/usr/local/bin/kubeadm", "/usr/local/bin/kubelet", "/usr/local/bin/kubectl",
}

// Patterns match more that it deletes, under names that only Slipway or a pod network uses.
var Patterns = []string{
	"/etc/systemd/system/slipway-*.service", "/etc/sysctl.d/zy-slipway-*", "/etc/modules-load.d/zy-slipway-*",
	"/var/log/slipway-genesis*", "/run/slipway-*", "/run/cni-ipam", "/run/netns/cni-*",
	"/run/flannel", "/run/calico", "/run/cilium", "/sys/fs/bpf/cilium", "/sys/fs/bpf/tc/globals/cilium_*",
}

// Rivals are other installations of Kubernetes or of a container runtime, which are never deleted.
var Rivals = []string{
	"/usr/bin/kubelet", "/usr/bin/kubeadm", "/etc/systemd/system/kubelet.service.d",
	"/usr/bin/containerd", "/usr/bin/dockerd", "/usr/bin/crio", "/var/snap/docker",
	"/var/lib/rancher", "/var/lib/k0s", "/var/snap/microk8s",
}

// Telltales are the paths at which a server must have nothing, before it is taken.
func Telltales() []string { return slices.Concat(Paths, Agent, Rivals) }
