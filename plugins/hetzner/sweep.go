package main

import (
	"net/url"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Neither the CCM nor a CSI driver that the user installed labels what it makes
// with its cluster, so whose that is must be told from what it is attached to.

const volumes collection[apiVolume] = "volume"

const labelService = "hcloud-ccm/service-uid"

type (
	nothing   = struct{}
	sweptPage = sdk.Page[nothing, outputs]
)

func swept(cluster abi.Cluster, h head, class abi.Class, sure bool) sdk.Item[nothing, outputs] {
	return sdk.Item[nothing, outputs]{Owner: sdk.SweptOwner(cluster, h.Name, class, sure), ID: idText(h.ID)}
}

// serviceBalancer is what the CCM makes for a Service. It goes before the
// servers, which are the evidence of whose it is.
var serviceBalancer = sdk.Kind[nothing, outputs]{
	Name:    "service_load_balancer",
	Sweep:   true,
	Uses:    []string{server.Name},
	Observe: observeServiceBalancers,
	Delete:  func(w sdk.Write[nothing, outputs]) (string, error) { return loadBalancers.remove(w.Actual.ID) },
	Poll:    pollActions,
}

func observeServiceBalancers(cluster abi.Cluster, cursor string) (page sweptPage, err error) {
	all, next, err := loadBalancers.page(labelled(labelService), cursor)
	if len(all) == 0 {
		return sweptPage{Next: next}, err
	}
	own, err := servers.ours(cluster)
	if err != nil {
		return page, err
	}
	n, owner, err := networkOf(cluster)
	// Another cluster may have named this one's network in cloud.network.
	alone := n != nil && !slices.ContainsFunc(n.Servers, func(id int64) bool { return own[id].ID == 0 })
	for _, b := range all {
		inNetwork := n != nil && slices.ContainsFunc(b.PrivateNet, func(l link) bool { return l.Network == n.ID })
		inOwnNetwork := inNetwork && owner.Class == abi.ClassManaged
		ours := 0
		for _, t := range b.Targets {
			if _, ok := own[t.Server.ID]; ok {
				ours++
			}
		}
		if idle := len(b.Targets) == 0; ours > 0 || idle && (inOwnNetwork || inNetwork && len(own) > 0) {
			page.Items = append(page.Items, swept(cluster, b.head, abi.ClassLeftover, ours == len(b.Targets) && (!idle || inOwnNetwork && alone)))
		}
	}
	page.Next = next
	return page, err
}

type apiVolume struct {
	head
	Server int64 `json:"server"`
}

func (v apiVolume) isCSI() bool { return v.Labels["managed-by"] == "csi-driver" }

var volume = sdk.Kind[nothing, outputs]{
	Name:    string(volumes),
	Sweep:   true,
	Observe: observeVolumes,
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) {
		v, err := volumes.find(w.Actual.ID)
		if v == nil {
			return "", err
		}
		if v.Server == 0 {
			return volumes.remove(w.Actual.ID)
		}
		names, err := servers.named([]int64{v.Server}, func(s apiServer) bool { return s.Status != "deleting" })
		if err != nil {
			return "", err
		} else if len(names) > 0 {
			return "", sdk.BlockedBy(names)
		}
		return "", sdk.Retry("it is still attached to a server that has been deleted")
	},
}

func observeVolumes(cluster abi.Cluster, cursor string) (page sweptPage, err error) {
	all, next, err := volumes.page(url.Values{"sort": {"id"}}, cursor)
	if len(all) == 0 {
		return sweptPage{Next: next}, err
	}
	own, err := servers.ours(cluster)
	for _, v := range all {
		_, attached := own[v.Server]
		switch loose, marked := v.Server == 0, v.Labels[sdk.LabelID] != ""; {
		case v.belongsTo(cluster):
			page.Items = append(page.Items, swept(cluster, v.head, abi.ClassVolume, attached || loose))
		case attached:
			page.Items = append(page.Items, swept(cluster, v.head, abi.ClassVolume, v.isCSI() && !marked))
		case loose && v.isCSI() && !marked && len(own) > 0:
			page.Items = append(page.Items, swept(cluster, v.head, abi.ClassVolume, false))
		}
	}
	page.Next = next
	return page, err
}

// markVolumes labels the CSI driver's volumes on a server that is about to be
// deleted, after which nothing else would say that they were the cluster's.
func markVolumes(cluster abi.Cluster, s apiServer) error {
	for _, id := range s.Volumes {
		v, err := volumes.find(idText(id))
		if err == nil && v != nil && v.isCSI() && v.Labels[sdk.LabelID] == "" {
			v.Labels[sdk.LabelCluster], v.Labels[sdk.LabelID] = cluster.Name, cluster.ID
			err = api.JSON("PUT", volumes.at(idText(id)), object{"labels": v.Labels}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
