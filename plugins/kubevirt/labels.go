package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// labelRole is on a VM's pod and not on its disk, so that no selector takes in the pod that fills the disk.
	labelRole = "slipway-role"
	// labelVolume holds the cluster's ID, on what its CSI driver makes.
	labelVolume = "slipway-volume"
	labelZone   = "topology.kubernetes.io/zone"

	// The CCM's load balancers find their VMs by these two.
	labelCCMCluster = "cluster.x-k8s.io/cluster-name"
	labelCCMRole    = "cluster.x-k8s.io/role"
	// labelCCMService is on those load balancers.
	labelCCMService = "cluster.x-k8s.io/tenant-service-name"
)

// outputs are those of every kind.
type outputs struct {
	// Internal is a VM's or a Service's address within the infrastructure cluster.
	Internal string `json:"internal,omitempty"`
	// External is a Service's host:port from outside.
	External string `json:"external,omitempty"`
}

type (
	result   = sdk.Result[outputs]
	progress = sdk.Progress[outputs]
)

// fullName tells the cluster from any other in the namespace.
func fullName(cluster abi.Cluster) string { return cluster.Name + "-" + cluster.ID }

// namesakes selects the objects of every cluster that has this name.
func namesakes(cluster abi.Cluster) string { return sdk.LabelCluster + "=" + cluster.Name }

// ownerLabels leave out the user's tags, for objects that are never updated.
func ownerLabels(cluster abi.Cluster, task string) map[string]string {
	cluster.Tags = nil
	return sdk.Labels(cluster, task)
}

// podsOf selects the pods of a role's VMs.
func podsOf(cluster abi.Cluster, role abi.Role) map[string]string {
	return map[string]string{sdk.LabelID: cluster.ID, labelRole: string(role)}
}

// selectorText writes labels as kubectl takes them.
func selectorText(labels map[string]string) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		terms = append(terms, key+"="+labels[key])
	}
	return strings.Join(terms, ",")
}

// replacing is the patch that makes one map of another.
func replacing(current, wanted map[string]string) object {
	patch := object{}
	for key := range current {
		patch[key] = nil
	}
	for key, value := range wanted {
		patch[key] = value
	}
	return patch
}

// itemsOf classes objects by their labels. Their names are their IDs.
func itemsOf[T stored, S any](cluster abi.Cluster, all []T, describe func(T, *sdk.Item[S, outputs])) (items []sdk.Item[S, outputs]) {
	for _, found := range all {
		if owner, ok := sdk.Classify(cluster, found.metadata().Labels); ok {
			item := sdk.Item[S, outputs]{Owner: owner, ID: found.metadata().Name}
			describe(found, &item)
			items = append(items, item)
		}
	}
	return items
}

var labelsField = sdk.SharedSetField("labels")
