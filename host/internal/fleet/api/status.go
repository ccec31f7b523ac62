package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Status is what the controller last found. It holds nothing secret.
type Status struct {
	// ObservedGeneration is the last that the controller has seen, and
	// AppliedGeneration the last that it has applied in full.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	AppliedGeneration  int64 `json:"appliedGeneration,omitempty"`
	// ID is the cluster's, which its cloud resources bear. It is empty until there is a state.
	ID         string `json:"id,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
	// Machines counts the roster, and ReadyMachines those whose Nodes are ready.
	Machines      int `json:"machines,omitempty"`
	ReadyMachines int `json:"readyMachines,omitempty"`
	// Secret is the one that has the Cluster's [SecretFinalizer].
	Secret     string             `json:"secret,omitempty"`
	Kubeconfig *Kubeconfig        `json:"kubeconfig,omitempty"`
	LastBackup *Backup            `json:"lastBackup,omitempty"`
	Warnings   []string           `json:"warnings,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Kubeconfig describes the administrator's kubeconfig.
type Kubeconfig struct {
	Secret  string      `json:"secret"`
	Expires metav1.Time `json:"expires"`
}

// Backup is one that the schedule took.
type Backup struct {
	Name string      `json:"name"`
	Time metav1.Time `json:"time"`
}

// The types of condition. All but the first two are absent where they do not apply.
const (
	// Ready sums up the others.
	Ready = "Ready"
	// Synced says that the cluster is as its spec says.
	Synced = "Synced"
	// Healthy says that the API server answers, and that no machine is unhealthy.
	Healthy = "Healthy"
	// KubeconfigReady says that the kubeconfig Secret is there and valid.
	KubeconfigReady = "KubeconfigReady"
	// BackedUp says that the schedule's last backup was taken.
	BackedUp = "BackedUp"
	// Paused says that the controller has seen spec.fleet.paused, and that no pass is under way.
	Paused = "Paused"
	// Deleting says, of a Cluster that has been deleted, that the destroy is under way.
	Deleting = "Deleting"
)
