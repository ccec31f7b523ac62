package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

// KubeVirt publishes its driver only as "latest". This is Kubermatic's build, which has versions.
var csiImage = sdk.Image{Repository: "quay.io/kubermatic/kubevirt-csi-driver", Tags: []string{"v0.4.5"}}

// addons offers the CSI driver, which has no chart.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	if !req.Cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	const (
		name, secretDir = "kubevirt-csi", "/var/run/secrets/infrastructure"
		// The node's pod is as mighty as its kubelet anyway, and with that login can change no other Node.
		kubernetesDir, kubeletLogin = "/etc/kubernetes", "/etc/kubernetes/kubelet.conf"
	)
	cloud := configOf(req.Cluster)
	image, parameters := cmp.Or(cloud.CSIImage, csiImage.For(req.Cluster)), map[string]string{"bus": "scsi"}
	if cloud.StorageClass != "" {
		parameters["infraStorageClassName"] = cloud.StorageClass
	}
	// The driver reads its VM's namespace from an annotation of the Node, which only Cluster API would set.
	annotate := csi.Object{
		"name": "annotate", "image": "registry.k8s.io/kubectl:v" + req.Cluster.Kubernetes,
		"args": []string{"--kubeconfig=" + kubeletLogin, "annotate", "--overwrite", "node", "$(NODE)", "cluster.x-k8s.io/cluster-namespace=" + cloud.Namespace},
		"env":  []csi.Object{{"name": "NODE", "valueFrom": csi.Object{"fieldRef": csi.Object{"fieldPath": "spec.nodeName"}}}},
		"volumeMounts": []csi.Object{
			{"name": "host-0", "mountPath": kubernetesDir, "readOnly": true}, {"name": "kubelet", "mountPath": "/var/lib/kubelet", "readOnly": true},
		},
		"securityContext": csi.Object{"runAsUser": 0},
	}
	manifests, err := csi.Driver{
		Cluster: req.Cluster, Name: "csi.kubevirt.io", Prefix: name, Class: "kubevirt", Parameters: parameters, Attaches: true, Grows: true,
		ProvisionerArgs: []string{"--default-fstype=ext4"},
		Controller: csi.Pod{Image: image, Secrets: map[string]string{secretDir: name}, Args: []string{
			"--endpoint=" + csi.Socket, "--run-node-service=false", "--infra-cluster-kubeconfig=" + secretDir + "/kubeconfig",
			"--infra-cluster-namespace=" + cloud.Namespace, "--infra-cluster-labels=" + volumeLabels(req.Cluster),
		}},
		Node: csi.Pod{
			Image: image, NodeNameEnv: "NODE",
			// Builds from before February 2026 exit unless the pod has a token, even if they use another login. This one has no rights.
			Spec: csi.Object{"initContainers": []csi.Object{annotate}, "automountServiceAccountToken": true},
			// lsblk finds a disk's serial number in udev's records.
			HostPaths: []string{kubernetesDir, "/run/udev"},
			Args:      []string{"--endpoint=" + csi.Socket, "--run-controller-service=false", "--node-name=$(NODE)", "--tenant-cluster-kubeconfig=" + kubeletLogin},
		},
	}.Manifests()
	return abi.AddonsResponse{
		Secrets:   []abi.Secret{{Namespace: csi.Namespace, Name: name, Data: map[string]abi.Text{"kubeconfig": infrastructure()}}},
		Manifests: manifests,
	}, err
}
