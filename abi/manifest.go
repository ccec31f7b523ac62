package abi

import "encoding/json"

// Manifest is a plugin's description of itself.
type Manifest struct {
	// ABI is the [Version] that the plugin was written for.
	ABI int `json:"abi"`
	// Name is the plugin's identity, a DNS label. A cluster keeps it for life.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Summary is one line for `slipway plugin list`.
	Summary    string      `json:"summary"`
	Interfaces []Interface `json:"interfaces"`
	// Machines says where the cluster's machines come from.
	Machines MachineSource `json:"machines,omitempty"`
	// Supports lists the common keys of the cluster file that the plugin acts
	// on. A file that sets any other is refused.
	Supports []CommonKey `json:"supports,omitempty"`
	// Lacks may say why a common key is not supported. The refusal shows it.
	Lacks map[CommonKey]string `json:"lacks,omitempty"`
	// Requires lists the host features without which the plugin cannot work.
	Requires []Feature `json:"requires,omitempty"`
	// Config describes the [cloud] table, and PoolConfig each pool's own.
	Config     []ConfigKey `json:"config,omitempty"`
	PoolConfig []ConfigKey `json:"pool_config,omitempty"`
	// Example is commented TOML that `slipway init` writes below the common
	// top-level keys. It holds tables only.
	Example     string      `json:"example,omitempty"`
	Defaults    Defaults    `json:"defaults,omitzero"`
	Kinds       []Kind      `json:"kinds,omitempty"`
	Permissions Permissions `json:"permissions,omitzero"`
	// ListLagMS is the longest that the cloud's lists may take to show a write.
	// Zero means 5,000. The host waits that long before it believes that a
	// creation with no answer had no effect.
	ListLagMS int64 `json:"list_lag_ms,omitempty"`
}

// Interface names a group of exports.
type Interface string

// The interfaces that a plugin can implement.
const (
	// InterfaceResource is model, observe, create, update, delete and poll.
	InterfaceResource Interface = "resource"
	// InterfaceBootstrap is bootstrap and endpoint.
	InterfaceBootstrap Interface = "bootstrap"
	// InterfaceCCM is ccm.
	InterfaceCCM Interface = "ccm"
)

// MachineSource says where machines come from.
type MachineSource string

// The sources of machines.
const (
	// MachinesCreated are made and deleted by the plugin, to each pool's count.
	MachinesCreated MachineSource = ""
	// MachinesExisting are the servers in each pool's hosts, which the host checks,
	// claims and resets over SSH. Such a plugin has no resource interface.
	MachinesExisting MachineSource = "existing"
)

// CommonKey is a key of the cluster file that only a plugin can give effect to.
type CommonKey string

// The common keys. Those that start with "pool." stand for the key in any pool.
const (
	KeyTags            CommonKey = "tags"
	KeyAPIAddress      CommonKey = "api.address"
	KeyAPIKubeVIP      CommonKey = "api.kube_vip" // the host does all that it asks for
	KeyAPILoadBalancer CommonKey = "api.load_balancer"
	KeyAPIFrom         CommonKey = "api.from"
	KeyNetworkNodes    CommonKey = "network.nodes"
	KeyNetworkSSHFrom  CommonKey = "network.ssh_from"
	KeyNetworkAllow    CommonKey = "network.allow"
	KeyNetworkPrivate  CommonKey = "network.private"
	KeyNetworkBastion  CommonKey = "network.bastion"
	KeyPoolType        CommonKey = "pool.type"
	KeyPoolImage       CommonKey = "pool.image"
	KeyPoolDiskGB      CommonKey = "pool.disk_gb"
	KeyPoolZones       CommonKey = "pool.zones"
)

// Feature names something that not every host offers.
type Feature string

// FeatureLocalCloud is the API of the local cloud, served by the host itself.
const FeatureLocalCloud Feature = "localcloud"

// Defaults are the plugin's choices for common keys that the file leaves out.
type Defaults struct {
	// Nodes is the default of network.nodes.
	Nodes string `json:"nodes,omitempty"`
	// Pods and Services are those of network.pods and network.services, for a cloud
	// in which the usual ones are taken.
	Pods     string `json:"pods,omitempty"`
	Services string `json:"services,omitempty"`
	// CNI is the default of network.cni.
	CNI string `json:"cni,omitempty"`
}

// ConfigType is the type of a [ConfigKey]'s value.
type ConfigType string

// The types of a plugin's keys.
const (
	TypeString     ConfigType = "string"
	TypeInt        ConfigType = "int"
	TypeBool       ConfigType = "bool"
	TypeStringList ConfigType = "string_list"
	TypeStringMap  ConfigType = "string_map"
	// TypeFile is a path. The plugin gets a handle with which to read the file.
	TypeFile ConfigType = "file"
	// TypeSecretFile is a path. The plugin gets a handle that it cannot read.
	TypeSecretFile ConfigType = "secret_file"
)

// ConfigKey describes one of the plugin's own keys in the cluster file.
type ConfigKey struct {
	Name     string          `json:"name"`
	Type     ConfigType      `json:"type"`
	Help     string          `json:"help"`
	Required bool            `json:"required,omitempty"`
	Default  json.RawMessage `json:"default,omitempty"`
	// Enum lists the values that a string may have.
	Enum []string `json:"enum,omitempty"`
	// Immutable, on a key of [cloud], refuses a change once the cluster exists.
	// On a pool's key it makes the pool's machines outdated instead.
	Immutable bool `json:"immutable,omitempty"`
}

// Kind describes one kind of resource, so that the host can compare it.
type Kind struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields,omitempty"`
	// Uses lists the kinds that must outlive this one. It orders deletions,
	// which cannot rely on a model.
	Uses []string `json:"uses,omitempty"`
	// Machine marks the kind that becomes a node. Each template has exactly one
	// task of such a kind, and the diff never deletes or replaces one.
	Machine bool `json:"machine,omitempty"`
	// Address marks a kind that holds the API server's address, which is never
	// replaced.
	Address bool `json:"address,omitempty"`
	// Sweep marks a kind that has only leftovers and volumes. No task is of it,
	// and only destroy lists it.
	Sweep bool `json:"sweep,omitempty"`
}

// Field describes one top-level member of a task's spec.
type Field struct {
	Name string `json:"name"`
	// Change says what a difference leads to.
	Change ChangeMode `json:"change"`
	// Compare says what counts as a difference.
	Compare CompareMode `json:"compare,omitempty"`
	// Sensitive keeps the value out of plans and logs.
	Sensitive bool `json:"sensitive,omitempty"`
}

// ChangeMode is what the host does when a field differs.
type ChangeMode string

// The ways in which a field can change.
const (
	ChangeUpdate     ChangeMode = "update"
	ChangeReplace    ChangeMode = "replace"
	ChangeCreateOnly ChangeMode = "create_only" // sent on creation and never compared
)

// CompareMode is how the host compares a field. In every mode a member that is
// absent from the wanted value is not compared, while null, false and [] are.
type CompareMode string

// The ways in which a field can be compared.
const (
	// CompareValue compares lists in order and objects by the wanted members.
	CompareValue CompareMode = ""
	// CompareSet compares a list without regard to order or repeats, or all the
	// members of an object.
	CompareSet CompareMode = "set"
	// CompareSharedSet is for a list or an object that others write to as well.
	// Only the entries that Slipway wants, or once wanted, are compared.
	CompareSharedSet CompareMode = "shared_set"
)
