package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

const (
	csiPrefix, csiVersion = "vsphere-csi", "v3.7.3"
	// csiController is the account of the controller and of the syncer, and csiNode that of the node's pod.
	csiController, csiNode = csiPrefix + "-controller", csiPrefix + "-node"
	csiFeatures            = "internal-feature-states.csi.vsphere.vmware.com"
	csiConfigDir, csiFile  = "/etc/cloud", "csi-vsphere.conf"
)

var (
	driverImage = sdk.Image{Repository: "registry.k8s.io/csi-vsphere/driver", Tags: []string{csiVersion}}
	syncerImage = sdk.Image{Repository: "registry.k8s.io/csi-vsphere/syncer", Tags: []string{csiVersion}}

	csiArgs       = []string{"--fss-name=" + csiFeatures, "--fss-namespace=" + csi.Namespace}
	controllerEnv = map[string]string{"CSI_NAMESPACE": csi.Namespace, "VSPHERE_CSI_CONFIG": csiConfigDir + "/" + csiFile, caVariable: csiConfigDir + "/" + caFile}
	// onControlPlane keeps the vCenter's password off the workers.
	onControlPlane = csi.Object{
		"nodeSelector": csi.Object{"node-role.kubernetes.io/control-plane": ""},
		"tolerations":  []csi.Object{{"effect": "NoSchedule", "operator": "Exists"}},
	}
)

// addons offers the CSI driver as objects, since it has no chart.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	cluster := req.Cluster
	if !cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	serving := func(mode string, more map[string]string) map[string]string {
		env := map[string]string{"CSI_ENDPOINT": csi.Socket, "CSI_NAMESPACE": csi.Namespace, "X_CSI_MODE": mode, "X_CSI_SPEC_DISABLE_LEN_CHECK": "true"}
		maps.Copy(env, more)
		return env
	}
	driver := csi.Driver{
		Cluster: cluster, Name: "csi.vsphere.vmware.com", Prefix: csiPrefix, Attaches: true, Grows: true,
		Controller: csi.Pod{
			Image: driverImage.For(cluster), Args: csiArgs, Env: serving("controller", controllerEnv),
			Secrets: map[string]string{csiConfigDir: csiPrefix}, Spec: onControlPlane,
		},
		Node: csi.Pod{
			Image: driverImage.For(cluster), Args: csiArgs, Env: serving("node", map[string]string{"X_CSI_SPEC_REQ_VALIDATION": "false"}),
			NodeNameEnv: "NODE_NAME", HostPaths: []string{"/sys/block", "/sys/devices"},
			Spec: csi.Object{"serviceAccountName": csiNode, "automountServiceAccountToken": true},
		},
		// The driver claims to know of zones, but its nodes report none, which would stop every volume from being made.
		ProvisionerArgs: []string{"--feature-gates=Topology=false", "--default-fstype=ext4"},
		Class:           "vsphere",
	}
	if policy := configOf(cluster).StoragePolicy; policy != "" {
		driver.Parameters = map[string]string{"storagepolicyname": policy}
	}
	manifests, err := driver.Manifests()
	if err != nil {
		return abi.AddonsResponse{}, err
	}
	features := kubeObject("v1", "ConfigMap", csiFeatures, csi.Object{"data": csi.Object{"trigger-csi-fullsync": "false"}})
	manifests = append(manifests, kit.Manifests(append(csiRights(), features, syncer(cluster))...)...)
	// destroy knows a volume by this cluster-id.
	config := slices.Concat(sdk.Literal("[Global]\n"), sdk.INI("cluster-id", ownName(cluster)), sdk.Literal("\n"), login(cluster))
	secret := abi.Secret{Namespace: csi.Namespace, Name: csiPrefix, Data: map[string]abi.Text{csiFile: config, caFile: caText}}
	return abi.AddonsResponse{Secrets: []abi.Secret{secret}, Manifests: manifests}, nil
}

func kubeObject(version, kind, name string, o csi.Object) csi.Object {
	metadata := csi.Object{"name": name}
	if !strings.HasPrefix(kind, "Cluster") {
		metadata["namespace"] = csi.Namespace
	}
	o["apiVersion"], o["kind"], o["metadata"] = version, kind, metadata
	return o
}

// syncer tells vCenter of the claims, and answers each node's request for its topology, without which that cannot register.
func syncer(cluster abi.Cluster) csi.Object {
	const name = csiPrefix + "-syncer"
	var env []csi.Object
	for _, variable := range slices.Sorted(maps.Keys(controllerEnv)) {
		env = append(env, csi.Object{"name": variable, "value": controllerEnv[variable]})
	}
	labels, spec := csi.Object{"app": name}, csi.Object{
		"serviceAccountName": csiController, "priorityClassName": "system-cluster-critical",
		"containers": []csi.Object{{
			"name": "syncer", "image": syncerImage.For(cluster), "args": append([]string{"--leader-election"}, csiArgs...), "env": env,
			"volumeMounts": []csi.Object{{"name": "config", "mountPath": csiConfigDir, "readOnly": true}},
		}},
		"volumes": []csi.Object{{"name": "config", "secret": csi.Object{"secretName": csiPrefix}}},
	}
	maps.Copy(spec, onControlPlane)
	return kubeObject("apps/v1", "Deployment", name, csi.Object{"spec": csi.Object{
		"selector": csi.Object{"matchLabels": labels}, "template": csi.Object{"metadata": csi.Object{"labels": labels}, "spec": spec},
	}})
}

// csiRights are what the driver itself needs, beyond the rights of its sidecars.
func csiRights() []csi.Object {
	const rbac, cns, read = "rbac.authorization.k8s.io", "cns.vmware.com", "get list watch"
	may := func(verbs, group, resources string) csi.Object {
		return csi.Object{"verbs": strings.Fields(verbs), "apiGroups": []string{group}, "resources": strings.Fields(resources)}
	}
	objects := []csi.Object{kubeObject("v1", "ServiceAccount", csiNode, csi.Object{})}
	grant := func(account, kind string, rules ...csi.Object) {
		name := account + "-driver"
		objects = append(objects, kubeObject(rbac+"/v1", kind, name, csi.Object{"rules": rules}), kubeObject(rbac+"/v1", kind+"Binding", name, csi.Object{
			"subjects": []csi.Object{{"kind": "ServiceAccount", "name": account, "namespace": csi.Namespace}},
			"roleRef":  csi.Object{"kind": kind, "name": name, "apiGroup": rbac},
		}))
	}
	grant(csiController, "ClusterRole",
		may(read, "", "pods configmaps"),
		may("get create update", "apiextensions.k8s.io", "customresourcedefinitions"),
		may(read+" create update delete", cns, "cnsvolumeoperationrequests cnsvspherevolumemigrations cnsvolumeinfoes triggercsifullsyncs"),
		may(read+" update", cns, "csinodetopologies"),
		may("get list", "snapshot.storage.k8s.io", "volumesnapshots volumesnapshotcontents"))
	grant(csiController, "Role", may("create", "", "configmaps"))
	grant(csiNode, "ClusterRole", may("get", "", "nodes"), may("get watch create patch", cns, "csinodetopologies"))
	grant(csiNode, "Role", may(read, "", "configmaps"))
	return objects
}
