package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const groupKind, keptGroupKind = "resource_group", "kept_resource_group"

var resourceGroup = managed[common, provisioning]{from: resourceGroups, view: onlyCommon}.kind(sdk.Kind[common, outputs]{
	Name: groupKind, Delete: deleteGroup[common],
})

// keptGroup is the cluster's resource group once destroy has found something in it.
var keptGroup = sdk.Kind[none, outputs]{
	Name: keptGroupKind, Sweep: true, Observe: observeKeptGroup, Delete: deleteGroup[none], Poll: resourceGroup.Poll,
}

// contents returns some of what is in the cluster's resource group, and nothing only if that is empty.
func contents(s site) (found []head, err error) {
	const enough = 10
	// The list of all resources lags, both ways. So disks, which hold data, are asked for at the source.
	if found, err = all[head](disks.url(s.dir(disks))); err != nil {
		return nil, err
	}
	listed, err := all[head](resourceGroups.url(s.group() + "/resources"))
	for _, item := range listed {
		if len(found) >= enough || slices.ContainsFunc(found, func(h head) bool { return strings.EqualFold(h.ID, item.ID) }) {
			continue
		}
		if url, ok := locate(item.ID); ok {
			if there, err := fetch[head](url); err != nil {
				return nil, err
			} else if there == nil {
				continue
			}
		}
		found = append(found, item)
	}
	return found, err
}

// deleteGroup deletes only an empty group, since Azure would delete all that is in it. Any other
// loses the tag that names its task, so that it is no longer taken for a cluster.
func deleteGroup[S any](w sdk.Write[S, outputs]) (pending string, err error) {
	s := siteOf(w.Cluster)
	// With no state, nothing holds the file to the group that the cluster was made in.
	if !strings.EqualFold(s.groupName(), s.unique()) {
		return "", sdk.Fatal("remove cloud.resource_group, and run the command again", "the cluster is in its own resource group %s, and not in %s", s.unique(), s.ResourceGroup)
	}
	group, err := fetch[resource[provisioning]](resourceGroups.url(s.group()))
	if group == nil {
		return "", err
	}
	held, err := contents(s)
	if err != nil {
		return "", err
	} else if len(held) == 0 {
		return remove(resourceGroups, s.group(), w.Resume)
	}
	var names []string
	for _, item := range held[:min(len(held), 5)] {
		names = append(names, item.Name)
	}
	sdk.Logf(abi.LogWarn, "the resource group %s is kept, since it is not empty: it holds %s", s.groupName(), strings.Join(names, ", "))
	maps.DeleteFunc(group.Tags, func(key, _ string) bool { return key == sdk.LabelTask })
	_, _, err = request{method: "PATCH", url: resourceGroups.url(s.group()), body: object{"tags": group.Tags}}.start(token{})
	return "", err
}

func observeKeptGroup(cluster abi.Cluster, _ string) (p sdk.Page[none, outputs], err error) {
	s := siteOf(cluster)
	if s.ResourceGroup != "" {
		return p, nil
	}
	group, err := fetch[head](resourceGroups.url(s.group()))
	if group == nil || !s.marked(group.Tags) || group.Tags[sdk.LabelTask] != "" {
		return p, err
	}
	held, err := contents(s)
	owner := sdk.Owner{Name: s.groupName(), Class: abi.ClassLeftover, ClusterID: s.ID}
	for _, item := range held {
		if owner.Class = abi.ClassVolume; !s.marked(item.Tags) || !strings.Contains(strings.ToLower(item.ID), strings.ToLower(disks.under("")+"/")) {
			owner.ClusterID = ""
		}
	}
	p.Items = append(p.Items, sdk.Item[none, outputs]{Owner: owner, ID: s.group()})
	return p, err
}
