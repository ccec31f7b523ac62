package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// A tag takes a second request, and a VM's can be sent only minutes later. So it
// is the name that says whose a resource is: the task's, and then the cluster's ID.

const (
	idLength = 12
	// randomLength is that of the last part of a machine's name.
	randomLength = 5
	// apiSuffix follows the name of the cluster, or of a control plane, in the
	// tasks for the load balancer.
	apiSuffix = "-api"
)

func cloudName(cluster abi.Cluster, task string) string { return task + "-" + cluster.ID }

// ownerOf reads a name that cloudName may have made. The cluster "prod" cannot tell
// its namesake's pool "2-a" from the pool "a" of "prod-2", so it knows a namesake
// only by its control planes and its API's address.
func ownerOf(cluster abi.Cluster, name string) (sdk.Owner, bool) {
	cut := strings.LastIndexByte(name, '-')
	if cut < 0 || strings.Contains(name, ".") {
		return sdk.Owner{}, false
	}
	owner := sdk.Owner{Name: name[:cut], Class: abi.ClassManaged, ClusterID: name[cut+1:]}
	if !isWord(owner.ClusterID, idLength) || !strings.HasPrefix(owner.Name, cluster.Name+"-") {
		return sdk.Owner{}, false
	} else if owner.ClusterID == cluster.ID {
		return owner, true
	}
	owner.Class = abi.ClassNamesake
	random, controlPlane := strings.CutPrefix(owner.Name, cluster.Name+"-cp-")
	return owner, controlPlane && isWord(random, randomLength) || owner.Name == cluster.Name+apiSuffix
}

// ownerOfVM allows for the customer's number, which the Engine puts before a host
// name. A word with no digit is not taken for that, or "copy-prod-…" would pass for the machine.
func ownerOfVM(cluster abi.Cluster, name string) (sdk.Owner, bool) {
	if customer, rest, _ := strings.Cut(name, "-"); strings.ContainsAny(customer, "0123456789") {
		if owner, ok := ownerOfMachine(cluster, rest); ok {
			return owner, true
		}
	}
	return ownerOfMachine(cluster, name)
}

// ownerOfMachine wants a pool and a random part after the cluster's name, which
// spares a VM that someone has only named after the cluster.
func ownerOfMachine(cluster abi.Cluster, name string) (sdk.Owner, bool) {
	owner, ok := ownerOf(cluster, name)
	rest := strings.TrimPrefix(owner.Name, cluster.Name+"-")
	cut := strings.LastIndexByte(rest, '-')
	return owner, ok && cut > 0 && isWord(rest[cut+1:], randomLength)
}

func isWord(text string, length int) bool {
	return len(text) == length && kit.MadeOf(text, kit.Lower+kit.Digits)
}

// ccmCluster is the CCM's name for the cluster, which ends the names of all that it makes.
func ccmCluster(cluster abi.Cluster) string { return cluster.Name + "-" + cluster.ID }

// volumePrefix begins the names of the CSI driver's volumes.
func volumePrefix(cluster abi.Cluster) string { return "pvc-" + cluster.ID }
