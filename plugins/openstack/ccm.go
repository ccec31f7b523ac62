package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	ccmName    = "openstack-cloud-controller-manager"
	configFile = "cloud.conf"
)

var ccmImage = sdk.Image{
	Repository: "registry.k8s.io/provider-os/" + ccmName,
	FirstMinor: 33, Tags: []string{"v1.33.1", "v1.34.1", "v1.35.0", "v1.36.0"},
}

// loginSection is the same for the CCM and the CSI driver. Both pass over an empty value.
func loginSection() abi.Text {
	text := sdk.Literal("[Global]\n")
	for _, setting := range []struct {
		key  string
		part abi.SecretPart
	}{
		{"auth-url", abi.PartAuthURL}, {"region", abi.PartRegion}, {"os-endpoint-type", abi.PartInterface},
		{"application-credential-id", abi.PartApplicationCredentialID}, {"application-credential-secret", abi.PartApplicationCredentialSecret},
		{"user-id", abi.PartUserID}, {"password", abi.PartPassword}, {"tenant-id", abi.PartProjectID},
		// Unlike ca-file, this may be empty.
		{"CAFileContents", abi.PartCA},
	} {
		text = slices.Concat(text, sdk.Literal(setting.key+" = "), sdk.Secret(credential, setting.part, abi.QuoteINI), sdk.Literal("\n"))
	}
	return text
}

// section writes pairs of a key and a value, and leaves out those with no value.
func section(name string, pairs ...string) abi.Text {
	text := sdk.Literal("\n[" + name + "]\n")
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			text = append(text, sdk.INI(pair[0], pair[1])...)
		}
	}
	return text
}

// ccm is the same in both placements, since it asks the metadata service nothing.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	own, _ := subnet.Outputs(req.Resources, cluster.Name) // it is the user's, or not made yet
	external, provider := cluster.Pins[pinExternal], cmp.Or(cluster.Pins[pinProvider], cloud.BalancerProvider, abi.Unknown)
	if cluster.Pins[pinProvider] == "" {
		external = abi.Unknown
	}
	balancing := section("LoadBalancer",
		"subnet-id", cmp.Or(cluster.Pins[pinSubnet], own.ID, abi.Unknown), "floating-network-id", external,
		"lb-provider", provider, "lb-method", algorithmOf(provider),
		// The nodes' own groups open no node port, and externalTrafficPolicy: Local needs a monitor.
		"manage-security-groups", "true", "create-monitor", "true")
	if provider == noProvider {
		balancing = section("LoadBalancer", "enabled", "false")
	}
	return abi.CCMResponse{
		Name:  ccmName,
		Image: ccmImage.For(cluster),
		Command: []string{
			"/bin/" + ccmName, "--cloud-provider=openstack", "--cloud-config=" + abi.CCMConfigDir + "/" + configFile,
			"--cluster-name=" + fullName(cluster), "--configure-cloud-routes=false", "--use-service-account-credentials=false",
		},
		Files: map[string]abi.Text{configFile: slices.Concat(loginSection(), balancing)},
		Rules: kit.MayRead("", "configmaps"),
	}, nil
}
