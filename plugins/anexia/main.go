// Command anexia is the plugin for the Anexia Engine.
package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest: manifest,
		Validate: validate,
		Model:    model,
		Kinds: []sdk.AnyKind{
			backend, frontend, bind, backendServer, vm, serviceBackend, serviceFrontend, serviceBind, serviceServer, volume,
		},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
		CCM:       ccm,
		Addons:    addons,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Location         string   `json:"location"`
	VLAN             string   `json:"vlan"`
	DNS              []string `json:"dns_servers"`
	LoadBalancer     string   `json:"load_balancer"`
	APIAddress       string   `json:"api_address"`
	APIPort          *int     `json:"api_port"`
	ServicePrefixes  []string `json:"service_prefixes"`
	StorageInterface string   `json:"storage_interface"`
	StorageClass     string   `json:"storage_class"`
}

// poolConfig is a pool's own table.
type poolConfig struct {
	CPUType  string `json:"cpu_performance_type,omitempty"`
	DiskType string `json:"disk_type,omitempty"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

const (
	noFirewall = "Anexia's API has no firewall"
	oneVLAN    = "the nodes are as private as the prefix in network.nodes, which you must be able to reach"

	credential = "token"
	tokenHelp  = "make an API token in the Anexia Engine, and put it in ANEXIA_TOKEN or in the file that cloud.token_file names"
)

var manifest = abi.Manifest{
	Name:    "anexia",
	Version: "0.1.0",
	Summary: "The Anexia Engine; needs ANEXIA_TOKEN",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyNetworkNodes, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyCSI,
	},
	Lacks: map[abi.CommonKey]string{
		abi.KeyAPIFrom: noFirewall, abi.KeyNetworkSSHFrom: noFirewall, abi.KeyNetworkAllow: noFirewall,
		abi.KeyNetworkPrivate: oneVLAN, abi.KeyNetworkBastion: oneVLAN,
		abi.KeyPoolZones: "the Engine chooses where in cloud.location a VM runs",
		abi.KeyCSIChart:  "Anexia's CSI driver has no chart",
	},
	Config: []abi.ConfigKey{
		{Name: "location", Type: abi.TypeString, Required: true, Immutable: true, Help: `the code of the VLAN's location, such as "ANX04"`},
		{Name: "vlan", Type: abi.TypeString, Required: true, Immutable: true, Help: "the identifier of a VLAN of yours, of which network.nodes is a prefix"},
		{Name: "dns_servers", Type: abi.TypeStringList, Help: "up to four DNS servers for new machines, in place of the template's"},
		{Name: "load_balancer", Type: abi.TypeString, Immutable: true, Help: "the identifier of an LBaaS load balancer of yours"},
		{Name: "api_address", Type: abi.TypeString, Immutable: true, Help: "the address of that load balancer for the API servers, if not its own ip_address"},
		{Name: "api_port", Type: abi.TypeInt, Immutable: true, Help: "its port for the API servers, if not 6443"},
		{Name: "service_prefixes", Type: abi.TypeStringList, Help: "the identifiers of the prefixes from which LoadBalancer Services get their address"},
		{Name: "storage_interface", Type: abi.TypeString, Help: "the identifier of the storage server interface for the CSI driver's volumes"},
		{Name: "storage_class", Type: abi.TypeString, Help: `the performance class of those volumes, if not "ENT2"`},
		{Name: "token_file", Type: abi.TypeSecretFile, Help: "a file that holds the API token, in place of ANEXIA_TOKEN"},
	},
	PoolConfig: []abi.ConfigKey{
		{Name: "cpu_performance_type", Type: abi.TypeString, Immutable: true, Help: `the class of the CPUs, such as "performance"`},
		{Name: "disk_type", Type: abi.TypeString, Immutable: true, Help: `the class of the disk, such as "ENT2"`},
	},
	Defaults:  abi.Defaults{CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: credential, Scheme: abi.SchemeHeader, Header: "Authorization", Prefix: "Token ",
			FileKey: "token_file", Env: []string{"ANEXIA_TOKEN"}, Help: tokenHelp,
		}},
		Endpoints: []abi.Endpoint{{
			Name: api.Endpoint, URL: "https://engine.anexia-it.com/api", URLEnv: "ANEXIA_ENDPOINT", Credential: credential, Rules: rules(),
		}},
	},
	Example: `# The VLAN, its prefix and the load balancer must exist. Put in your own.
[cloud]
location = "ANX04"
vlan = "00000000000000000000000000000000"
load_balancer = "00000000000000000000000000000000"
# api_port = 6443 # each cluster on one address of a load balancer needs its own
# The API token comes from ANEXIA_TOKEN, or from a file.
# token_file = "~/.config/anexia/token"

[network]
# A prefix of the VLAN. Anexia's API has no firewall, so prefer a private one,
# which you must be able to reach, and which needs a way out to the internet.
nodes = "10.0.0.0/24"

[control_plane]
count = 1 # 1, 3 or 5
# type = "C2-M4" # 2 CPUs and 4 GiB

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "C4-M16"
# disk_gb = 100
# image = "Debian 13 UEFI"

[csi]
# enabled = true # Anexia's driver for NFS volumes; it needs cloud.storage_interface
`,
}

// rules allow just the requests that the plugin makes. None changes a VLAN, a
// prefix or the load balancer itself.
func rules() []abi.Rule {
	get, post, remove := []string{"GET"}, []string{"POST"}, []string{"DELETE"}
	rules := []abi.Rule{
		// Two reservations at once can get the same address, and tagging races too.
		{Methods: post, Path: pathReserve, Serial: true},
		{Methods: []string{"POST", "DELETE"}, Path: pathResources + "/*/tags/*", Serial: true},
		{Methods: post, Path: pathVMs + "/*/templates/*"},
		{Methods: remove, Path: pathVMs + "/*"},
		{Methods: remove, Path: pathVolumes + "/*"},
	}
	for _, path := range []string{
		pathVLANs + "/*", pathPrefixes, pathPrefixes + "/*", pathResources + "/*", pathBalancers + "/*", pathVolumes, pathVolumes + "/*",
		pathSearch, pathInfo + "/*/info", pathProgress + "/*", pathTemplates + "/*/templates", pathDiskTypes + "/*", pathCPUTypes,
	} {
		rules = append(rules, abi.Rule{Methods: get, Path: path})
	}
	for _, p := range []part{backends, frontends, binds, servers} {
		rules = append(rules,
			abi.Rule{Methods: []string{"GET", "POST"}, Path: p.path()},
			abi.Rule{Methods: []string{"GET", "PUT", "DELETE"}, Path: p.path() + "/*"})
	}
	return rules
}
