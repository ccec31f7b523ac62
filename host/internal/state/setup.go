package state

// The components that [kubeadm] can tune, by the names of their programs.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
	KubeProxy         = "kube-proxy"
)

// AuditLogFlag is the one flag of the control plane that names a file to write.
const AuditLogFlag = "audit-log-path"

// Tuning is what the user changes of one component.
type Tuning struct {
	// Args are flags, named without their dashes.
	Args map[string]string `json:"args,omitempty"`
	// Patch is a JSON object, or empty.
	Patch string `json:"patch,omitempty"`
	// Files are those of the control plane's [Node.Files] that a static pod reads.
	Files []File `json:"files,omitempty"`
}

// Proxy is the machines' way to the outside. Its URL holds no credential.
type Proxy struct {
	URL     string   `json:"url,omitempty"`
	NoProxy []string `json:"no_proxy,omitempty"`
	Login   Login    `json:"login,omitzero"`
}

// ClusterSetup holds the settings that change in place.
type ClusterSetup struct {
	// These four are what is wanted, as State.Cluster.Kubernetes is.
	Kubeadm map[string]Tuning `json:"kubeadm,omitempty"`
	Proxy   Proxy             `json:"proxy,omitzero"`
	// Registries is keyed by host[:port], and Nodes by pool.
	Registries map[string]Registry `json:"registries,omitempty"`
	Nodes      map[string]Node     `json:"nodes,omitempty"`

	// Proven is what has worked on a control plane, and so what a machine joins with.
	Proven Proven `json:"proven,omitzero"`
	// Unpublished says that kubeadm's ConfigMaps may not hold Proven yet.
	Unpublished bool `json:"unpublished,omitempty"`
	// Begun is the version that an upgrade last began to start. There is no way back from it.
	Begun string `json:"begun,omitempty"`
	// BackedUp says that this apply has taken the backup that comes before an upgrade.
	BackedUp bool `json:"backed_up,omitempty"`
	// Addons says what kube-proxy and CoreDNS have.
	Addons MachineSetup `json:"addons,omitzero"`
}

// Proven is a version of Kubernetes with settings that it has run with.
type Proven struct {
	Kubernetes string            `json:"kubernetes"`
	Kubeadm    map[string]Tuning `json:"kubeadm,omitempty"`
	ExtraNames []string          `json:"extra_names,omitempty"`
}

// MachineSetup says which of those settings a machine has.
type MachineSetup struct {
	// Kubernetes is the version that all of it has reached.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Parts has a digest of each setting that is not at its default.
	Parts map[string]string `json:"parts,omitempty"`
	// Changing lists the parts that an unfinished update may have left either way.
	Changing []string `json:"changing,omitempty"`
}
