package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

var ccmImage = sdk.Image{
	Repository: "registry.k8s.io/cloud-pv-vsphere/cloud-provider-vsphere",
	FirstMinor: 31, Tags: []string{"v1.31.0", "v1.32.2", "v1.33.1", "v1.34.0", "v1.35.1", "v1.36.0"},
}

// The CCM and the CSI driver fail on a ca-file that is empty, as it is for a user who has
// given no CA. Go reads the file of this variable besides the system's, and takes an empty one.
const caVariable, caFile = "SSL_CERT_FILE", "vcenter-ca.pem"

var caText = sdk.Secret(credential, abi.PartCA, abi.QuoteNone)

// login is the section that both programs' INI files have. In the CCM's YAML the
// port would have to go unquoted.
func login(cluster abi.Cluster) abi.Text {
	part := func(before string, part abi.SecretPart, after string) abi.Text {
		return slices.Concat(sdk.Literal(before), sdk.Secret(credential, part, abi.QuoteINI), sdk.Literal(after+"\n"))
	}
	return slices.Concat(
		part("[VirtualCenter ", abi.PartServer, "]"), part("port = ", abi.PartPort, ""),
		part("user = ", abi.PartUserID, ""), part("password = ", abi.PartPassword, ""),
		part("insecure-flag = ", abi.PartInsecure, ""), part("thumbprint = ", abi.PartThumbprint, ""),
		sdk.INI("datacenters", strings.Trim(configOf(cluster).Datacenter, "/")))
}

// ccm is the same in both placements, since it asks only vCenter.
func ccm(req abi.CCMRequest) (abi.CCMResponse, error) {
	const file = "vsphere.conf"
	// It gives a node one address of each type, and refuses a node whose kubelet has another.
	config := slices.Concat(login(req.Cluster), sdk.Literal("\n[Nodes]\n"))
	for _, side := range []string{"internal", "external"} {
		config = append(config, sdk.INI("exclude-"+side+"-network-subnet-cidr", strings.Join(notOfNodes(req.Cluster), ","))...)
		if nodes := req.Cluster.Network.Nodes; len(nodes) > 0 {
			config = append(config, sdk.INI(side+"-network-subnet-cidr", strings.Join(nodes, ","))...)
		}
	}
	return abi.CCMResponse{
		Name:    "vsphere-cloud-controller-manager",
		Image:   ccmImage.For(req.Cluster),
		Command: []string{"/bin/vsphere-cloud-controller-manager", "--cloud-provider=vsphere", "--cloud-config=" + abi.CCMConfigDir + "/" + file},
		Env:     map[string]abi.Text{caVariable: sdk.Literal(abi.CCMConfigDir + "/" + caFile)},
		Files:   map[string]abi.Text{file: config, caFile: caText},
		// It watches Secrets even when its login is in none.
		Rules: kit.MayRead("", "secrets"),
	}, nil
}
