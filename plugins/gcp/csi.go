package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

var csiImage = sdk.Image{Repository: "registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver", Tags: []string{"v1.20.0"}}

// addons offers the driver for persistent disks. It is given no key: its controller
// runs on a control plane, and uses that instance's account.
func addons(req abi.AddonsRequest) (response abi.AddonsResponse, err error) {
	cluster := req.Cluster
	if !cluster.CSI {
		return response, nil
	}
	// With these, destroy knows a disk also while it is attached to nothing.
	var labels []string
	for key, value := range kit.VolumeLabels(cluster) {
		labels = append(labels, key+"="+value) // validate admits neither "=" nor "," in them
	}
	slices.Sort(labels)
	image := csiImage.For(cluster)
	response.Manifests, err = csi.Driver{
		Cluster: cluster, Name: "pd.csi.storage.gke.io", Prefix: "pd-csi", Attaches: true, Grows: true,
		Controller: csi.Pod{
			Image: image,
			Args:  []string{"--endpoint=" + csi.Socket, "--run-node-service=false", "--extra-labels=" + strings.Join(labels, ",")},
			Spec: csi.Object{
				"nodeSelector": csi.Object{"node-role.kubernetes.io/control-plane": ""},
				"tolerations":  []csi.Object{{"operator": "Exists", "effect": "NoSchedule"}},
				// So the metadata server answers it whatever a network policy says.
				"hostNetwork": true,
			},
		},
		Node: csi.Pod{
			Image: image, Args: []string{"--endpoint=" + csi.Socket, "--run-controller-service=false"},
			// It has udev find a disk whose link is missing.
			HostPaths: []string{"/sys", "/etc/udev", "/lib/udev", "/run/udev"},
		},
		ProvisionerArgs: []string{"--default-fstype=ext4", "--extra-create-metadata"},
		Class:           "pd-balanced", Parameters: map[string]string{"type": "pd-balanced"},
	}.Manifests()
	return response, err
}
