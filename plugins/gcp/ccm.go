package main

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const ccmConfig, ccmKey = "cloud.conf", "service-account.json"

var ccmImage = sdk.Image{
	Repository: "registry.k8s.io/cloud-provider-gcp/cloud-controller-manager",
	FirstMinor: 35, Tags: []string{"v35.0.8", "v36.0.7"},
}

func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	networkName, subnetworkName := cmp.Or(cluster.Pins[pinNetwork], abi.Unknown), cloud.Subnetwork
	if subnetworkName == "" {
		networkName, subnetworkName = networks.cloudName(cluster.Name, cluster.ID), subnetworks.cloudName(cluster.Name, cluster.ID)
	}
	zone, _, _ := strings.Cut(cluster.Pins[pinZones], " ")
	// With the project, a zone and the network, it asks the metadata server for nothing but a token.
	settings := slices.Concat(sdk.Literal("[global]\n"),
		sdk.INI("project-id", cloud.Project),
		sdk.INI("local-zone", cmp.Or(zone, abi.Unknown)),
		sdk.INI("regional", "true"),
		sdk.INI("network-name", networkName),
		sdk.INI("subnetwork-name", subnetworkName),
		sdk.INI("node-tags", tagOf(cluster, anyNode)))

	// The CCM names what Services share after this ID, and would otherwise draw one by lot.
	uid, err := json.Marshal(object{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"namespace": "kube-system", "name": "ingress-uid"},
		"data": object{"uid": cluster.ID, "provider-uid": cluster.ID},
	})
	response := abi.CCMResponse{
		Name:  "gcp-cloud-controller-manager",
		Image: ccmImage.For(cluster),
		Command: []string{
			"/cloud-controller-manager", "--cloud-provider=gce", "--cloud-config=" + abi.CCMConfigDir + "/" + ccmConfig,
			"--cluster-name=" + cluster.Name + "-" + cluster.ID, "--allocate-node-cidrs=false", "--configure-cloud-routes=false",
			"--controllers=*,-node-ipam-controller,-node-route-controller", "--use-service-account-credentials=false",
		},
		Files:      map[string]abi.Text{},
		Companions: []json.RawMessage{uid},
		Rules:      append(kit.MayRead("", "configmaps"), kit.MayReview()...),
	}
	if cluster.CCM == abi.PlacementHosted {
		settings = append(settings, sdk.INI("token-url", "nil")...) // which has it read the key
		response.Files[ccmKey] = sdk.Secret(credential, abi.PartKeyFile, abi.QuoteNone)
		response.Env = map[string]abi.Text{"GOOGLE_APPLICATION_CREDENTIALS": sdk.Literal(abi.CCMConfigDir + "/" + ccmKey)}
	}
	response.Files[ccmConfig] = settings
	return response, err
}
