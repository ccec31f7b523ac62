package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	// maxCloudConfig leaves room, in a Secret's 1 MiB, for JSON's escapes.
	maxCloudConfig = 128 << 10

	labelSyntax = `use at most 63 letters, digits, "-", "_" and ".", with a letter or a digit at each end; a key may start with a DNS name and "/"`
	nameSyntax  = `use lower-case letters, digits, "-" and "."`
)

type problems struct{ sdk.Problems }

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	p.AddIf(!isDNSLabel(cloud.Namespace), "cloud.namespace", "this is no namespace's name", `use at most 63 lower-case letters, digits and "-"`)
	p.checkName("cloud.storage_class", cloud.StorageClass)
	p.checkName("cloud.binding", cloud.Binding)
	p.AddIf(slices.Contains([]string{"bridge", "masquerade"}, cloud.Binding), "cloud.binding",
		"this must be a plugin that gives the guest its pod's address", "remove this key to have the bridge binding")
	p.AddIf(cloud.CSIImage != "" && !cluster.CSI, "cloud.csi_image", "the CSI driver is not installed", "set csi.enabled = true, or remove this key")
	p.AddIf(strings.ContainsAny(cloud.CSIImage, " \t\n"), "cloud.csi_image", "this is no image's name", `use one such as "quay.io/kubevirt/kubevirt-csi-driver:latest"`)
	p.checkAnnotations("cloud.service_annotations", cloud.ServiceAnnotations)
	p.checkAnnotations("cloud.vm_annotations", cloud.VMAnnotations)
	p.checkLabels("tags", cluster.Tags)
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		p.AddIf(strings.HasPrefix(key, "slipway-") || strings.HasPrefix(key, "cluster.x-k8s.io/"), "tags."+key,
			"Slipway and the CCM know their objects by labels that start like this", "give the tag another name")
	}
	for _, pool := range req.Pools {
		p.checkPool(pool)
	}
	p.checkAccess(cluster, cloud.NodePortAddress, !cluster.Network.Private || sdk.HasBastion(req.Pools))
	return p.Problems
}

func (p *problems) checkPool(pool abi.Pool) {
	table, settings, own := pool.Table(), pool.Settings, poolConfigOf(pool.Settings)
	cpus, gigabytes, plain := sizeOf(settings.Type)
	p.AddIf(plain && (cpus < 1 || gigabytes < 1 || cpus > 1024 || gigabytes > 1<<16) || settings.Type != "" && !isDNSName(settings.Type), table+".type",
		"this is neither a size nor an instance type's name", `use one such as "4cpu-8gb" or "u1.large"`)
	p.AddIf(plain && pool.Role == abi.RoleControlPlane && (cpus == 1 || gigabytes == 1), table+".type", "kubeadm refuses so small a control plane", `use at least "2cpu-2gb"`)
	p.AddIf(settings.Image != "" && sourceOf(settings.Image, "any") == nil, table+".image", "this is no source of a disk",
		`use "docker://REGISTRY/IMAGE:TAG" or an http(s) URL, with no login in it, or "pvc:NAMESPACE/NAME" or "datasource:NAMESPACE/NAME"`)
	for _, zone := range pool.Zones {
		p.AddIf(!isLabelText(zone), table+".zones", fmt.Sprintf("%q cannot be the value of %s", zone, labelZone), labelSyntax)
	}
	p.checkName(table+".cloud.storage_class", own.StorageClass)
	p.checkLabels(table+".cloud.node_selector", own.NodeSelector)
	_, zoned := own.NodeSelector[labelZone]
	p.AddIf(zoned && len(pool.Zones) > 0, table+".cloud.node_selector", "the pool's zones set "+labelZone, "remove it here")
	p.AddIf(len(own.CloudConfig) > maxCloudConfig, table+".cloud.cloud_config", "this is over the limit of 128 KiB", "give large files in [node] instead")
	p.AddIf(strings.HasPrefix(own.CloudConfig, "#!"), table+".cloud.cloud_config", "this is a script, and not YAML", "put it under runcmd, or in [node] commands")
}

// checkAccess is told whether any machine has a Service for SSH.
func (p *problems) checkAccess(cluster abi.Cluster, nodePorts string, exposed bool) {
	public := cluster.API.LoadBalancer != abi.LoadBalancerInternal
	p.AddIf(cluster.API.LoadBalancer == abi.LoadBalancerNone, "api.load_balancer",
		"a VM's address can change, so the API server needs a Service", `use "internal", which takes no load balancer`)
	p.AddIf(slices.ContainsFunc(cluster.Network.Allow, func(rule abi.FirewallRule) bool { return rule.Protocol == "icmp" }), "network.allow",
		"a network policy has no rules for ICMP", "remove that rule")
	if nodePorts == "" {
		return
	}
	const key, hidden = "cloud.node_port_address", "a node port hides who calls, so no network policy could tell"
	_, noIP := netip.ParseAddr(nodePorts)
	p.AddIf(noIP != nil && !isDNSName(nodePorts), key, "this is neither an IP address nor a DNS name", "give one in lower case, with no port")
	p.AddIf(!public && !exposed, key, "this cluster has no Service that is reached from outside", "remove this key")
	p.AddIf(public && len(cluster.API.From) > 0, "api.from", hidden, "remove this key, and filter in front of the infrastructure cluster")
	p.AddIf(exposed && len(cluster.Network.SSHFrom) > 0, "network.ssh_from", hidden, "remove this key, and filter in front of the infrastructure cluster")
}

func (p *problems) checkName(key, name string) {
	p.AddIf(name != "" && !isDNSName(name), key, "nothing in Kubernetes can have this name", nameSyntax)
}

func (p *problems) checkLabels(table string, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		value := labels[key]
		p.AddIf(!isKey(key) || value != "" && !isLabelText(value), table+"."+key, fmt.Sprintf("Kubernetes does not take %q as a label", key+"="+value), labelSyntax)
	}
}

func (p *problems) checkAnnotations(table string, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		p.AddIf(!isKey(strings.ToLower(key)), table+"."+key, "Kubernetes does not take this as an annotation's key", labelSyntax)
	}
}

func isKey(key string) bool {
	if prefix, name, qualified := strings.Cut(key, "/"); qualified {
		return isDNSName(prefix) && isLabelText(name)
	}
	return isLabelText(key)
}

func isLabelText(text string) bool { return kit.IsLabel(text, 63) }

func isDNSLabel(text string) bool {
	return isLabelText(text) && kit.MadeOf(text, kit.Lower+kit.Digits+"-")
}

func isDNSName(text string) bool {
	return len(text) <= 253 && !slices.ContainsFunc(strings.Split(text, "."), func(part string) bool { return !isDNSLabel(part) })
}
