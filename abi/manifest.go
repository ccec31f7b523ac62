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
	// InterfaceCCM is ccm and, if the module has it, addons.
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

// KeyCSI is the [csi] table. A plugin that supports it answers [Cluster.CSI]
// with its cloud's storage driver, in [AddonsResponse].
const KeyCSI CommonKey = "csi"

// KeyCSIChart stands for csi.version and csi.values. It is for a plugin whose
// storage driver is a chart, and not just manifests.
const KeyCSIChart CommonKey = "csi.values"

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
