package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	dataVolumes = resource[head]{"cdi.kubevirt.io/v1beta1", "DataVolume", "datavolumes"}

	// serviceBalancer is what the CCM makes for a Service of the type LoadBalancer.
	serviceBalancer = swept("service_load_balancer", abi.ClassLeftover, resource[head](services), func(cluster abi.Cluster) string {
		return labelCCMCluster + "=" + fullName(cluster) + "," + labelCCMService
	})
	// volume is what the CSI driver makes for a claim.
	volume = swept("volume", abi.ClassVolume, dataVolumes, volumeLabels)
)

// volumeLabels is both a selector and the driver's flag. The driver disowns a
// volume that lacks one of them, so they can never include the user's tags.
func volumeLabels(cluster abi.Cluster) string {
	return selectorText(map[string]string{sdk.LabelCluster: cluster.Name, labelVolume: cluster.ID})
}

// swept is a kind whose selector has the cluster's ID in it.
func swept(name string, class abi.Class, objects resource[head], selector func(abi.Cluster) string) sdk.Kind[struct{}, outputs] {
	return sdk.Kind[struct{}, outputs]{
		Name:  name,
		Sweep: true,
		Observe: func(cluster abi.Cluster, cursor string) (page sdk.Page[struct{}, outputs], err error) {
			var all []head
			all, page.Next, err = objects.page(cluster, selector(cluster), cursor)
			for _, found := range all {
				owner := sdk.Owner{Name: found.Meta.Name, Class: class, ClusterID: cluster.ID}
				page.Items = append(page.Items, sdk.Item[struct{}, outputs]{Owner: owner, ID: found.Meta.Name})
			}
			return page, err
		},
		Delete: func(w sdk.Write[struct{}, outputs]) (string, error) {
			return objects.remove(w.Cluster, w.Actual.ID, "Background")
		},
		Poll: func(cluster abi.Cluster, tokens []string) ([]progress, error) {
			return objects.pollDeletions(cluster, selector(cluster), tokens)
		},
	}
}
