// Package protocol is what the host and the node agent say to each other over
// SSH. The host always uploads its own agent, so it needs no versions.
//
// The host sends a [Plan] as one line of JSON, and the agent answers with a line
// for each [Event]. When an event needs an asset, the host sends a [Transfer]
// line and then that many bytes.
package protocol

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
)

// Places on a node.
const (
	AgentPath = "/usr/local/bin/slipway-node"
	LogPath   = "/var/log/slipway-node.log"
)

// TunnelPort is the UDP port of the pod networks' VXLAN, which plugins open between nodes.
const TunnelPort = 8472

// Resolved is what the agent prints, in a pod, once DNS has answered it.
const Resolved = "DNS answers"

// Plan is one run of the agent.
type Plan struct {
	Steps []Step `json:"steps"`
	// FetchAfter names the steps that must be done before any asset is fetched.
	FetchAfter []string `json:"fetch_after,omitempty"`
	// Push makes the agent ask the host for assets rather than download them.
	Push bool `json:"push,omitempty"`
	// AssetDir is [abi.BootstrapResponse.AssetDir].
	AssetDir string `json:"asset_dir,omitempty"`
	// Env holds variables, as NAME=value, for the agent's downloads and all that it runs.
	Env []string `json:"env,omitempty"`
	// Secrets are kept out of the log and the errors, should a command print them.
	Secrets []string `json:"secrets,omitempty"`
	// Undo, if set, is carried out if any step fails.
	Undo *Undo `json:"undo,omitempty"`
}

// Undo puts files back as they were before the plan, and restarts the unit that runs from them.
type Undo struct {
	Files []string `json:"files"`
	Unit  string   `json:"unit"`
}

// Step is a task that a plugin could give, or one of the host's own kinds.
type Step struct {
	abi.NodeTask
	// Follows names steps that must finish first. Unlike those of After, their change restarts no unit.
	Follows []string `json:"follows,omitempty"`
	// Data, if set, is File's content, which then need not be UTF-8.
	Data []byte `json:"data,omitempty"`

	// Revocable says that the step's change is taken back by the first plan with a Claim
	// step that no longer has it. Packages stay, and a command is only forgotten.
	Revocable bool `json:"revocable,omitempty"`
	// Claim does that, and notes how to take back the plan's own such steps, which must follow it.
	Claim bool `json:"claim,omitempty"`

	// Asset is what Program, Archive or Image installs.
	Asset *assets.Asset `json:"asset,omitempty"`
	// Program is the path at which to install an executable.
	Program string   `json:"program,omitempty"`
	Archive *Archive `json:"archive,omitempty"`
	// Image imports an OCI archive into containerd.
	Image bool `json:"image,omitempty"`
	// Address waits until an interface has this IP address.
	Address string `json:"address,omitempty"`
	// System checks that the operating system is one that the agent knows.
	System bool `json:"system,omitempty"`
	// Boot waits for cloud-init to end, if it runs.
	Boot    bool     `json:"boot,omitempty"`
	Kubeadm *Kubeadm `json:"kubeadm,omitempty"`
	Swap    *Swap    `json:"swap,omitempty"`
	Probe   *Probe   `json:"probe,omitempty"`
	// Trust lists the certificates, in PEM, that Slipway adds to the system's.
	Trust        []string      `json:"trust,omitempty"`
	Keys         *Keys         `json:"keys,omitempty"`
	PackageProxy *PackageProxy `json:"package_proxy,omitempty"`
}

// Keys are Slipway's additions to a user's authorized_keys. The file's other lines are never changed.
type Keys struct {
	User  string   `json:"user"`
	Lines []string `json:"lines"`
}

// PackageProxy is for runs of the package manager that are not the agent's, such as automatic upgrades.
type PackageProxy struct {
	URL string `json:"url"`
	// Direct lists hosts that are reached without it.
	Direct []string `json:"direct,omitempty"`
}

// Swap gives a static pod a new manifest, and its old one back if it does not come up.
type Swap struct {
	// Name is that of the pod, its container and its program.
	Name string `json:"name"`
	// From is the new manifest's path.
	From string `json:"from"`
	// Health is a URL that answers 200 once the pod works.
	Health string `json:"health"`
	// Migrates says that the new pod may leave data that the old one cannot read.
	Migrates bool `json:"migrates,omitempty"`
	// Dependent, if set, is a static pod's program that is told to stop first. The kubelet starts it again.
	Dependent string `json:"dependent,omitempty"`
}

// Probe waits until a service answers 200 at a URL, and keeps doing so.
type Probe struct {
	URL string `json:"url"`
	// Unit has the log that explains a failure.
	Unit string `json:"unit"`
}

// Archive says what to take from a tar, and where to put it.
type Archive struct {
	Dir string `json:"dir"`
	// Members lists the files wanted. Empty means all.
	Members []string `json:"members,omitempty"`
}

// Kubeadm runs kubeadm init or join until it has succeeded once.
type Kubeadm struct {
	// Files are written just before, and after any reset, which deletes them.
	Files []abi.File `json:"files"`
	Args  []string   `json:"args"`
	// Spare lists files that a reset must leave as they are.
	Spare []string `json:"spare,omitempty"`
	// Seed, if set, is a command that runs after any reset, just before kubeadm.
	Seed []string `json:"seed,omitempty"`
	// Settings sums up the cluster that init makes. A node that finished with
	// other settings is an error, not a success.
	Settings string `json:"settings,omitempty"`
	// Discard lists the files that must not stay afterwards.
	Discard []string `json:"discard,omitempty"`
}

// Event is news from the agent.
type Event struct {
	// Note says what the agent is doing now.
	Note string `json:"note,omitempty"`
	// Need is the SHA-256 of an asset that the host should send.
	Need string `json:"need,omitempty"`
	// Failed is the step that failed, and Error why, with the end of its output.
	Failed string `json:"failed,omitempty"`
	Error  string `json:"error,omitempty"`
	// Done is the last event of a run in which every step succeeded.
	Done bool `json:"done,omitempty"`
}

// Transfer announces an asset's bytes.
type Transfer struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Routes configures the service that runs the "routes" pod network on a node.
type Routes struct {
	Node   string `json:"node"`
	NodeIP string `json:"node_ip"`
	// Server is the API server's URL.
	Server string `json:"server"`
	// Pods is the whole cluster's pod range.
	Pods string `json:"pods"`
	// Tunnel is [abi.BootstrapResponse.Tunnel].
	Tunnel bool `json:"tunnel,omitempty"`
}

// Relay configures the service that logs in to a proxy on behalf of a machine's programs.
type Relay struct {
	// Listen is host:port.
	Listen string `json:"listen"`
	// Proxy is an http or https URL.
	Proxy    string `json:"proxy"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// Shortcut configures the service that leads a control plane's own connections to
// the load balancer straight to its own API server. Both members are host:port.
type Shortcut struct {
	// Endpoint is the load balancer, by address or by name.
	Endpoint string `json:"endpoint"`
	// Server has an IPv4 address.
	Server string `json:"server"`
}
