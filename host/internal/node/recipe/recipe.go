// Package recipe writes the agent's plans: what it takes to make a Kubernetes
// node out of a Linux machine. It does no I/O.
package recipe

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

// apiPort is where the API server listens on each control-plane node.
const apiPort = 6443

// Node is one machine and the cluster that it is to be part of.
type Node struct {
	abi.BootstrapResponse
	Cluster abi.Cluster
	Role    abi.Role
	Pool    string
	Taints  []state.Taint
	// ImageRegistry, if set, stands in for Kubernetes's own.
	ImageRegistry string
	// Offline says that its images come from a bundle, and are never pulled.
	Offline  bool
	CgroupV1 bool
	// Volatile says that its own files need not outlast a crash of its host.
	Volatile bool

	// Tuning is [kubeadm], by component.
	Tuning map[string]state.Tuning
	Proxy  state.Proxy
	// Settings is its pool's [node].
	Settings   state.Node
	Registries map[string]state.Registry
	// Texts has all that those four refer to.
	Texts state.Texts
	// Peers is what [Peers] returned for the cluster.
	Peers []string
	// Endpoint is empty until the cloud has given the API server its address.
	Endpoint abi.EndpointResponse
	// Unpublished says that kubeadm's ConfigMap may be behind these settings.
	Unpublished bool
	// AddonsOf is the version of Kubernetes whose kube-proxy and CoreDNS the cluster runs.
	AddonsOf string
	// InPlace says that it has joined, so [Node.Prepare] leaves its kubelet running as it is.
	InPlace bool
}

func (n Node) isControlPlane() bool { return n.Role == abi.RoleControlPlane }

// cgroupDriver says who manages the pods' cgroups. With version 1, systemd removes
// a new pod's folders while the kubelet is still making them, and the pod then
// waits ten seconds for its next try.
func (n Node) cgroupDriver() string {
	if n.CgroupV1 {
		return "cgroupfs"
	}
	return "systemd"
}

// minor returns "1.34" for Kubernetes 1.34.3.
func (n Node) minor() string {
	return n.Cluster.Kubernetes[:max(0, strings.LastIndex(n.Cluster.Kubernetes, "."))]
}

func task(name string, after ...string) abi.NodeTask { return abi.NodeTask{Name: name, After: after} }

func fileStep(name string, file abi.File, after ...string) protocol.Step {
	return protocol.Step{NodeTask: abi.NodeTask{Name: name, After: after, File: &file}}
}

func unitStep(name, content string, after ...string) protocol.Step {
	return protocol.Step{NodeTask: abi.NodeTask{Name: "start " + name, After: after, Unit: &abi.Unit{Name: name + ".service", Content: content}}}
}

// pluginSteps turns a plugin's tasks into steps whose names cannot clash with
// ours, and returns those names too.
func pluginSteps(prefix string, tasks []abi.NodeTask, after ...string) (steps []protocol.Step, names []string) {
	for _, t := range tasks {
		needs := slices.Clone(after)
		for _, name := range t.After {
			needs = append(needs, prefix+name)
		}
		t.Name, t.After = prefix+t.Name, needs
		steps, names = append(steps, protocol.Step{NodeTask: t}), append(names, t.Name)
	}
	return steps, names
}

// document encodes one of our own types, which cannot fail. Kubernetes reads
// JSON wherever it reads YAML.
func document(value any) string {
	data, _ := json.MarshalIndent(value, "", "  ")
	return string(data) + "\n"
}
