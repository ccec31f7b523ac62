package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

// addons offers the Azure Disk driver. It is given no credential: its controller runs
// on a control plane, and uses that machine's identity.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	s := siteOf(req.Cluster)
	if !s.CSI {
		return abi.AddonsResponse{}, nil
	}
	settings, err := cloudConfig(s, true)
	if err != nil {
		return abi.AddonsResponse{}, err
	}
	values := object{
		"controller": object{"runOnControlPlane": true, "replicas": 1}, // a second would need a second control plane, for its ports
		"windows":    object{"enabled": false},
	}
	class := csi.DefaultClass("managed-csi", "disk.csi.azure.com")
	// Destroy knows a disk by these. The file's tags are not among them, since parameters can never change.
	class["parameters"] = object{"skuName": standardDisk, "tags": sdk.LabelCluster + "=" + s.Name + "," + sdk.LabelID + "=" + s.ID}
	const name = "azuredisk-csi-driver"
	return abi.AddonsResponse{
		Secrets:   []abi.Secret{{Namespace: system, Name: "azure-cloud-provider", Data: map[string]abi.Text{"cloud-config": settings}}},
		Charts:    []abi.Chart{{Name: name, Namespace: system, Chart: name, Repo: "https://kubernetes-sigs.github.io/" + name, Version: "1.34.4", Values: kit.JSON(values)}},
		Manifests: kit.Manifests(class),
	}, nil
}
