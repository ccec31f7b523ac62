package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const ccmName = "anx-cloud-controller-manager"

var ccmImage = sdk.Image{Repository: "anx-cr.io/anexia/" + ccmName, Tags: []string{"1.5.9"}}

// ccm is the same in both placements, since it asks no metadata service.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	cloud := configOf(req.Cluster)
	env := map[string]abi.Text{"ANEXIA_TOKEN": sdk.Secret(credential, abi.PartToken, abi.QuoteNone)}
	// With no prefix to take an address from, the first LoadBalancer Service would crash it.
	controllers := "cloud-node,cloud-node-lifecycle"
	if len(cloud.ServicePrefixes) > 0 {
		controllers += ",service"
		env["ANEXIA_LOAD_BALANCER_IDENTIFIER"] = sdk.Literal(cloud.LoadBalancer)
		env["ANEXIA_LOAD_BALANCER_PREFIX_IDENTIFIERS"] = sdk.Literal(strings.Join(cloud.ServicePrefixes, ","))
	}
	return abi.CCMResponse{
		Name:  ccmName,
		Image: ccmImage.For(req.Cluster),
		Command: []string{
			"/app/ccm", "--cloud-provider=anexia", "--cluster-name=" + ccmCluster(req.Cluster), "--controllers=" + controllers,
			// Its own default is 8080, which others on the node's network are likely to want.
			"--secure-port=10258", "--configure-cloud-routes=false",
		},
		Env:   env,
		Rules: kit.MayRead("", "configmaps"),
	}, nil
}
