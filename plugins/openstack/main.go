// Command openstack is the plugin for OpenStack clouds.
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
			network, subnet, router, securityGroup, keyPair, serverGroup, port, server, floatingIP, loadBalancer, apiAddress, member,
			serviceBalancer, serviceAddress, serviceGroup, volume,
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
	Region           string   `json:"region"`
	ExternalNetwork  string   `json:"external_network"`
	Subnet           string   `json:"subnet"`
	DNSServers       []string `json:"dns_servers"`
	BalancerProvider string   `json:"load_balancer_provider"`
	BalancerFlavor   string   `json:"load_balancer_flavor"`
	VolumeZone       string   `json:"volume_zone"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

// poolConfig is a pool's own table.
type poolConfig struct {
	VolumeType string `json:"volume_type"`
	User       string `json:"user"`
}

func poolConfigOf(settings abi.Settings) poolConfig { return kit.Config[poolConfig](settings.Cloud) }

// fullName tells the cluster from its namesakes, in what its controllers make.
func fullName(cluster abi.Cluster) string { return cluster.Name + "-" + cluster.ID }

const (
	credential = "login"
	loginHelp  = "make an application credential in the dashboard, under Identity; then source its openrc file, or keep its clouds.yaml and set OS_CLOUD"
)

var manifest = abi.Manifest{
	Name:    "openstack",
	Version: "0.1.0",
	Summary: "OpenStack; needs clouds.yaml or the OS_ variables",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkNodes, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow,
		abi.KeyNetworkPrivate, abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones,
		abi.KeyCSI, abi.KeyCSIChart,
	},
	Config: []abi.ConfigKey{
		{Name: "region", Type: abi.TypeString, Required: true, Immutable: true, Help: `the region, as the catalog has it, such as "RegionOne"`},
		{Name: "profile", Type: abi.TypeString, Help: "the entry of clouds.yaml to log in with, in place of OS_CLOUD"},
		{Name: "ca_file", Type: abi.TypeFile, Help: "the certificate of the cloud's own CA, in place of cacert or OS_CACERT"},
		{Name: "external_network", Type: abi.TypeString, Immutable: true, Help: "the name or ID of the network that floating IPs come from, if there are several"},
		{Name: "subnet", Type: abi.TypeString, Immutable: true, Help: "the name or ID of a subnet of your own, whose range is network.nodes"},
		{Name: "dns_servers", Type: abi.TypeStringList, Help: "the nodes' resolvers, for a cloud that gives them none"},
		{Name: "load_balancer_provider", Type: abi.TypeString, Immutable: true, Help: `Octavia's provider, such as "amphora" or "ovn"`},
		{Name: "load_balancer_flavor", Type: abi.TypeString, Immutable: true, Help: "the ID of the Octavia flavor for the API servers' load balancer"},
		{Name: "volume_zone", Type: abi.TypeString, Help: "Cinder's zone for the CSI driver's volumes, if its zones are not Nova's"},
	},
	PoolConfig: []abi.ConfigKey{
		{Name: "volume_type", Type: abi.TypeString, Immutable: true, Help: "the type of the volume that a server boots from"},
		{Name: "user", Type: abi.TypeString, Immutable: true, Help: "the image's default user, if it lets no one log in as root"},
	},
	Defaults:  abi.Defaults{Nodes: "10.0.0.0/16", CNI: "flannel"},
	ListLagMS: 5000,
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: credential, Scheme: abi.SchemeKeystone, ProfileKey: "profile", RegionKey: "region", CAKey: "ca_file", Help: loginHelp,
		}},
		Endpoints: endpoints(),
	},
	Example: `[cloud]
region = "RegionOne"
# The login comes from the OS_ variables, or from an entry of clouds.yaml.
# profile = "mycloud"
# external_network = "public" # needed if the cloud has several
# dns_servers = ["9.9.9.9"]   # needed if the cloud gives servers no resolver

[control_plane]
count = 1 # 1, 3 or 5
# type = "m1.medium" # a flavor; the default is the smallest with 2 CPUs and 4 GB
# zones = ["az1", "az2", "az3"]

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# image = "Ubuntu 24.04"
# disk_gb = 80 # boots from a volume of this size

[network]
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# Each node takes a floating IP. With this only a bastion does.
# private = true

[csi]
# enabled = true # Cinder's driver for volumes, and a default StorageClass
`,
}

// endpoints allow just the paths that the plugin calls.
func endpoints() []abi.Endpoint {
	rules := map[string][]abi.Rule{}
	allow := func(api sdk.API, path string, methods ...string) {
		rules[api.Endpoint] = append(rules[api.Endpoint], abi.Rule{Methods: methods, Path: path})
	}
	for _, path := range []string{networks.path, subnets.path, routers.path, securityGroups.path, ports.path, floatingIPs.path} {
		allow(neutron, path, "GET", "POST")
		allow(neutron, path+"/*", "GET", "PUT", "DELETE")
		allow(neutron, path+"/*/tags", "PUT")
	}
	allow(neutron, routers.path+"/*/add_router_interface", "PUT")
	allow(neutron, routers.path+"/*/remove_router_interface", "PUT")
	allow(neutron, groupRules.path, "POST")
	allow(neutron, groupRules.path+"/*", "DELETE")

	for _, path := range []string{servers.path, keyPairs.path, serverGroups.path} {
		allow(nova, path, "GET", "POST")
		allow(nova, path+"/*", "GET", "DELETE")
	}
	allow(nova, servers.path+"/*/tags", "PUT")
	allow(nova, servers.path+"/*/action", "POST")
	allow(nova, servers.path+"/*/os-interface", "POST")
	allow(nova, flavors.path+"/detail", "GET")
	allow(nova, zonesPath, "GET")

	for _, path := range []string{balancers.path, listeners.path, pools.path, monitors.path, pools.path + "/*/members"} {
		allow(octavia, path, "GET", "POST")
		allow(octavia, path+"/*", "GET", "PUT", "DELETE")
	}
	allow(octavia, providers.path, "GET")
	allow(glance, images.path, "GET")
	allow(glance, images.path+"/*", "GET")
	allow(cinder, volumes.path+"/*", "GET", "DELETE")

	var all []abi.Endpoint
	for _, api := range []sdk.API{nova, neutron, glance, octavia, cinder} {
		all = append(all, abi.Endpoint{Name: api.Endpoint, Catalog: []string{api.Endpoint}, Credential: credential, Rules: rules[api.Endpoint]})
	}
	all[len(all)-1].Catalog = []string{"volumev3", cinder.Endpoint}
	return all
}
