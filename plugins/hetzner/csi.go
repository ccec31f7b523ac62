package main

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// addons offers the CSI driver, whose chart makes the default StorageClass.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	if !req.Cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	const namespace, name, key = "kube-system", "hcloud-csi", "token"
	values, err := json.Marshal(object{
		"controller": object{
			"hcloudToken":                 object{"existingSecret": object{"name": name, "key": key}},
			"hcloudVolumeDefaultLocation": configOf(req.Cluster).Location,
			// With these, destroy knows a volume also while it is attached to nothing.
			"volumeExtraLabels": kit.VolumeLabels(req.Cluster),
			"priorityClassName": "system-cluster-critical",
			"tolerations":       []object{{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}},
		},
		"node": object{"priorityClassName": "system-node-critical"},
	})
	return abi.AddonsResponse{
		Secrets: []abi.Secret{{Namespace: namespace, Name: name, Data: map[string]abi.Text{key: sdk.Secret(credential, abi.PartToken, abi.QuoteNone)}}},
		Charts:  []abi.Chart{{Name: name, Namespace: namespace, Chart: "hcloud-csi", Repo: "https://charts.hetzner.cloud", Version: "2.22.1", Values: values}},
	}, err
}
