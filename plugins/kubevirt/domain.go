package main

import (
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	// networkName is the only interface whose addresses the CCM reads.
	networkName = "default"
	// networkData goes by the interface's name. cloud-init would go by its MAC address, which a new pod may change.
	networkData = `{"version": 2, "ethernets": {"default": {"match": {"name": "e*"}, "dhcp4": true}}}`
	// proxyHealthPort is kube-proxy's.
	proxyHealthPort = 10256
)

func diskName(machine string) string   { return machine + "-root" }
func secretName(machine string) string { return machine + "-user-data" }

func machineBody(w machineWrite) object {
	disk := func(name string) object { return object{"name": name, "disk": object{"bus": "virtio"}} }
	cloud, wanted := configOf(w.Cluster), w.Spec
	// With masquerade every guest would have the same address, and not the one at which it is reached.
	nic := object{"name": networkName, "bridge": object{}}
	if cloud.Binding != "" {
		nic = object{"name": networkName, "binding": object{"name": cloud.Binding}}
	}
	domain := object{"devices": object{"disks": []object{disk("root"), disk("cloud-init")}, "interfaces": []object{nic}, "rng": object{}}}
	pod := object{
		"domain": domain, "networks": []object{{"name": networkName, "pod": object{}}}, "terminationGracePeriodSeconds": 60,
		"volumes": []object{
			{"name": "root", "dataVolume": object{"name": diskName(w.Name)}},
			{"name": "cloud-init", "cloudInitNoCloud": object{"secretRef": object{"name": secretName(w.Name)}, "networkData": networkData}},
		},
	}
	place(pod, w)
	// With a binding plugin, the kubelet's probe may end at the pod and never reach the guest.
	if probe := readiness(wanted.Role); probe != nil && cloud.Binding == "" {
		pod["readinessProbe"] = object{"httpGet": probe, "periodSeconds": 3, "timeoutSeconds": 3, "failureThreshold": 3}
	}
	spec := object{
		"runStrategy": runAlways, "dataVolumeTemplates": []object{diskBody(w)},
		"template": object{"metadata": object{"labels": podLabels(w), "annotations": cloud.VMAnnotations}, "spec": pod},
	}
	if cpus, gigabytes, plain := sizeOf(wanted.Type); plain {
		domain["cpu"], domain["memory"] = object{"cores": cpus}, object{"guest": strconv.Itoa(gigabytes) + "Gi"}
	} else {
		spec["instancetype"] = object{"kind": "VirtualMachineClusterInstancetype", "name": wanted.Type}
	}
	return object{"metadata": object{"name": w.Name, "labels": sdk.Labels(w.Cluster, w.Name)}, "spec": spec}
}

func podLabels(w machineWrite) map[string]string {
	labels := ownerLabels(w.Cluster, w.Name)
	maps.Copy(labels, podsOf(w.Cluster, w.Spec.Role))
	if w.Spec.Backend {
		labels[labelCCMCluster], labels[labelCCMRole] = fullName(w.Cluster), "worker"
	}
	return labels
}

// place says where a VM may run, and what a drain does to it.
func place(pod object, w machineWrite) {
	nodes := map[string]string{}
	if maps.Copy(nodes, w.Spec.NodeSelector); w.Spec.Zone != "" {
		nodes[labelZone] = w.Spec.Zone
	}
	if len(nodes) > 0 {
		pod["nodeSelector"] = nodes
	}
	if w.Spec.EvictionStrategy != "" {
		pod["evictionStrategy"] = w.Spec.EvictionStrategy
	}
	if w.Spec.Role == abi.RoleControlPlane {
		apart := object{"topologyKey": "kubernetes.io/hostname", "labelSelector": object{"matchLabels": podsOf(w.Cluster, w.Spec.Role)}}
		pod["affinity"] = object{"podAntiAffinity": object{"preferredDuringSchedulingIgnoredDuringExecution": []object{{"weight": 100, "podAffinityTerm": apart}}}}
	}
}

// readiness is the check that a VM must pass before a Service, other than that for SSH, leads to it.
func readiness(role abi.Role) object {
	switch role {
	case abi.RoleControlPlane:
		return object{"scheme": "HTTPS", "port": sdk.APIPort, "path": "/readyz"}
	case abi.RoleWorker:
		return object{"port": proxyHealthPort, "path": "/healthz"}
	default:
		return nil
	}
}

// sizeOf reads a type such as "4cpu-8gb". Any other names an instance type.
func sizeOf(machineType string) (cpus, gigabytes int, plain bool) {
	before, after, _ := strings.Cut(strings.TrimSuffix(machineType, "gb"), "cpu-")
	cpus, _ = strconv.Atoi(before)
	gigabytes, _ = strconv.Atoi(after)
	return cpus, gigabytes, machineType == strconv.Itoa(cpus)+"cpu-"+strconv.Itoa(gigabytes)+"gb"
}

func diskBody(w machineWrite) object {
	storage := object{"resources": object{"requests": object{"storage": strconv.Itoa(w.Spec.DiskGB) + "Gi"}}}
	if w.Spec.StorageClass != "" {
		storage["storageClassName"] = w.Spec.StorageClass
	}
	spec := object{"storage": storage}
	maps.Copy(spec, sourceOf(w.Spec.Image, configOf(w.Cluster).Namespace))
	return object{"metadata": object{"name": diskName(w.Name), "labels": ownerLabels(w.Cluster, w.Name)}, "spec": spec}
}

// sourceOf returns the member of a DataVolume's spec that names an image, or nil if that is none.
func sourceOf(image, namespace string) object {
	scheme, name, _ := strings.Cut(image, ":")
	if scheme == "pvc" || scheme == "datasource" {
		if space, rest, qualified := strings.Cut(name, "/"); qualified {
			namespace, name = space, rest
		}
		switch {
		case !isDNSLabel(namespace) || !isDNSName(name):
			return nil
		case scheme == "pvc":
			return object{"source": object{"pvc": object{"namespace": namespace, "name": name}}}
		}
		return object{"sourceRef": object{"kind": "DataSource", "namespace": namespace, "name": name}}
	}
	switch link, err := url.Parse(image); {
	case err != nil || link.Host == "" || link.User != nil:
	case scheme == "docker":
		return object{"source": object{"registry": object{"url": image}}}
	case scheme == "https", scheme == "http":
		return object{"source": object{"http": object{"url": image}}}
	}
	return nil
}

// secretBody holds the user data. A VM takes only 2 KiB of it inline, and shows that to all who may see the VM.
func secretBody(w machineWrite, owner meta) object {
	return object{
		"metadata": object{
			"name": secretName(w.Name), "labels": ownerLabels(w.Cluster, w.Name),
			"ownerReferences": []object{{"apiVersion": machines.apiVersion, "kind": machines.kind, "name": owner.Name, "uid": owner.UID}},
		},
		"type": "Opaque", "immutable": true, "data": object{"userdata": []byte(userData(w.Access.UserData, w.Spec.CloudConfig))},
	}
}

// userData puts the host's part last, so that cloud-init lets its keys win.
func userData(hosts, users string) string {
	if users == "" {
		return hosts
	}
	part := func(content string) object { return object{"type": "text/cloud-config", "content": content} }
	return "#cloud-config-archive\n" + string(kit.JSON([]object{part(users), part(hosts)}))
}
