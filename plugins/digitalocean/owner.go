package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Only droplets and volumes take tags, and only a VPC's name is unique. So all
// else has the cluster's ID in its name, and a name alone proves nothing.

const (
	nameMark = "-slipway-"
	tagMark  = "slipway:"
	idLength = 12
)

var roles = []abi.Role{abi.RoleControlPlane, abi.RoleWorker, abi.RoleBastion}

// nameFor is what the cloud calls a task's resource.
func nameFor(cluster abi.Cluster, task string) string { return task + nameMark + cluster.ID }

func roleTask(cluster abi.Cluster, role abi.Role) string { return cluster.Name + "-" + string(role) }

// ownerByName reads what nameFor wrote for one of the tasks.
func ownerByName(cluster abi.Cluster, name string, tasks ...string) (sdk.Owner, bool) {
	for _, task := range tasks {
		if clusterID, ok := strings.CutPrefix(name, task+nameMark); ok && len(clusterID) == idLength {
			return sdk.Classify(cluster, map[string]string{sdk.LabelCluster: cluster.Name, sdk.LabelID: clusterID, sdk.LabelTask: task})
		}
	}
	return sdk.Owner{}, false
}

// named is a kind of resources that are known by their name.
type named[T interface{ header() head }, S any] struct {
	from collection[T]
	// suffixes turn the cluster's name into those of the kind's tasks.
	suffixes []string
	// view gives an item's spec, its outputs, and whether it is pending.
	view func(T) sdk.Item[S, outputs]
}

func (n named[T, S]) observe(cluster abi.Cluster, cursor string) (page sdk.Page[S, outputs], err error) {
	tasks := slices.Clone(n.suffixes)
	for i := range tasks {
		tasks[i] = cluster.Name + tasks[i]
	}
	all, next, err := n.from.page(nil, cursor)
	for _, found := range all {
		if owner, ok := ownerByName(cluster, found.header().Name, tasks...); ok {
			page.Items = append(page.Items, n.item(found, owner))
		}
	}
	page.Next = next
	return page, err
}

func (n named[T, S]) item(found T, owner sdk.Owner) (item sdk.Item[S, outputs]) {
	if n.view != nil {
		item = n.view(found)
	}
	item.Owner, item.ID = owner, string(found.header().ID)
	item.Outputs.ID = item.ID
	return item
}

// result is the outcome of a write whose reply holds the resource.
func (n named[T, S]) result(found T, err error) (result, error) {
	item := n.item(found, sdk.Owner{})
	return result{Pending: item.Pending, Outputs: item.Outputs}, err
}

func (n named[T, S]) create(w sdk.Write[S, outputs], body object) (result, error) {
	body["name"] = nameFor(w.Cluster, w.Name)
	return n.result(n.from.create(body))
}

// progress is that of a resource that has not failed.
func (n named[T, S]) progress(found T) progress {
	if item := n.item(found, sdk.Owner{}); item.Pending == "" {
		return progress{State: abi.PollDone, Outputs: item.Outputs}
	}
	return progress{}
}

// reference is an output of another task.
type reference = sdk.Value[string]

func idOf(task abi.Ref) reference { return sdk.Output[string](task, "id") }
