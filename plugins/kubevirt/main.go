// Command kubevirt is the plugin for KubeVirt.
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
		Kinds:     []sdk.AnyKind{networkPolicy, apiService, sshService, virtualMachine, serviceBalancer, volume},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
		CCM:       ccm,
		Addons:    addons,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Namespace          string            `json:"namespace"`
	StorageClass       string            `json:"storage_class"`
	NodePortAddress    string            `json:"node_port_address"`
	ServiceAnnotations map[string]string `json:"service_annotations"`
	VMAnnotations      map[string]string `json:"vm_annotations"`
	Binding            string            `json:"binding"`
	CSIImage           string            `json:"csi_image"`
}

func configOf(cluster abi.Cluster) config { return kit.Config[config](cluster.Cloud) }

// poolConfig is a pool's own table.
type poolConfig struct {
	StorageClass     string            `json:"storage_class"`
	NodeSelector     map[string]string `json:"node_selector"`
	EvictionStrategy string            `json:"eviction_strategy"`
	CloudConfig      string            `json:"cloud_config"`
}

func poolConfigOf(settings abi.Settings) poolConfig { return kit.Config[poolConfig](settings.Cloud) }

const credential = "kubeconfig"

var manifest = abi.Manifest{
	Name:    "kubevirt",
	Version: "0.1.0",
	Summary: "KubeVirt, in a namespace of another Kubernetes cluster; needs that cluster's kubeconfig",
	Supports: []abi.CommonKey{
		abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyAPIFrom, abi.KeyNetworkSSHFrom, abi.KeyNetworkAllow, abi.KeyNetworkPrivate,
		abi.KeyNetworkBastion, abi.KeyPoolType, abi.KeyPoolImage, abi.KeyPoolDiskGB, abi.KeyPoolZones, abi.KeyCSI,
	},
	Lacks: map[abi.CommonKey]string{
		abi.KeyNetworkNodes: "a VM has the address of its pod, which the infrastructure cluster chooses",
		abi.KeyAPIAddress:   "the API server's address is that of a Service",
		abi.KeyAPIKubeVIP:   "a pod network passes no virtual address, and a Service does that job",
		abi.KeyCSIChart:     "KubeVirt's driver has no chart",
	},
	Config: []abi.ConfigKey{
		{Name: "namespace", Type: abi.TypeString, Required: true, Immutable: true, Help: "the infrastructure cluster's namespace that holds the VMs"},
		{Name: "kubeconfig", Type: abi.TypeSecretFile, Help: "the infrastructure cluster's kubeconfig, in place of KUBEVIRT_KUBECONFIG"},
		{Name: "context", Type: abi.TypeString, Help: "a context of that kubeconfig, in place of the current one"},
		{Name: "storage_class", Type: abi.TypeString, Immutable: true, Help: "the infrastructure cluster's StorageClass for disks and volumes"},
		{Name: "node_port_address", Type: abi.TypeString, Immutable: true, Help: "where you reach the infrastructure cluster's node ports, if it has no load balancers"},
		{Name: "service_annotations", Type: abi.TypeStringMap, Help: "annotations for the Services of the API servers and of SSH"},
		{Name: "vm_annotations", Type: abi.TypeStringMap, Immutable: true, Help: "annotations for each VM's pod, such as those that choose its subnet"},
		{Name: "binding", Type: abi.TypeString, Immutable: true, Help: `a network binding plugin, such as "l2bridge", in place of the bridge binding`},
		{Name: "csi_image", Type: abi.TypeString, Help: "another image of the CSI driver"},
	},
	PoolConfig: []abi.ConfigKey{
		{Name: "storage_class", Type: abi.TypeString, Immutable: true, Help: "the StorageClass of the pool's disks, in place of cloud.storage_class"},
		{Name: "node_selector", Type: abi.TypeStringMap, Immutable: true, Help: "labels of the infrastructure cluster's nodes that may run the pool's VMs"},
		{
			Name: "eviction_strategy", Type: abi.TypeString, Immutable: true, Enum: []string{"None", "LiveMigrate", "LiveMigrateIfPossible", "External"},
			Help: "what becomes of a VM when the node under it is drained",
		},
		{Name: "cloud_config", Type: abi.TypeString, Immutable: true, Help: "more settings for cloud-init, as YAML with no secret in it"},
	},
	// The VMs live in the infrastructure cluster's ranges, which are often kubeadm's.
	Defaults: abi.Defaults{Pods: "172.25.0.0/16", Services: "172.26.0.0/16", CNI: "flannel"},
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: credential, Scheme: abi.SchemeKubeconfig, FileKey: "kubeconfig", ProfileKey: "context",
			Help: "get a kubeconfig for the namespace from whoever runs the infrastructure cluster",
		}},
		Endpoints: []abi.Endpoint{{Name: endpointName, Catalog: []string{abi.CatalogKubernetes}, Credential: credential, Rules: rules()}},
	},
	Example: `[cloud]
namespace = "slipway" # of the infrastructure cluster, where it must exist
# The way there comes from KUBEVIRT_KUBECONFIG, from kubectl's own settings, or from a file.
# The CCM is given it too, so use an account that has rights in this namespace only.
# On most pod networks a VM that restarts gets a new address, and must be replaced: see docs/kubevirt.md.
# kubeconfig = "~/.kube/infrastructure"
# storage_class = "fast"
# If that cluster has no load balancers, say where you reach its node ports.
# node_port_address = "infra.example.com"

[control_plane]
count = 1 # 1, 3 or 5
# type = "2cpu-4gb" # or a cluster instance type, such as "u1.large"

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# type = "4cpu-8gb"
# image = "docker://quay.io/containerdisks/ubuntu:24.04"
# disk_gb = 40

[network]
# One small VM is the way in to the others. Without this, each takes a load balancer for SSH.
private = true
# SSH is open to all, unless you list who may connect.
# ssh_from = ["203.0.113.0/24"]
# These two may not overlap the infrastructure cluster's own.
# pods = "172.25.0.0/16"
# services = "172.26.0.0/16"

[csi]
# enabled = true # KubeVirt's driver for volumes, and a default StorageClass
`,
}

// rules allow just the requests that the plugin makes. None reads a Secret, or
// reaches a pod or a VM's console.
func rules() (rules []abi.Rule) {
	allow := func(path string, methods ...string) { rules = append(rules, abi.Rule{Methods: methods, Path: path}) }
	for _, path := range []string{policies.in("*"), services.in("*"), machines.in("*")} {
		allow(path, "GET", "POST")
		allow(path+"/*", "GET", "PATCH", "DELETE")
	}
	allow(secrets.in("*"), "POST")
	allow(instances.in("*"), "GET")
	allow(instances.in("*")+"/*", "GET")
	allow(dataVolumes.in("*"), "GET")
	allow(dataVolumes.in("*")+"/*", "DELETE")
	allow(namespacesPath+"*", "GET")
	allow(instanceTypesPath+"*", "GET")
	return rules
}
