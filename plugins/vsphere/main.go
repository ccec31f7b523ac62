// Command vsphere is the plugin for VMware vSphere, through a vCenter.
package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest:  manifest,
		Validate:  validate,
		Model:     model,
		Kinds:     []sdk.AnyKind{folder, category, tag, vm, volume},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
		CCM:       ccm,
		Addons:    addons,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	placement
	Datacenter    string `json:"datacenter"`
	Folder        string `json:"folder"`
	Template      string `json:"template"`
	StoragePolicy string `json:"storage_policy"`
}

// placement is a pool's own table, whose defaults are in [cloud].
type placement struct {
	ResourcePool string `json:"resource_pool,omitempty"`
	Datastore    string `json:"datastore,omitempty"`
	Network      string `json:"network,omitempty"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

// outputs are those of every kind. An update returns none, so that those that the host has stay.
type outputs struct {
	ID string `json:"id,omitempty"`
	// UUID is a VM's in its BIOS.
	UUID    string `json:"uuid,omitempty"`
	Address string `json:"address,omitempty"`
}

const (
	noFirewall = "vSphere has no firewall for VMs"
	oneNetwork = "the nodes are as private as cloud.network, which you must be able to reach"

	credential = "vcenter"
)

var manifest = abi.Manifest{
	Name:    "vsphere",
	Version: "0.1.0",
	Summary: "VMware vSphere; needs a login to a vCenter",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPIAddress, abi.KeyAPIKubeVIP, abi.KeyNetworkNodes, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyCSI,
	},
	Lacks: map[abi.CommonKey]string{
		abi.KeyAPIFrom: noFirewall, abi.KeyNetworkSSHFrom: noFirewall, abi.KeyNetworkAllow: noFirewall,
		abi.KeyNetworkPrivate: oneNetwork, abi.KeyNetworkBastion: oneNetwork,
		abi.KeyAPILoadBalancer: "vSphere has no load balancer, so api.address is held by kube-vip or by one of yours",
		abi.KeyPoolZones:       "a pool is placed by its cloud.resource_pool and cloud.datastore",
		abi.KeyCSIChart:        "vSphere's CSI driver has no chart",
	},
	Config: []abi.ConfigKey{
		{Name: "server", Type: abi.TypeString, Help: "the vCenter's host and any port, in place of GOVC_URL or VSPHERE_SERVER"},
		{Name: "datacenter", Type: abi.TypeString, Required: true, Immutable: true, Help: "the datacenter's name, after any folders that it is in"},
		{Name: "folder", Type: abi.TypeString, Immutable: true, Help: "a VM folder of yours, in which the cluster's own is made"},
		{Name: "resource_pool", Type: abi.TypeString, Required: true, Help: `a compute cluster, or a pool such as "cluster/Resources/pool"`},
		{Name: "datastore", Type: abi.TypeString, Required: true, Help: "the datastore of the machines' disks"},
		{Name: "network", Type: abi.TypeString, Required: true, Help: "a port group that has DHCP"},
		{Name: "template", Type: abi.TypeString, Help: "the VM template of each pool that has no image"},
		{Name: "storage_policy", Type: abi.TypeString, Help: "the storage policy of the CSI driver's volumes"},
		{Name: "password_file", Type: abi.TypeSecretFile, Help: "a file that holds the password, in place of GOVC_PASSWORD or VSPHERE_PASSWORD"},
		{Name: "ca_file", Type: abi.TypeFile, Help: "the CAs of the vCenter's certificate, in PEM"},
	},
	PoolConfig: []abi.ConfigKey{
		{Name: "resource_pool", Type: abi.TypeString, Immutable: true, Help: "in place of cloud.resource_pool"},
		{Name: "datastore", Type: abi.TypeString, Immutable: true, Help: "in place of cloud.datastore"},
		{Name: "network", Type: abi.TypeString, Immutable: true, Help: "in place of cloud.network"},
	},
	Defaults:  abi.Defaults{CNI: "flannel"},
	ListLagMS: 3500,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: credential, Scheme: abi.SchemeVSphere, ServerKey: "server", FileKey: "password_file", CAKey: "ca_file",
			Help: "put a vCenter's address and a login to it in GOVC_URL, GOVC_USERNAME and GOVC_PASSWORD",
		}},
		Endpoints: []abi.Endpoint{{
			Name: vcenter, Catalog: []string{abi.CatalogVCenter}, Credential: credential,
			Rules: []abi.Rule{
				{Actions: []string{
					"RetrieveServiceContent", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "FindByInventoryPath", "FindByUuid",
					"CreateFolder", "UnregisterAndDestroy_Task",
					"CloneVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "ReconfigVM_Task", "Destroy_Task",
					"CnsQueryVolume", "CnsDeleteVolume",
				}},
				{Methods: []string{"POST"}, Path: pathCategories},
				{Methods: []string{"GET", "DELETE"}, Path: pathCategories + "/*"},
				{Methods: []string{"POST"}, Path: pathTags},
				{Methods: []string{"GET", "POST", "DELETE"}, Path: pathTags + "/*"},
				{Methods: []string{"POST"}, Path: pathAssociations},
				{Methods: []string{"POST"}, Path: pathAssociations + "/*"},
			},
		}},
	},
	Example: `# The login comes from GOVC_URL, GOVC_USERNAME and GOVC_PASSWORD.
# All of these must exist. Put in your own.
[cloud]
datacenter = "Datacenter"
resource_pool = "Cluster" # or "Cluster/Resources/pool"
datastore = "datastore1"
network = "VM Network" # with DHCP. vSphere has no firewall, so keep it private
template = "ubuntu-24.04" # with cloud-init and open-vm-tools
# folder = "kubernetes"
# ca_file = "vcenter-ca.pem"

[api]
# vSphere has no load balancer, so the control planes hold this address themselves.
# It is on their subnet, nothing uses it, and DHCP does not hand it out.
address = "192.0.2.5"
kube_vip = true

[control_plane]
count = 1 # 1, 3 or 5
# type = "C2-M4" # 2 CPUs and 4 GiB

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "C4-M16"
# disk_gb = 100

[csi]
# enabled = true # vSphere's driver, with a default StorageClass
`,
}
