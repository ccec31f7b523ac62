package abi

// Resource is a task that is done, with its outputs.
type Resource struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Outputs Values `json:"outputs,omitempty"`
}

// Machine is an entry of the host's roster.
type Machine struct {
	Name     string   `json:"name"`
	Pool     string   `json:"pool"`
	Role     Role     `json:"role"`
	Zone     string   `json:"zone,omitempty"`
	Settings Settings `json:"settings,omitzero"`
}

// BootstrapMode says how a machine enters the cluster.
type BootstrapMode string

// The ways into a cluster.
const (
	ModeInit BootstrapMode = "init"
	ModeJoin BootstrapMode = "join"
)

// BootstrapRequest asks how to turn a machine that exists into a node.
type BootstrapRequest struct {
	Cluster Cluster       `json:"cluster"`
	Machine Machine       `json:"machine"`
	Mode    BootstrapMode `json:"mode"`
	// Resources are the machine's own tasks and all that those depend on.
	Resources []Resource `json:"resources"`
	// Host is the machine's server, if the plugin has [MachinesExisting].
	Host *Host `json:"host,omitempty"`
}

// BootstrapResponse describes one node.
type BootstrapResponse struct {
	// SSH is ignored for a [Host], so that no plugin can send the user's key elsewhere.
	SSH SSH `json:"ssh"`
	// NodeName is the name of the Node object.
	NodeName string `json:"node_name"`
	// NodeIP is the address at which other nodes reach this one. The agent
	// waits until an interface has it.
	NodeIP     string `json:"node_ip"`
	ProviderID string `json:"provider_id,omitempty"`
	// KubeletArgs are flags, named without their dashes.
	KubeletArgs map[string]string `json:"kubelet_args,omitempty"`
	// SharedKernel says that the machine is a container. Nothing is then done
	// to the kernel's modules, swap or global settings.
	SharedKernel bool `json:"shared_kernel,omitempty"`
	// PushAssets says that the host is close by, so that it should download
	// each program once and send it, rather than have every node download it.
	PushAssets bool `json:"push_assets,omitempty"`
	// AssetDir is a folder on the machine that may hold the host's bundle, or
	// files named by their SHA-256. What is found there, and has the right hash,
	// is neither sent nor downloaded.
	AssetDir string `json:"asset_dir,omitempty"`
	// Tunnel says that the network passes only the machines' own addresses, so
	// that the pod network "routes" must wrap pods' traffic, on UDP port 8472.
	Tunnel bool `json:"tunnel,omitempty"`
	// Before runs on the machine before anything is downloaded or installed,
	// and After follows kubeadm. A bastion runs both, and nothing else.
	Before []NodeTask `json:"before,omitempty"`
	After  []NodeTask `json:"after,omitempty"`
}

// SSH says how the host reaches a machine.
type SSH struct {
	// Address is host:port. If the cluster has a bastion, that of any other
	// machine is as the bastion reaches it.
	Address string `json:"address"`
	// User is root, or may use sudo without a password.
	User string `json:"user"`
}

// EndpointRequest asks where the API server is.
type EndpointRequest struct {
	Cluster Cluster `json:"cluster"`
	// Resources are the tasks that belong to no machine, and those of the
	// control plane's machines.
	Resources []Resource `json:"resources"`
	// Hosts are the control plane's, if the plugin has [MachinesExisting].
	Hosts []Host `json:"hosts,omitempty"`
}

// EndpointResponse gives the API server's addresses, each as host:port.
type EndpointResponse struct {
	// External is for the user, and Internal for the nodes.
	External string `json:"external"`
	Internal string `json:"internal"`
	// Private says that External can be reached only from the cluster's network.
	// The host then goes through SSH.
	Private bool `json:"private,omitempty"`
	// Names are further names and addresses for the server's certificate.
	Names []string `json:"names,omitempty"`
}
