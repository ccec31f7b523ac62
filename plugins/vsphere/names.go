package main

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// A tag takes a second request, and a copy of a VM gets its name and its settings. So
// a VM, a category and a tag are each given an identifier that follows from the
// cluster's ID, which the request that makes it sets, and which no copy has.

const idLength = 12

// ownName is that of the cluster's folder and category, and the CSI driver's for the cluster.
func ownName(cluster abi.Cluster) string { return "slipway-" + cluster.Name + "-" + cluster.ID }

// ownerOfFolder reads a name that ownName may have made.
func ownerOfFolder(cluster abi.Cluster, name string) (sdk.Owner, bool) {
	id, ok := strings.CutPrefix(name, "slipway-"+cluster.Name+"-")
	if !ok || len(id) != idLength || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return sdk.Owner{}, false
	} else if id != cluster.ID {
		return sdk.Owner{Name: cluster.Name, Class: abi.ClassNamesake, ClusterID: id}, true
	}
	return owned(cluster, cluster.Name), true
}

func owned(cluster abi.Cluster, task string) sdk.Owner {
	return sdk.Owner{Name: task, Class: abi.ClassManaged, ClusterID: cluster.ID}
}

// uuidOf has a first half that stands for the cluster, and a second for the name.
func uuidOf(cluster abi.Cluster, name string) string {
	a, b := sha256.Sum256([]byte(ownName(cluster))), sha256.Sum256([]byte(name))
	a[6], b[0] = a[6]&0x0f|0x40, b[0]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", a[:4], a[4:6], a[6:8], b[:2], b[2:8])
}

// isOfCluster reports whether uuidOf gives uuid for some name.
func isOfCluster(cluster abi.Cluster, uuid string) bool {
	const half = len("01234567-89ab-cdef-")
	return strings.HasPrefix(uuid, uuidOf(cluster, "")[:half])
}

func categoryID(cluster abi.Cluster) string {
	return "urn:vmomi:InventoryServiceCategory:" + uuidOf(cluster, "category") + ":GLOBAL"
}

func tagID(cluster abi.Cluster, name string) string {
	return "urn:vmomi:InventoryServiceTag:" + uuidOf(cluster, "tag "+name) + ":GLOBAL"
}
