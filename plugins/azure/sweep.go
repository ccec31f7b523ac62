package main

import (
	"path"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// none is the spec of a kind that has no tasks.
type none struct{}

// The CCM puts these on a public address that it has made.
const ccmClusterTag, ccmServiceTag = "k8s-azure-cluster-name", "k8s-azure-service"

var (
	serviceIP = swept("service_ip", publicIPs, containers, func(s site, r resource[provisioning]) (abi.Class, bool) {
		if r.Tags[ccmClusterTag] != s.unique() || r.Tags[ccmServiceTag] == "" {
			return "", false
		}
		return abi.ClassLeftover, true
	})

	serviceBalancer = swept("service_load_balancer", loadBalancers, []string{serviceIP.Name, network.Name}, func(s site, r resource[provisioning]) (abi.Class, bool) {
		if strings.TrimSuffix(strings.ToLower(r.Name), "-internal") != s.unique() {
			return "", false
		}
		return abi.ClassLeftover, true
	})

	disk = swept("disk", disks, containers, classOfDisk)
)

// classOfDisk leaves out an OS disk that goes with its machine, whose tags it has.
func classOfDisk(s site, r resource[provisioning]) (class abi.Class, sure bool) {
	machine, attached := strings.ToLower(path.Base(r.ManagedBy)), r.ManagedBy != ""
	switch task := r.Tags[sdk.LabelTask]; {
	case s.marked(r.Tags) && task == "":
		return abi.ClassVolume, true
	case s.marked(r.Tags) && strings.EqualFold(r.Name, task+osDiskSuffix) && !attached:
		return abi.ClassLeftover, true
	case strings.EqualFold(r.Name, machine+osDiskSuffix), r.Tags[sdk.LabelID] != "" && !s.marked(r.Tags):
		return "", false
	case s.ResourceGroup == "", strings.HasPrefix(machine, s.Name+"-"):
		return abi.ClassVolume, false
	}
	return "", false
}

// swept makes a kind of what the cluster's controllers leave behind. class is empty for what has
// nothing to do with the cluster, and sure says that it is no other's.
func swept(name string, from collection, uses []string, classOf func(site, resource[provisioning]) (class abi.Class, sure bool)) sdk.Kind[none, outputs] {
	m := managed[common, provisioning]{from: from, view: onlyCommon}
	return sdk.Kind[none, outputs]{
		Name: name, Sweep: true, Uses: uses, Poll: watcher{from, m.sightings}.poll,
		Observe: func(cluster abi.Cluster, cursor string) (p sdk.Page[none, outputs], err error) {
			s := siteOf(cluster)
			found, next, err := m.page(s, cursor)
			for _, r := range found {
				if class, sure := classOf(s, r); class != "" {
					p.Items = append(p.Items, sdk.Item[none, outputs]{Owner: sdk.SweptOwner(cluster, r.Name, class, sure), ID: s.dir(from) + "/" + r.Name})
				}
			}
			p.Next = next
			return p, err
		},
		Delete: func(w sdk.Write[none, outputs]) (string, error) { return remove(from, w.Actual.ID, w.Resume) },
	}
}
