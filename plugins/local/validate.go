package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// A range's first and last addresses, the gateway's and the load balancer's.
	keptAddresses = 4

	maxTags      = 60
	maxTagLength = 255
)

var ownLabels = append(sdk.OwnLabels(), labelRole)

func validate(req abi.ValidateRequest) []abi.Problem {
	problems := validateTags(req.Cluster.Tags)
	for _, pool := range req.Pools {
		problems = append(problems, validatePool(pool)...)
	}
	nodes, problem := nodeRange(req.Cluster)
	if problem != nil {
		return append(problems, *problem)
	}
	count := sdk.MachineCount(req.Pools)
	if room := max(0, 1<<(32-nodes.Bits())-keptAddresses); room < max(count, 1) {
		problems = append(problems, abi.Problem{
			Key:     "network.nodes",
			Message: fmt.Sprintf("%s has room for %d machines, and the cluster has %d", nodes, room, count),
			Mend:    "use a larger range, or fewer machines",
		})
	}
	return problems
}

func nodeRange(cluster abi.Cluster) (netip.Prefix, *abi.Problem) {
	nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster))
	if err != nil || !nodes.Addr().Is4() || nodes.Bits() < 8 || nodes.Addr().As4()[0] >= 224 {
		return nodes, &abi.Problem{
			Key:     "network.nodes",
			Message: "the local cloud takes exactly one range for its machines, of ordinary IPv4 addresses and no larger than /8",
			Mend:    `use one such as "172.30.0.0/24"`,
		}
	}
	return nodes.Masked(), nil
}

func validateTags(tags map[string]string) (problems []abi.Problem) {
	if len(tags) > maxTags {
		problems = append(problems, abi.Problem{
			Key: "tags", Message: fmt.Sprintf("there are %d tags", len(tags)), Mend: fmt.Sprintf("use at most %d", maxTags),
		})
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case slices.Contains(ownLabels, key):
			problems = append(problems, abi.Problem{
				Key: "tags." + key, Message: "Slipway sets this label itself, to know its resources", Mend: "give the tag another name",
			})
		case key == "" || strings.Contains(key, "=") || len(key) > maxTagLength || len(tags[key]) > maxTagLength:
			problems = append(problems, abi.Problem{
				Key: "tags." + key, Message: "the local cloud does not take this tag",
				Mend: fmt.Sprintf(`use a name without "=", and at most %d bytes for name and value each`, maxTagLength),
			})
		}
	}
	return problems
}
