// Command gcp is the plugin for Google Cloud.
package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest: manifest,
		Validate: validate,
		Model:    model,
		Kinds: slices.Concat([]sdk.AnyKind{
			network, subnetwork, router, firewall, customRole, serviceAccount,
			address, healthCheck, endpointGroup, backendService, forwardingRule, instanceAddress, instance, target,
		}, sweptKinds()),
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
		CCM:       ccm,
		Addons:    addons,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Project    string `json:"project"`
	Region     string `json:"region"`
	Subnetwork string `json:"subnetwork"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

// poolConfig is a pool's own table.
type poolConfig struct {
	DiskType       string `json:"disk_type"`
	ServiceAccount string `json:"service_account"`
}

func poolConfigOf(pool abi.Pool) poolConfig { return kit.Config[poolConfig](pool.Settings.Cloud) }

const credential = "google"

var manifest = abi.Manifest{
	Name:    "gcp",
	Version: "0.1.0",
	Summary: "Google Cloud; needs application default credentials",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow,
		abi.KeyNetworkPrivate, abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones, abi.KeyCSI,
	},
	Lacks: map[abi.CommonKey]string{abi.KeyCSIChart: "the driver for persistent disks has no chart"},
	Config: []abi.ConfigKey{
		{Name: "project", Type: abi.TypeString, Required: true, Immutable: true, Help: "the project's ID"},
		{Name: "region", Type: abi.TypeString, Required: true, Immutable: true, Help: `where the cluster is, such as "europe-west3"`},
		{Name: "subnetwork", Type: abi.TypeString, Immutable: true, Help: "the name of a subnetwork of your own in the region, whose range is network.nodes"},
		{Name: "credentials_file", Type: abi.TypeSecretFile, Help: "a file of Google credentials, in place of the application default ones"},
	},
	PoolConfig: []abi.ConfigKey{
		{Name: "disk_type", Type: abi.TypeString, Immutable: true, Help: `the boot disk's type, such as "pd-ssd"`},
		{Name: "service_account", Type: abi.TypeString, Immutable: true, Help: "the email address of a service account of your own for the pool's instances"},
	},
	Defaults:  abi.Defaults{Nodes: "10.0.0.0/16", CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{Name: credential, Scheme: abi.SchemeGoogle, FileKey: "credentials_file", Help: loginHelp}},
		Endpoints: []abi.Endpoint{{
			Name: compute.Endpoint, URL: "https://compute.googleapis.com/compute/v1", URLEnv: "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE",
			Credential: credential, Rate: &abi.Rate{Burst: 500, PerSecond: 20}, Rules: computeRules(),
		}, {
			Name: iam.Endpoint, URL: "https://iam.googleapis.com", URLEnv: "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAM", Credential: credential,
			Rules: slices.Concat(policyRules("/v1/projects/*/serviceAccounts/*"),
				kit.Allow("GET POST", "/v1/projects/*/", "serviceAccounts", "roles"),
				kit.Allow("GET DELETE", "/v1/projects/*/", "serviceAccounts/*"),
				kit.Allow("GET PATCH DELETE", "/v1/projects/*/", "roles/*"),
				kit.Allow("POST", "/v1/projects/*/", "serviceAccounts/*:enable", "roles/*:undelete")),
		}, {
			Name: projects.Endpoint, URL: "https://cloudresourcemanager.googleapis.com", URLEnv: "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER",
			Credential: credential, Rules: policyRules("/v1/projects/*"),
		}},
	},
	Example: `[cloud]
project = "my-project"
region = "europe-west3"
# Slipway uses the credentials of "gcloud auth application-default login", or a file.
# credentials_file = "~/keys/my-project.json"

[control_plane]
count = 1 # 1, 3 or 5
# type = "e2-standard-2"
# zones = ["europe-west3-a", "europe-west3-b", "europe-west3-c"]

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "c4a-standard-4" # the c4a and t2a types are ARM
# image = "ubuntu-os-cloud/ubuntu-2404-lts-arm64"
# disk_gb = 100

[network]
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# With this the nodes have no public address. A bastion is the way in, and Cloud NAT the way out.
# private = true

[csi]
# enabled = true # the driver for persistent disks, and a default StorageClass
`,
}
