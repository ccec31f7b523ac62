package main

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// volume is all that the cluster's controllers leave, since the CCM makes nothing.
var volume = bareKind{Name: "volume", Sweep: true, Observe: observeVolumes, Delete: deleteVolume, Poll: pollDeletions}

type volumeFilter struct {
	Kind    string `xml:"xsi:type,attr"`
	Cluster string `xml:"containerClusterIds"`
	Offset  int    `xml:"cursor>offset"`
	Limit   int    `xml:"cursor>limit"`
}

func observeVolumes(cluster abi.Cluster, cursor string) (page barePage, err error) {
	offset, _ := strconv.Atoi(cmp.Or(cursor, "0")) // it is written below
	found, err := call[struct {
		Volumes []struct {
			ID       string   `select:"volumeId/id"`
			Name     string   `select:"name"`
			Cluster  string   `select:"metadata/containerCluster/clusterId"`
			Clusters []string `select:"metadata/containerClusterArray/clusterId"`
		} `select:"volumes"`
		Next  int `select:"cursor/offset"`
		Total int `select:"cursor/totalRecords"`
	}]("CnsQueryVolume", struct {
		method
		Filter volumeFilter `xml:"filter"`
	}{method{volumeManager}, volumeFilter{"CnsQueryFilter", ownName(cluster), offset, 100}})
	// Volumes outlive the driver, but a user who has never had it need not have the privilege.
	if !cluster.CSI && (faultOf(err) == "NoPermission" || sdk.IsNotFound(err)) {
		return page, nil
	}
	for _, v := range found.Volumes {
		item := bareItem{Owner: sdk.Owner{Name: cmp.Or(v.Name, v.ID), Class: abi.ClassVolume}, ID: v.ID}
		// One that another cluster has too is listed, and never deleted.
		users := slices.DeleteFunc(append(v.Clusters, v.Cluster), func(id string) bool { return id == "" })
		if slices.Equal(slices.Compact(users), []string{ownName(cluster)}) {
			item.ClusterID = cluster.ID
		}
		page.Items = append(page.Items, item)
	}
	if len(found.Volumes) > 0 && found.Next < found.Total {
		page.Next = strconv.Itoa(found.Next)
	}
	return page, err
}

func deleteVolume(w bareWrite) (string, error) {
	id, err := start("CnsDeleteVolume", struct {
		method
		ID   string `xml:"volumeIds>id"`
		Disk bool   `xml:"deleteDisk"`
	}{method{volumeManager}, w.Actual.ID, true})
	if faultOf(err) == "NotFound" {
		return "", nil
	}
	return id, err
}
