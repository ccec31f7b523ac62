package sdk

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

// HasBastion reports whether one of the pools is a bastion's.
func HasBastion(pools []abi.Pool) bool {
	return slices.ContainsFunc(pools, func(pool abi.Pool) bool { return pool.Role == abi.RoleBastion })
}

// NodeRange is network.nodes, for a cloud that takes one range. Several do not parse as one.
func NodeRange(cluster abi.Cluster) string { return strings.Join(cluster.Network.Nodes, ",") }

// HostPort joins a name or an IPv4 address and a port.
func HostPort(host string, port int) string { return host + ":" + strconv.Itoa(port) }

// Updated describes fields that are updated in place, and compared in one way.
func Updated(compare abi.CompareMode, names ...string) []abi.Field {
	fields := Fields(abi.ChangeUpdate, names...)
	for i := range fields {
		fields[i].Compare = compare
	}
	return fields
}

// Merge returns a shared set of strings as it should be after a write, and whether
// that is a change. What stays keeps its order.
func Merge(changes []abi.FieldChange, field string, current, wanted []string) (merged []string, changed bool) {
	unwanted, _ := Unwanted[string](changes, field) // they are strings of an earlier spec
	merged = slices.DeleteFunc(append([]string{}, current...), func(entry string) bool { return slices.Contains(unwanted, entry) })
	for _, entry := range wanted {
		if !slices.Contains(merged, entry) {
			merged = append(merged, entry)
		}
	}
	return merged, !slices.Equal(merged, current)
}

// Mark is Slipway's [Labels] as one text, for the description of a resource that
// takes no labels as it is made.
func Mark(cluster abi.Cluster, task string) string {
	return LabelCluster + "=" + cluster.Name + " " + LabelID + "=" + cluster.ID + " " + LabelTask + "=" + task
}

// ClassifyMark is [Classify] for a text that starts with a [Mark]. One that only
// quotes a mark, as a backup's description may, does not have it.
func ClassifyMark(cluster abi.Cluster, text string) (owner Owner, ok bool) {
	labels := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		labels[key] = value
	}
	if !strings.HasPrefix(text, LabelCluster+"=") || labels[LabelTask] == "" {
		return Owner{}, false
	}
	return Classify(cluster, labels)
}
