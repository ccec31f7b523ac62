package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// csiTag is "true" on all that the driver makes.
const csiTag = "ebs.csi.aws.com/cluster"

// addons offers the EBS CSI driver. Pods with a network of their own stay cut off
// from the metadata service: the driver's controller runs on a control plane's
// network to use that role, and its pods on the nodes ask Kubernetes instead.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	cluster := req.Cluster
	cloud, err := sdk.Decode[config](cluster.Cloud)
	if err != nil || !cluster.CSI {
		return abi.AddonsResponse{}, err
	}
	type table = map[string]any
	const name, controlPlane = "aws-ebs-csi-driver", "node-role.kubernetes.io/control-plane"
	controller := table{
		"region": cloud.Region,
		// It tags volumes as the CCM tags its own, which is what destroy looks for.
		"k8sTagClusterId": uniqueName(cluster),
		"nodeSelector":    table{controlPlane: ""},
		"tolerations":     []table{{"key": controlPlane, "operator": "Exists", "effect": "NoSchedule"}},
		"replicaCount":    1, // a second would need a second control plane, for its port
	}
	if len(cluster.Tags) > 0 {
		controller["extraVolumeTags"] = cluster.Tags
	}
	values, err := json.Marshal(table{
		"controller": controller,
		"node":       table{"metadataSources": "kubernetes", "enableWindows": false},
		"storageClasses": []table{{
			"name": "gp3", "annotations": table{"storageclass.kubernetes.io/is-default-class": "true"},
			"parameters": table{"type": "gp3", "encrypted": "true"}, "allowVolumeExpansion": true,
		}},
		"helmTester": table{"enabled": false},
	})
	return abi.AddonsResponse{Charts: []abi.Chart{{
		Name: name, Namespace: "kube-system", Chart: name, Repo: "https://kubernetes-sigs.github.io/" + name, Version: "2.64.0", Values: values,
		Patches: []abi.ChartPatch{{Template: "controller.yaml", Kind: "Deployment", Merge: json.RawMessage(`{"spec":{"template":{"spec":{"hostNetwork":true}}}}`)}},
	}}}, err
}

func (p *problems) checkCSI(cluster abi.Cluster) {
	if !cluster.CSI {
		return
	}
	if cluster.CCM == "" {
		p.add("csi.enabled", "remove ccm.enabled = false, or install the driver among [[addons]]", "the driver needs the CCM, from whose labels it learns each node's zone and type")
	}
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		// With a slash after it, this prefix is refused already.
		reserved := !strings.HasPrefix(key, "kubernetes.io/") && strings.HasPrefix(key, "kubernetes.io") || strings.HasPrefix(key, "ebs.csi.aws.com/")
		if reserved || key == "CSIVolumeName" || key == "CSIVolumeSnapshotName" || strings.Contains(key, "=") {
			p.add("tags."+key, "give the tag another name", "the CSI driver cannot put a tag of this name on its volumes")
		}
	}
}
