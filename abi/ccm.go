package abi

import "encoding/json"

// Placement says where a cloud controller manager runs.
type Placement string

// The placements.
const (
	// PlacementCluster is on the cluster's own control plane.
	PlacementCluster Placement = "cluster"
	// PlacementHosted is in a management cluster. It has no instance role there,
	// and must not ask a metadata service for anything.
	PlacementHosted Placement = "hosted"
)

// Unknown is what to write for an output that does not exist yet.
const Unknown = "(known after apply)"

// CCMConfigDir is where a CCM's container finds [CCMResponse.Files].
const CCMConfigDir = "/etc/kubernetes/cloud"

// CCMRequest asks for what is particular to a cloud's controller manager. Its
// placement is [Cluster.CCM].
type CCMRequest struct {
	Cluster Cluster `json:"cluster"`
	// Resources are the tasks that belong to no machine. For a plan, or for
	// `render ccm`, any may be missing or have no outputs: write [Unknown] then.
	// With no state, `render ccm` gives that as the cluster's ID too.
	Resources []Resource `json:"resources,omitempty"`
}

// CCMResponse describes the CCM's container. The host wraps it in a workload.
type CCMResponse struct {
	// Name is the workload's, such as "hcloud-cloud-controller-manager".
	Name string `json:"name"`
	// Image is the default for the cluster's version of Kubernetes.
	Image string `json:"image"`
	// Command is the program and its flags. The host adds --kubeconfig if needed,
	// and keeps leader election on. It runs as an unprivileged user, and "$" in
	// it is not expanded.
	Command []string `json:"command"`
	// Env and Files reach the container from a Secret.
	Env   map[string]Text `json:"env,omitempty"`
	Files map[string]Text `json:"files,omitempty"`
	// Rules are the rights that it needs beyond those that every CCM gets.
	Rules []PolicyRule `json:"rules,omitempty"`
	// Companions are Kubernetes objects that go into the cluster itself, whatever
	// the placement. Those of a namespaced kind must name their namespace.
	Companions []json.RawMessage `json:"companions,omitempty"`
}

// PolicyRule is a rule of a Kubernetes ClusterRole.
type PolicyRule struct {
	APIGroups []string `json:"api_groups"`
	Resources []string `json:"resources"`
	Verbs     []string `json:"verbs"`
}
