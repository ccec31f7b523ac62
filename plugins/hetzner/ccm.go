package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const ccmName = "hcloud-cloud-controller-manager"

// Releases before v1.30.1 cannot read today's API.
var ccmImage = sdk.Image{Repository: "docker.io/hetznercloud/" + ccmName, FirstMinor: 32, Tags: []string{"v1.30.1", "v1.35.0"}}

// ccm is the same in both placements.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	networkID := abi.Unknown
	if out, err := network.Outputs(req.Resources, req.Cluster.Name); err == nil && out.ID != 0 {
		networkID = idText(out.ID)
	}
	return abi.CCMResponse{
		Name:  ccmName,
		Image: ccmImage.For(req.Cluster),
		Command: []string{
			"/bin/" + ccmName, "--cloud-provider=hcloud", "--allow-untagged-cloud",
			"--allocate-node-cidrs=false", "--configure-cloud-routes=false", "--webhook-secure-port=0",
		},
		Env: map[string]abi.Text{
			"HCLOUD_TOKEN":   sdk.Secret(credential, abi.PartToken, abi.QuoteNone),
			"HCLOUD_NETWORK": sdk.Literal(networkID),
			// The pod network tunnels, and needs no routes.
			"HCLOUD_NETWORK_ROUTES_ENABLED": sdk.Literal("false"),
			// The check asks the metadata service, which a hosted CCM does not have.
			"HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK": sdk.Literal("true"),
			"HCLOUD_LOAD_BALANCERS_LOCATION":        sdk.Literal(configOf(req.Cluster).Location),
			// The firewalls admit no load balancer on the public side.
			"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP":          sdk.Literal("true"),
			"HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS": sdk.Literal("true"),
		},
		Rules: kit.MayRead("", "configmaps"),
	}, nil
}
