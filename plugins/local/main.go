// Command local is the plugin for the local cloud, whose machines are
// namespaces on the host that runs Slipway.
package main

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest:  manifest,
		Validate:  validate,
		Model:     model,
		Kinds:     []sdk.AnyKind{network, loadBalancer, machine},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
	})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Internet bool `json:"internet"`
}

var manifest = abi.Manifest{
	Name:     "local",
	Version:  "0.1.0",
	Summary:  "Machines made of namespaces on this Linux host; needs root and no account",
	Supports: []abi.CommonKey{abi.KeyTags, abi.KeyNetworkNodes, abi.KeyPoolType, abi.KeyPoolZones},
	Requires: []abi.Feature{abi.FeatureLocalCloud},
	Config: []abi.ConfigKey{{
		Name: "internet", Type: abi.TypeBool, Default: json.RawMessage("true"),
		Help: "let machines and pods reach what the host reaches, by TCP and DNS",
	}},
	Defaults: abi.Defaults{Nodes: "172.30.0.0/24", CNI: "routes"},
	// Its lists never lag, and zero would mean the default.
	ListLagMS: 1,
	Permissions: abi.Permissions{Endpoints: []abi.Endpoint{{
		Name:    api.Endpoint,
		Service: abi.FeatureLocalCloud,
		Rules: []abi.Rule{
			{Methods: []string{"GET", "POST"}, Path: networks},
			{Methods: []string{"PATCH", "DELETE"}, Path: networks + "/*"},
			{Methods: []string{"GET", "POST"}, Path: loadBalancers},
			{Methods: []string{"PATCH", "DELETE"}, Path: loadBalancers + "/*"},
			{Methods: []string{"GET", "POST"}, Path: machines},
			{Methods: []string{"PATCH", "DELETE"}, Path: machines + "/*"},
			{Methods: []string{"GET"}, Path: image},
		},
	}}},
	Example: `[cloud]
# Machines and pods reach what this host reaches, unless this is false.
# internet = true

[control_plane]
count = 1 # 1, 3 or 5

# Each pool of workers has a name. With no workers, pods run on the control plane.
[workers.general]
count = 2
# A type caps each machine's memory.
# type = "4gb"

[network]
# The machines' addresses. The host gets no route to them, so any private range will do.
# nodes = "172.30.0.0/24"
`,
}
