// Command hetzner is the plugin for Hetzner Cloud.
package main

import (
	"encoding/json"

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
			network, subnet, route, firewall, sshKey, placementGroup, loadBalancer, server, serviceBalancer, volume,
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
	Location     string `json:"location"`
	Network      string `json:"network"`
	BalancerType string `json:"load_balancer_type"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

const credential = "token"

var manifest = abi.Manifest{
	Name:    "hetzner",
	Version: "0.1.0",
	Summary: "Hetzner Cloud; needs HCLOUD_TOKEN",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow,
		abi.KeyNetworkPrivate, abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolZones, abi.KeyCSI, abi.KeyCSIChart,
	},
	Config: []abi.ConfigKey{
		{Name: "location", Type: abi.TypeString, Required: true, Immutable: true, Help: `where the cluster is, such as "fsn1"`},
		{Name: "network", Type: abi.TypeString, Immutable: true, Help: "the name or ID of a network of your own, of which network.nodes is a subnet"},
		{Name: "load_balancer_type", Type: abi.TypeString, Default: json.RawMessage(`"lb11"`), Help: "the type of the API servers' load balancer"},
		{Name: "token_file", Type: abi.TypeSecretFile, Help: "a file that holds the API token, in place of HCLOUD_TOKEN"},
	},
	Defaults:  abi.Defaults{Nodes: "10.0.0.0/16", CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{Name: credential, Scheme: abi.SchemeBearer, FileKey: "token_file", Env: []string{"HCLOUD_TOKEN"}, Tool: abi.ToolHcloud, Help: tokenHelp}},
		Endpoints: []abi.Endpoint{{
			Name: api.Endpoint, URL: "https://api.hetzner.cloud/v1", URLEnv: "HCLOUD_ENDPOINT", Credential: credential,
			Rate:  &abi.Rate{Burst: 3600, PerSecond: 1, RemainingHeader: "RateLimit-Remaining"},
			Rules: rules(),
		}},
	},
	Example: `[cloud]
location = "fsn1" # or nbg1, hel1, ash, hil, sin
# The API token comes from HCLOUD_TOKEN, or from a file.
# token_file = "~/.config/hcloud/token"

[control_plane]
count = 1 # 1, 3 or 5
# type = "cx23"
# They are on different hosts in cloud.location, unless you spread them further.
# zones = ["fsn1", "nbg1", "hel1"]

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "cax21" # the cax types are ARM
# image = "ubuntu-24.04"

[network]
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# With this the nodes have no public address, and a bastion is their way in and out.
# private = true

[csi]
# enabled = true # Hetzner's driver for volumes, and a default StorageClass
`,
}

// rules allow just the requests that the plugin makes. None rebuilds a server,
// resets its password or opens its console.
func rules() (rules []abi.Rule) {
	allow := func(path string, methods ...string) { rules = append(rules, abi.Rule{Methods: methods, Path: path}) }
	for _, path := range []string{"/actions", "/locations", "/server_types", "/load_balancer_types", "/images", "/images/*", "/volumes"} {
		allow(path, "GET")
	}
	allow("/volumes/*", "GET", "PUT", "DELETE")
	for _, path := range []string{"/networks", "/firewalls", "/ssh_keys", "/placement_groups", "/load_balancers", "/servers"} {
		allow(path, "GET", "POST")
		allow(path+"/*", "GET", "PUT", "DELETE")
	}
	for _, path := range []string{
		"/networks/*/actions/*", "/firewalls/*/actions/*", "/load_balancers/*/actions/*",
		"/servers/*/actions/attach_to_network", "/servers/*/actions/poweron",
	} {
		allow(path, "POST")
	}
	return rules
}
