package sdk

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// HasBastion reports whether one of the pools is a bastion's.
func HasBastion(pools []abi.Pool) bool {
	return slices.ContainsFunc(pools, func(pool abi.Pool) bool { return pool.Role == abi.RoleBastion })
}

// MachineCount returns how many machines the pools have in all.
func MachineCount(pools []abi.Pool) (count int) {
	for _, pool := range pools {
		count += pool.Count
	}
	return count
}

// IsPublic reports whether the machines of a role are reached from outside the cluster's
// network. With network.private only a bastion is.
func IsPublic(cluster abi.Cluster, role abi.Role) bool {
	return role == abi.RoleBastion || !cluster.Network.Private
}

// NodeRange returns network.nodes, for a cloud that takes one range. If the file has
// several, or none, the result is no valid range.
func NodeRange(cluster abi.Cluster) string { return strings.Join(cluster.Network.Nodes, ",") }
