// Command digitalocean is the plugin for DigitalOcean.
package main

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest:  manifest,
		Validate:  validate,
		Model:     model,
		Kinds:     []sdk.AnyKind{vpc, natGateway, tag, firewall, sshKey, loadBalancer, droplet, serviceBalancer, volume, idleVolumeTag},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
		CCM:       ccm,
		Addons:    addons,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Region        string `json:"region"`
	VPC           string `json:"vpc"`
	BalancerNodes int    `json:"load_balancer_nodes"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

const credential = "token"

var manifest = abi.Manifest{
	Name:    "digitalocean",
	Version: "0.1.0",
	Summary: "DigitalOcean; needs DIGITALOCEAN_ACCESS_TOKEN, or doctl's login",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow,
		abi.KeyNetworkPrivate, abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyCSI,
	},
	Lacks: map[abi.CommonKey]string{
		abi.KeyPoolZones:  "a region of DigitalOcean has no zones, and a VPC lies in one region",
		abi.KeyPoolDiskGB: "a droplet's type sets its disk",
		abi.KeyCSIChart:   "DigitalOcean's driver has no chart",
	},
	Config: []abi.ConfigKey{
		{Name: "region", Type: abi.TypeString, Required: true, Immutable: true, Help: `where the cluster is, such as "fra1"`},
		{Name: "vpc", Type: abi.TypeString, Immutable: true, Help: "the name or ID of a VPC of your own, whose range network.nodes holds"},
		{Name: "load_balancer_nodes", Type: abi.TypeInt, Default: json.RawMessage(`1`), Help: "the size of the API servers' load balancer"},
		{Name: "token_file", Type: abi.TypeSecretFile, Help: "a file that holds the API token, in place of DIGITALOCEAN_ACCESS_TOKEN"},
	},
	// A team's VPCs may not overlap, so the default has room for 128 of them.
	Defaults:  abi.Defaults{Nodes: "10.0.0.0/13", CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: credential, Scheme: abi.SchemeBearer, Help: tokenHelp,
			FileKey: "token_file", Env: []string{"DIGITALOCEAN_ACCESS_TOKEN", "DIGITALOCEAN_TOKEN"}, Tool: abi.ToolDoctl,
		}},
		Endpoints: []abi.Endpoint{{
			Name: api.Endpoint, URL: "https://api.digitalocean.com", URLEnv: "DIGITALOCEAN_API_URL", Credential: credential,
			// The limit is 250 a minute. The header also tells of the 5,000 an hour.
			Rate:  &abi.Rate{Burst: 250, PerSecond: 4, RemainingHeader: "RateLimit-Remaining"},
			Rules: rules(),
		}},
	},
	Example: `[cloud]
region = "fra1" # or ams3, lon1, nyc3, sfo3, tor1, sgp1, blr1, syd1, ...
# The API token comes from DIGITALOCEAN_ACCESS_TOKEN, from doctl's login, or from a file.
# token_file = "~/.config/digitalocean/token"

[control_plane]
count = 1 # 1, 3 or 5
# type = "s-2vcpu-4gb"

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "s-4vcpu-8gb"
# image = "ubuntu-24-04-x64"

[network]
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# With this the nodes have no public address. A bastion is their way in, and a NAT gateway their way out.
# private = true

[csi]
# enabled = true # DigitalOcean's driver for volumes, and a default StorageClass
`,
}

// rules allow just the requests that the plugin makes. None reaches a database,
// a Kubernetes cluster, a registry or a key to Spaces.
func rules() []abi.Rule {
	// Lists of keys have a limit of their own.
	rules := []abi.Rule{{Methods: []string{"GET"}, Path: keys.path, Rate: &abi.Rate{Burst: 10, PerSecond: 10.0 / 60}}}
	allow := func(path string, methods ...string) { rules = append(rules, abi.Rule{Methods: methods, Path: path}) }
	for _, path := range []string{accounts.path, regions.path, sizes.path, images.path + "/*", actions.path + "/*", volumes.path, vpcs.path + "/*/members"} {
		allow(path, "GET")
	}
	for _, path := range []string{vpcs.path, gateways.path, tags.path, firewalls.path, balancers.path, droplets.path} {
		allow(path, "GET", "POST")
		allow(path+"/*", "GET", "DELETE")
	}
	allow(keys.path, "POST")
	allow(keys.path+"/*", "DELETE")
	allow(volumes.path+"/*", "GET", "DELETE")
	allow(firewalls.path+"/*", "PUT")
	allow(balancers.path+"/*", "PUT")
	allow(tags.path+"/*/resources", "POST", "DELETE")
	allow(droplets.path+"/*/actions", "POST")
	return rules
}
