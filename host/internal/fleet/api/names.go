// Package api defines the Cluster resource, and all else that the controller and
// the commands that install it, or hand clusters to it, have to agree on.
package api

import "k8s.io/apimachinery/pkg/runtime/schema"

// The resource's coordinates.
const (
	Group      = "slipway.dev"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
	Kind       = "Cluster"
	Plural     = "clusters"
)

// Resource is for a dynamic client.
var Resource = schema.GroupVersionResource{Group: Group, Version: Version, Resource: Plural}

const (
	// Finalizer keeps a Cluster until its cloud is empty.
	Finalizer = Group + "/destroy"
	// DestroyIDAnnotation on a Cluster does what `destroy --id` does, if it holds the Cluster's own ID.
	DestroyIDAnnotation = Group + "/destroy-id"
	// ClusterLabel has the Cluster's name, on the Secrets that the controller makes for it.
	ClusterLabel = Group + "/cluster"

	// DefaultNamespace is the controller's own.
	DefaultNamespace = "slipway-system"
	// Controller names the Lease of the leader, the source of events and the field manager.
	Controller = "slipway-fleet"

	// Port serves the three paths below.
	Port = 8080
	// MetricsPath is for Prometheus.
	MetricsPath = "/metrics"
	// HealthPath is for the liveness probe.
	HealthPath = "/healthz"
	// ReadyPath is for the readiness probe.
	ReadyPath = "/readyz"

	// KubeconfigType is the type of the Secret that [KubeconfigSecret] names.
	KubeconfigType = Group + "/kubeconfig"
	// KubeconfigKey is that Secret's one key.
	KubeconfigKey = "value"
)

// SecretFinalizer keeps a Cluster's credentials for as long as it may need them.
// Each Cluster has its own, since several may share a Secret.
func SecretFinalizer(cluster string) string { return "cluster." + Group + "/" + cluster }

// KubeconfigSecret is in the Cluster's namespace.
func KubeconfigSecret(cluster string) string { return cluster + "-kubeconfig" }

// StateSecret is in the Cluster's namespace too.
func StateSecret(cluster string) string { return cluster + "-state" }
