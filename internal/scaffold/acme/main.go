// Command acme is a Slipway provider for the Acme cloud.
package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{
		Manifest:  manifest,
		Validate:  validate,
		Model:     model,
		Kinds:     []sdk.AnyKind{network, server},
		Bootstrap: bootstrap,
		Endpoint:  endpoint,
	})
}

// main never runs. Slipway calls the handlers that init has registered.
func main() {}

var manifest = abi.Manifest{
	Name:    "acme",
	Version: "0.1.0",
	Summary: "Acme; needs ACME_TOKEN",

	// A cluster file that sets any other common key is refused.
	Supports: []abi.CommonKey{abi.KeyTags, abi.KeyAPILoadBalancer, abi.KeyNetworkNodes, abi.KeyPoolType, abi.KeyPoolImage},
	Defaults: abi.Defaults{Nodes: "10.0.0.0/16", CNI: "flannel"},
	// These are the keys of [cloud]. Read them with sdk.Decode(cluster.Cloud).
	Config: []abi.ConfigKey{
		{Name: "token_file", Type: abi.TypeSecretFile, Help: "a file that holds the API token, in place of ACME_TOKEN"},
	},
	Example: `[api]
load_balancer = "none" # so there is one control plane

[workers.general]
count = 2
# type = "medium"
`,

	// The fake's lists show a write at once. Raise this for a real cloud: if it is too
	// low, a creation whose reply was lost can be made twice.
	ListLagMS: 100,

	// Users are shown these before they install the plugin, and Slipway allows nothing
	// else. It adds the token to each request, so the plugin never sees it.
	Permissions: abi.Permissions{
		Credentials: []abi.Credential{{
			Name: "token", Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}, FileKey: "token_file",
			Help: "make a token in the Acme console",
		}},
		Endpoints: []abi.Endpoint{{
			Name: api.Endpoint, URL: "https://api.acme.example/v1", URLEnv: "ACME_ENDPOINT", Credential: "token",
			Rules: []abi.Rule{
				{Methods: []string{"GET"}, Path: "/types"},
				{Methods: []string{"GET"}, Path: "/images"},
				{Methods: []string{"GET", "POST"}, Path: "/networks"},
				{Methods: []string{"GET", "PATCH", "DELETE"}, Path: "/networks/*"},
				{Methods: []string{"GET", "POST"}, Path: "/servers"},
				{Methods: []string{"GET", "PATCH", "DELETE"}, Path: "/servers/*"},
			},
		}},
	},
}
