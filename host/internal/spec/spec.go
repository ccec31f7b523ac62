// Package spec reads the cluster file, fills in its defaults and reports all
// that is wrong with it in one pass.
package spec

import (
	"context"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
)

// Plugin is as much of a provider as checking a file takes.
type Plugin interface {
	Manifest() abi.Manifest
	Validate(context.Context, abi.ValidateRequest) (abi.ValidateResponse, error)
}

// Cluster is a cluster file that has no problems.
type Cluster struct {
	// Cluster has its defaults filled in. Its ID and Pins are empty.
	abi.Cluster
	// Path is the file's absolute path.
	Path string
	// Provider is a name in lower case, or a path or URL as it was written.
	Provider string
	Origin   Origin
	State    state.Location
	// Backups is a folder or in S3. If it is zero, they go with the state.
	Backups state.Location
	Protect bool
	// Pools holds the control plane, named "cp", then the workers by name, and
	// then any bastion.
	Pools []Pool
	// KubeVIP is nil unless api.kube_vip is on. Its Image is empty for the default.
	KubeVIP *kubevip.Config
	// CCMOptions are the keys of [ccm] that the plugin is not told.
	CCMOptions CCMOptions
	Assets     Assets
	Rollout    Rollout
	Health     lifecycle.Policy
	// Kubeadm is keyed by component, and lacks those that the file leaves alone.
	Kubeadm map[string]state.Tuning
	Proxy   Proxy
	// Registries is keyed by host[:port]. Docker Hub is "docker.io".
	Registries map[string]Registry
	// Node is for every pool, and comes before the pool's own.
	Node       Node
	Addons     Addons
	CSIOptions CSIOptions
	CNIChart   ChartOptions
	// Endpoints maps the name of a plugin's endpoint to another URL.
	Endpoints map[string]string
	// Lifecycle is keyed by a kind, a task's name or "kind/name". Only a model
	// can tell whether a key matches anything.
	Lifecycle map[string]abi.Lifecycle
	// Files maps the handle that stands for a key of type file to its absolute
	// path. The handle is the dotted key, so it is the same on every machine.
	Files map[string]string
	// SecretFiles is the same for keys of type secret_file, which only the host reads.
	SecretFiles map[string]string

	source source
	world  outside.World
}

// Assets says where binaries and images come from.
type Assets struct {
	// Bundle is absolute. $SLIPWAY_BUNDLE overrides the file's key.
	Bundle string
	// Mirror is an http or https URL, without a final slash.
	Mirror        string
	ImageRegistry string
}
