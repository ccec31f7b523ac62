// Command azure is the plugin for Microsoft Azure.
package main

import (
	"strings"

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
			resourceGroup, natIP, natGateway, network, securityGroup, identity, roleAssignment, apiIP, loadBalancer,
			machineIP, networkInterface, virtualMachine, serviceBalancer, serviceIP, disk, keptGroup,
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
	Subscription  string `json:"subscription"`
	Location      string `json:"location"`
	ResourceGroup string `json:"resource_group"`
	Subnet        string `json:"subnet"`
	Identity      string `json:"identity"`
}

// site is a cluster and its place in Azure.
type site struct {
	abi.Cluster
	config
}

func siteOf(cluster abi.Cluster) site {
	cloud := kit.Config[config](cluster.Cloud)
	cloud.Subscription = strings.ToLower(cloud.Subscription)
	return site{cluster, cloud}
}

// poolConfig is a pool's own table.
type poolConfig struct {
	DiskType string `json:"disk_type"`
}

func poolConfigOf(pool abi.Pool) poolConfig { return kit.Config[poolConfig](pool.Settings.Cloud) }

const (
	credential = "azure"
	loginHelp  = "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"
)

var manifest = abi.Manifest{
	Name:    "azure",
	Version: "0.1.0",
	Summary: "Microsoft Azure; needs `az login` or a service principal",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow, abi.KeyNetworkPrivate,
		abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones, abi.KeyCSI, abi.KeyCSIChart,
	},
	Lacks: map[abi.CommonKey]string{abi.KeyAPIKubeVIP: "an address in a virtual network cannot be moved by ARP"},
	Config: []abi.ConfigKey{
		{Name: "subscription", Type: abi.TypeString, Required: true, Immutable: true, Help: "the subscription's ID"},
		{Name: "location", Type: abi.TypeString, Required: true, Immutable: true, Help: `the region, such as "westeurope"`},
		{Name: "resource_group", Type: abi.TypeString, Immutable: true, Help: "the name of a resource group of your own"},
		{Name: "subnet", Type: abi.TypeString, Immutable: true, Help: "the resource ID of a subnet of your own, whose range is network.nodes"},
		{Name: "identity", Type: abi.TypeString, Immutable: true, Help: "the resource ID of a managed identity of your own for the control plane"},
	},
	PoolConfig: []abi.ConfigKey{{
		Name: "disk_type", Type: abi.TypeString, Immutable: true, Help: "the OS disk's type",
		Enum: []string{premiumDisk, "Premium_ZRS", standardDisk, "StandardSSD_ZRS", "Standard_LRS"},
	}},
	Defaults:  abi.Defaults{Nodes: "10.0.0.0/16", CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{Name: credential, Scheme: abi.SchemeAzure, ProfileKey: "subscription", Help: loginHelp}},
		Endpoints: []abi.Endpoint{{
			Name: arm.Endpoint, Catalog: []string{abi.CatalogResourceManager}, Credential: credential, Rules: permissions(),
			// Writes and deletions each have a budget of their own, which is 200 and 10 a second.
			Rate: &abi.Rate{Burst: 250, PerSecond: 25, RemainingHeader: "x-ms-ratelimit-remaining-subscription-reads"},
		}},
	},
	Example: `[cloud]
subscription = "00000000-0000-0000-0000-000000000000" # az account show --query id
location = "westeurope"
# Slipway makes a resource group for the cluster, unless you name one of yours.
# resource_group = "platform"

[control_plane]
count = 1 # 1, 3 or 5
# type = "Standard_D2s_v5"
# zones = ["1", "2", "3"]

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "Standard_D4ps_v5" # a "p" in the name means ARM
# image = "Canonical:ubuntu-24_04-lts:server-arm64"
# disk_gb = 128

[network]
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# With this the nodes have no public address. A bastion is the way in, and a NAT gateway the way out.
# private = true

[csi]
# enabled = true # the Azure Disk driver, and a default StorageClass
`,
}
