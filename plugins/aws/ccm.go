package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const ccmConfig = "cloud.conf"

var ccmImage = sdk.Image{
	Repository: "registry.k8s.io/provider-aws/cloud-controller-manager",
	FirstMinor: 31, Tags: []string{"v1.31.9", "v1.32.8", "v1.33.4", "v1.34.3", "v1.35.2"},
}

func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	cluster := req.Cluster
	cloud, err := sdk.Decode[config](cluster.Cloud)
	if err != nil {
		return abi.CCMResponse{}, err
	}
	// Neither has an ID before the first apply.
	ownVPC, _ := vpc.Outputs(req.Resources, cluster.Name)
	ownSubnet, _ := subnet.Outputs(req.Resources, publicName(cluster, cluster.Pins[zonePin(0)]))
	// With all four of these, the CCM asks the metadata service for nothing but credentials.
	settings := slices.Concat(sdk.Literal("[Global]\n"),
		sdk.INI("Region", cloud.Region),
		sdk.INI("VPC", cmp.Or(cloud.VPC, ownVPC.ID, abi.Unknown)),
		sdk.INI("SubnetID", cmp.Or(append(cloud.Subnets, ownSubnet.ID, abi.Unknown)...)),
		sdk.INI("KubernetesClusterID", uniqueName(cluster)))

	env := map[string]abi.Text{"AWS_REGION": sdk.Literal(cloud.Region)}
	if cluster.CCM == abi.PlacementHosted {
		env["AWS_ACCESS_KEY_ID"] = sdk.Secret(credential, abi.PartAccessKeyID, abi.QuoteNone)
		env["AWS_SECRET_ACCESS_KEY"] = sdk.Secret(credential, abi.PartSecretAccessKey, abi.QuoteNone)
		env["AWS_EC2_METADATA_DISABLED"] = sdk.Literal("true")
	}
	return abi.CCMResponse{
		Name:  "aws-cloud-controller-manager",
		Image: ccmImage.For(cluster),
		Command: []string{
			"/bin/aws-cloud-controller-manager",
			"--cloud-provider=aws",
			"--cloud-config=" + abi.CCMConfigDir + "/" + ccmConfig,
			"--cluster-name=" + uniqueName(cluster),
			"--configure-cloud-routes=false",
			"--use-service-account-credentials=false",
		},
		Env:   env,
		Files: map[string]abi.Text{ccmConfig: settings},
		Rules: kit.MayReview(),
	}, nil
}
