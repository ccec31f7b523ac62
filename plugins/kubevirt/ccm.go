package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const ccmName = "kubevirt-cloud-controller-manager"

var ccmImage = sdk.Image{Repository: "quay.io/kubevirt/" + ccmName, Tags: []string{"v0.6.0"}}

// ccm is the same in both placements.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	config := kit.JSON(object{
		"kubeconfig": abi.CCMConfigDir + "/infrastructure", "namespace": configOf(req.Cluster).Namespace,
		// With zones it would read the infrastructure cluster's Nodes, which no Role can allow.
		"instancesV2": object{"enabled": true, "zoneAndRegionEnabled": false},
	})
	return abi.CCMResponse{
		Name:  ccmName,
		Image: ccmImage.For(req.Cluster),
		Command: []string{
			"/bin/" + ccmName, "--cloud-provider=kubevirt", "--cloud-config=" + abi.CCMConfigDir + "/config",
			"--cluster-name=" + fullName(req.Cluster), "--configure-cloud-routes=false",
		},
		Files: map[string]abi.Text{"config": sdk.Literal(string(config)), "infrastructure": infrastructure()},
	}, nil
}

func infrastructure() abi.Text { return sdk.Secret(credential, abi.PartKubeconfig, abi.QuoteNone) }
