package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// groupSize is how many servers a placement group holds.
const groupSize = 10

type apiGroup struct {
	head
	Servers []int64 `json:"servers"`
}

// A placement group keeps its servers on different hosts.
var placementGroup = managed[apiGroup, tagged]{
	from: "placement_group",
	view: func(_ abi.Cluster, g apiGroup) sdk.Item[tagged, outputs] {
		return sdk.Item[tagged, outputs]{Spec: g.tagged()}
	},
	request: func(sdk.Write[tagged, outputs]) (object, error) { return object{"type": "spread"}, nil },
	release: func(cluster abi.Cluster, g apiGroup) error {
		strangers, err := servers.named(g.Servers, func(s apiServer) bool { return !s.belongsTo(cluster) })
		return cmp.Or(err, sdk.BlockedBy(strangers))
	},
}.kind(sdk.Kind[tagged, outputs]{})
