package main

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The types of a kind that has no fields.
type (
	bareKind  = sdk.Kind[struct{}, outputs]
	barePage  = sdk.Page[struct{}, outputs]
	bareItem  = sdk.Item[struct{}, outputs]
	bareWrite = sdk.Write[struct{}, outputs]
	result    = sdk.Result[outputs]
)

var folder = bareKind{Name: "folder", Observe: observeFolders, Create: createFolder, Delete: deleteFolder, Poll: pollDeletions}

func parentFolder(cluster abi.Cluster) (ref, error) {
	cloud := configOf(cluster)
	return find("cloud.folder", cloud.path("vm", cloud.Folder), typeFolder)
}

// folders returns the cluster's and its namesakes'.
func folders(cluster abi.Cluster) (items []bareItem, err error) {
	parent, err := parentFolder(cluster)
	if err != nil {
		return nil, err
	}
	children, err := ask(properties{typeFolder, []string{"name"}}).below(parent, "childEntity").run()
	for r, child := range children {
		if owner, ok := ownerOfFolder(cluster, child.text("name")); ok {
			items = append(items, bareItem{Owner: owner, ID: r.ID, Outputs: outputs{ID: r.ID}})
		}
	}
	return items, err
}

func observeFolders(cluster abi.Cluster, _ string) (barePage, error) {
	items, err := folders(cluster)
	return barePage{Items: items}, err
}

// ownFolder returns the zero ref if the cluster has none.
func ownFolder(cluster abi.Cluster) (ref, error) {
	cloud := configOf(cluster)
	return lookUp(cloud.path("vm", cloud.Folder) + "/" + ownName(cluster))
}

func createFolder(w bareWrite) (result, error) {
	parent, err := parentFolder(w.Cluster)
	if err != nil {
		return result{}, err
	}
	made, err := call[ref]("CreateFolder", struct {
		method
		Name string `xml:"name"`
	}{method{parent}, ownName(w.Cluster)})
	if faultOf(err) == faultDuplicate { // the name has the cluster's ID, so an earlier attempt has made it
		if found, _ := ownFolder(w.Cluster); found.Type == typeFolder {
			made, err = found, nil
		}
	}
	return result{Outputs: outputs{ID: made.ID}}, err
}

// deleteFolder does not use Destroy_Task, which would delete a VM that the user
// cannot see, or that has only just been moved in.
func deleteFolder(w bareWrite) (string, error) {
	own := ref{typeFolder, w.Actual.ID}
	children, err := ask(properties{"ManagedEntity", []string{"name"}}).below(own, "childEntity").run()
	if err != nil {
		return "", err
	}
	var users []string
	for r, child := range children {
		users = append(users, fmt.Sprintf("%s %s (%s)", r.Type, child.text("name"), r.ID))
	}
	if slices.Sort(users); len(users) > 0 {
		return "", sdk.BlockedBy(users)
	}
	id, err := start("UnregisterAndDestroy_Task", method{own})
	if faultOf(err) == faultGone {
		return "", nil
	}
	return id, err
}
