package abi

import "encoding/json"

// Cluster is the part of the cluster file that concerns every call, with
// defaults and pins filled in. It holds no credential.
type Cluster struct {
	Name string `json:"name"`
	// ID tells this cluster from others of the same name: 12 characters of
	// [a-z0-9]. It is empty in validate.
	ID         string            `json:"id,omitempty"`
	Kubernetes string            `json:"kubernetes"`
	Tags       map[string]string `json:"tags,omitempty"`
	// Cloud is the [cloud] table, checked against [Manifest.Config].
	Cloud   Values  `json:"cloud,omitempty"`
	API     API     `json:"api,omitzero"`
	Network Network `json:"network"`
	// CCM says where the cloud controller manager runs. It is empty if none does.
	CCM Placement `json:"ccm,omitempty"`
	// CSI says that the cloud's storage driver is wanted.
	CSI bool `json:"csi,omitempty"`
	// Pins are what earlier calls of model chose.
	Pins map[string]string `json:"pins,omitempty"`
}

// Values is a JSON object whose members a plugin defines.
type Values map[string]json.RawMessage

// API is the [api] table.
type API struct {
	// Name is a DNS name that the user points at the API server.
	Name string `json:"name,omitempty"`
	// Address is the host:port of a load balancer or a virtual IP address that the user runs.
	Address string `json:"address,omitempty"`
	// ExtraNames are more names and addresses for its certificate.
	ExtraNames   []string     `json:"extra_names,omitempty"`
	LoadBalancer LoadBalancer `json:"load_balancer,omitempty"`
	// From lists the ranges that may reach it. Empty means all.
	From []string `json:"from,omitempty"`
}

// LoadBalancer says what stands in front of the API servers.
type LoadBalancer string

// The values of api.load_balancer.
const (
	LoadBalancerPublic   LoadBalancer = "public"
	LoadBalancerInternal LoadBalancer = "internal"
	LoadBalancerNone     LoadBalancer = "none"
)

// Network is the [network] table. Ranges are in CIDR notation.
type Network struct {
	Nodes    []string `json:"nodes,omitempty"`
	Pods     []string `json:"pods"`
	Services []string `json:"services"`
	Domain   string   `json:"domain"`
	CNI      string   `json:"cni"`
	SSHFrom  []string `json:"ssh_from,omitempty"`
	// Allow opens more ports of every node.
	Allow []FirewallRule `json:"allow,omitempty"`
	// Private says that no node has a public address. If there is a pool with
	// [RoleBastion], the host reaches the nodes through its machine.
	Private bool `json:"private,omitempty"`
}

// FirewallRule lets traffic in.
type FirewallRule struct {
	// Protocol is "tcp", "udp" or "icmp", which has no ports.
	Protocol string `json:"protocol"`
	FromPort int    `json:"from_port,omitempty"`
	ToPort   int    `json:"to_port,omitempty"`
	// From lists the ranges that may connect, and is never empty.
	From []string `json:"from"`
}

// Role is what a machine is for.
type Role string

// The roles of a machine.
const (
	RoleControlPlane Role = "control-plane"
	RoleWorker       Role = "worker"
	// RoleBastion is the way in to private nodes. It is no node itself.
	RoleBastion Role = "bastion"
)

// Pool is a group of like machines. The control plane's is named "cp", and
// the bastion's, which has one machine, "bastion".
type Pool struct {
	Name     string   `json:"name"`
	Role     Role     `json:"role"`
	Count    int      `json:"count"`
	Zones    []string `json:"zones,omitempty"`
	Settings Settings `json:"settings,omitzero"`
	// Hosts has Count entries if the plugin has [MachinesExisting].
	Hosts []Host `json:"hosts,omitempty"`
}

// Table is the key of the pool's table in the cluster file, as in [Problem.Key].
func (p Pool) Table() string {
	switch p.Role {
	case RoleControlPlane:
		return "control_plane"
	case RoleBastion:
		return "network.bastion"
	}
	return "workers." + p.Name
}

// Host is a server that exists already. How to log in to it is no business of the plugin's.
type Host struct {
	// Name is also that of its [Machine].
	Name string `json:"name"`
	// Address is an IP address or a DNS name, as the user or the bastion reaches it.
	Address string `json:"address"`
	// IP is the address at which the other servers reach it. In validate, it is
	// empty unless the file gives it.
	IP string `json:"ip,omitempty"`
}

// Settings are what a machine is made with. Zero values leave the choice to
// the plugin.
type Settings struct {
	Type   string `json:"type,omitempty"`
	Image  string `json:"image,omitempty"`
	DiskGB int    `json:"disk_gb,omitempty"`
	// Cloud is the pool's own table, checked against [Manifest.PoolConfig].
	Cloud Values `json:"cloud,omitempty"`
}
