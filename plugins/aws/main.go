// Command aws is the plugin for Amazon Web Services. It speaks AWS's query APIs
// itself: the host signs its requests, and picks what it needs out of the XML.
package main

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest: manifest,
		Validate: validate,
		Model:    model,
		// The slowest to list come first.
		Kinds: []sdk.AnyKind{
			instance, role, vpc, balancer, listener, targetGroup, target, profile,
			subnet, routeTable, gateway, address, nat, group, admission, keyPair,
			serviceBalancer, serviceClassic, serviceTargetGroup, serviceGroup, volume,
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
	Region               string   `json:"region"`
	VPC                  string   `json:"vpc"`
	Subnets              []string `json:"subnets"`
	PublicSubnets        []string `json:"public_subnets"`
	ControlPlanePolicies []string `json:"control_plane_policies"`
	WorkerPolicies       []string `json:"worker_policies"`
	ImageOwners          []string `json:"image_owners"`
}

// poolConfig is a pool's own table.
type poolConfig struct {
	MetadataHops int `json:"metadata_hops"`
}

const defaultRange = "10.0.0.0/16"

var manifest = abi.Manifest{
	Name:    "aws",
	Version: "0.1.0",
	Summary: "Amazon EC2 instances in three zones, behind a network load balancer",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom,
		abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow, abi.KeyNetworkPrivate, abi.KeyNetworkBastion,
		abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones, abi.KeyCSI, abi.KeyCSIChart,
	},
	Config: []abi.ConfigKey{
		{Name: "region", Type: abi.TypeString, Required: true, Immutable: true, Help: `the region, such as "eu-central-1"`},
		{Name: "vpc", Type: abi.TypeString, Immutable: true, Help: "the ID of an existing VPC, which is used but never changed"},
		{Name: "subnets", Type: abi.TypeStringList, Help: "the IDs of that VPC's subnets for the nodes, one for each zone"},
		{Name: "public_subnets", Type: abi.TypeStringList, Help: "its subnets for a bastion and a public load balancer, if the nodes are private"},
		{Name: "control_plane_policies", Type: abi.TypeStringList, Help: "the ARNs of IAM policies to attach to the control plane's role"},
		{Name: "worker_policies", Type: abi.TypeStringList, Help: "the ARNs of IAM policies to attach to the workers' role"},
		{
			Name: "image_owners", Type: abi.TypeStringList, Help: "whose images a name may find",
			Default: json.RawMessage(`["self","amazon","` + canonicalOwner + `","` + debianOwner + `"]`),
		},
	},
	PoolConfig: []abi.ConfigKey{{
		Name: "metadata_hops", Type: abi.TypeInt, Default: json.RawMessage("1"),
		Help: "1 keeps the node's role from pods that have their own network, and 2 lets them use it",
	}},
	Defaults:    abi.Defaults{Nodes: defaultRange, CNI: "flannel"},
	Permissions: permissions,
	ListLagMS:   10_000,
	Example: `# Credentials come from where AWS's own tools find them, such as AWS_PROFILE.
[cloud]
region = "eu-central-1"
# worker_policies = ["arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly"]

[control_plane]
count = 3 # 1, 3 or 5
# type = "m7i.large"

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 3
# type = "m7g.large" # ARM
# disk_gb = 40

[api]
# from = ["203.0.113.0/24"] # who may reach the API server; by default, everyone

[network]
# ssh_from = ["203.0.113.0/24"] # the same for SSH
# private = true # no public addresses for nodes; adds a bastion, and a NAT gateway in each zone

[csi]
# enabled = true # the EBS driver, and a default StorageClass
`,
}
