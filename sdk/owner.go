package sdk

import (
	"maps"
	"strings"

	"github.com/slipway/slipway/abi"
)

// The labels that say whose a resource is. Every cloud's syntax allows them.
const (
	// LabelCluster holds the cluster's name. List by it rather than by LabelID,
	// so that the host can see another cluster of the same name.
	LabelCluster = "slipway-cluster"
	// LabelID holds the cluster's ID.
	LabelID = "slipway-id"
	// LabelTask holds the task's name.
	LabelTask = "slipway-task"
)

// OwnLabels returns the names of those labels, which a user's tag must not have.
func OwnLabels() []string { return []string{LabelCluster, LabelID, LabelTask} }

// Owner says whose a resource is, and which task it answers to.
type Owner struct {
	// Name is the task's name.
	Name      string
	Class     abi.Class
	ClusterID string
}

// Labels returns what to put on a new resource: the user's tags, and the labels
// by which [Classify] knows it again.
func Labels(cluster abi.Cluster, task string) map[string]string {
	labels := make(map[string]string, len(cluster.Tags)+3)
	maps.Copy(labels, cluster.Tags)
	labels[LabelCluster], labels[LabelID], labels[LabelTask] = cluster.Name, cluster.ID, task
	return labels
}

// Classify reads a resource's labels. It is managed if they give this cluster's
// name and ID, and a namesake if they give the name with another ID. For anything
// else ok is false, and Observe leaves the resource out.
func Classify(cluster abi.Cluster, labels map[string]string) (owner Owner, ok bool) {
	id := labels[LabelID]
	if id == "" || labels[LabelCluster] != cluster.Name {
		return Owner{}, false
	}
	owner = Owner{Name: labels[LabelTask], Class: abi.ClassNamesake, ClusterID: id}
	if id == cluster.ID {
		owner.Class = abi.ClassManaged
	}
	return owner, true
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

// SweptOwner is the owner of what a cluster's controllers have made, for a kind marked Sweep.
// The class is [abi.ClassLeftover] or [abi.ClassVolume]. Unless it is sure that the resource
// is this cluster's and no other's, destroy only lists it.
func SweptOwner(cluster abi.Cluster, name string, class abi.Class, sure bool) Owner {
	owner := Owner{Name: name, Class: class}
	if sure {
		owner.ClusterID = cluster.ID
	}
	return owner
}
