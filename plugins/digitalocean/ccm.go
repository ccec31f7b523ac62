package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const ccmName = "digitalocean-cloud-controller-manager"

// Releases before v0.1.68 refuse a droplet that has no public address.
var ccmImage = sdk.Image{Repository: "docker.io/digitalocean/" + ccmName, Tags: []string{"v0.1.68"}}

// ccm is the same in both placements.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	out, _ := vpc.Outputs(req.Resources, req.Cluster.Name) // it may not exist yet
	return abi.CCMResponse{
		Name:  ccmName,
		Image: ccmImage.For(req.Cluster),
		Command: []string{
			"/bin/" + ccmName, "--cloud-provider=digitalocean", "--allocate-node-cidrs=false", "--configure-cloud-routes=false", "--webhook-secure-port=0",
		},
		Env: map[string]abi.Text{
			"DO_ACCESS_TOKEN":   sdk.Secret(credential, abi.PartToken, abi.QuoteNone),
			"DO_CLUSTER_VPC_ID": sdk.Literal(cmp.Or(out.ID, abi.Unknown)),
			// Without it the CCM asks the metadata service, which a hosted one does not have.
			"REGION": sdk.Literal(configOf(req.Cluster).Region),
			// This type calls through the VPC. The other needs public nodes with the Service's ports open to all.
			"DEFAULT_LB_TYPE": sdk.Literal("REGIONAL"),
		},
	}, nil
}
