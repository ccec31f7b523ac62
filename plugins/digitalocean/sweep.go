package main

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Neither the CCM nor a CSI driver that the user installed marks what it makes
// with its cluster, so whose that is must be told from what it is attached to.

type sweptPage = sdk.Page[nothing, outputs]

func swept(cluster abi.Cluster, h head, class abi.Class, sure bool) sdk.Item[nothing, outputs] {
	return sdk.Item[nothing, outputs]{Owner: sdk.SweptOwner(cluster, h.Name, class, sure), ID: string(h.ID)}
}

// serviceBalancer is what the CCM makes for a Service. It goes before the
// droplets, which are the evidence of whose it is.
var serviceBalancer = sdk.Kind[nothing, outputs]{
	Name:    "service_load_balancer",
	Sweep:   true,
	Uses:    []string{droplet.Name},
	Observe: observeServiceBalancers,
	Delete:  func(w sdk.Write[nothing, outputs]) (string, error) { return balancers.removeSlowly(w.Actual.ID) },
	Poll:    loadBalancer.Poll,
}

// isForService holds for the name that a CCM gives: "a" and most of a Service's UID.
func (b apiBalancer) isForService() bool {
	return len(b.Name) == 32 && b.Name[0] == 'a' && strings.Trim(b.Name, "0123456789abcdef") == "" && b.Tag == ""
}

func observeServiceBalancers(cluster abi.Cluster, cursor string) (page sweptPage, err error) {
	all, next, err := balancers.page(nil, cursor)
	all = slices.DeleteFunc(all, func(b apiBalancer) bool { return b.Name == nameFor(cluster, cluster.Name+balancerSuffix) })
	if page.Next = next; len(all) == 0 {
		return page, err
	}
	own, _, err := allOwnDroplets(cluster)
	if err != nil {
		return page, err
	}
	for _, b := range all {
		ours := 0
		for _, target := range b.Droplets {
			if _, ok := own[target]; ok {
				ours++
			}
		}
		related, sure := ours > 0, ours == len(b.Droplets)
		if len(b.Droplets) == 0 && b.isForService() {
			if related, sure, err = judgeIdle(cluster, b, own); err != nil {
				return page, err
			}
		}
		if related {
			page.Items = append(page.Items, swept(cluster, b.head, abi.ClassLeftover, sure && b.isForService()))
		}
	}
	return page, nil
}

// judgeIdle has only the VPC to go by, which another cluster may have named in cloud.vpc.
func judgeIdle(cluster abi.Cluster, b apiBalancer, own map[id]apiDroplet) (related, sure bool, err error) {
	if b.VPC == "" {
		return false, false, nil
	}
	v, err := vpcs.find(b.VPC)
	if v == nil || !v.isFor(cluster) {
		return false, false, err
	} else if usesExistingVPC(cluster) {
		return len(own) > 0, false, nil
	}
	members, err := membersOf(*v)
	return true, !slices.ContainsFunc(members, func(m member) bool {
		i, _ := m.dropletID()
		return own[i].ID == "" && !strings.HasPrefix(m.URN, "do:loadbalancer:") && m.Name != v.Name
	}), err
}

var volumes = collection[apiVolume]{"/v2/volumes", "volume"}

type apiVolume struct {
	head
	Description string   `json:"description"`
	Droplets    []id     `json:"droplet_ids"`
	Tags        []string `json:"tags"`
}

func (v apiVolume) isCSI() bool { return v.Description == "Created by DigitalOcean CSI driver" }

// marks says whether it has the tag for this cluster's volumes, and for another's.
// The driver tags whatever it attaches, so a volume can have both.
func (v apiVolume) marks(cluster abi.Cluster) (ours, anothers bool) {
	return slices.Contains(v.Tags, volumeTag(cluster)), slices.ContainsFunc(v.Tags, func(name string) bool {
		return name != volumeTag(cluster) && (strings.HasPrefix(name, tagMark) || strings.HasPrefix(name, "k8s:"))
	})
}

func inRegion(cluster abi.Cluster) url.Values {
	return url.Values{"region": {configOf(cluster).Region}}
}

var volume = sdk.Kind[nothing, outputs]{Name: volumes.word, Sweep: true, Observe: observeVolumes, Delete: deleteVolume}

func observeVolumes(cluster abi.Cluster, cursor string) (page sweptPage, err error) {
	all, next, err := volumes.page(inRegion(cluster), cursor)
	if page.Next = next; len(all) == 0 {
		return page, err
	}
	own, _, err := allOwnDroplets(cluster)
	for _, v := range all {
		ours, anothers := v.marks(cluster)
		loose := len(v.Droplets) == 0
		attached := !loose && own[v.Droplets[0]].ID != ""
		if ours || attached || loose && v.isCSI() && !anothers && len(own) > 0 {
			page.Items = append(page.Items, swept(cluster, v.head, abi.ClassVolume, v.isCSI() && !anothers && (attached || ours && loose)))
		}
	}
	return page, err
}

func deleteVolume(w sdk.Write[nothing, outputs]) (string, error) {
	v, err := volumes.find(id(w.Actual.ID))
	if v == nil {
		return "", err
	} else if len(v.Droplets) == 0 {
		return "", volumes.remove(w.Actual.ID)
	}
	d, err := droplets.find(v.Droplets[0])
	if d != nil {
		return "", sdk.BlockedBy([]string{d.named("droplet")})
	}
	return "", cmp.Or(err, sdk.Retry("it is still attached to a droplet that has been deleted"))
}

// markVolumes tags the CSI driver's volumes on a droplet that is about to be
// deleted, after which nothing else would say that they were the cluster's.
func markVolumes(cluster abi.Cluster, machine outputs) error {
	for _, i := range machine.Volumes {
		v, err := volumes.find(i)
		// Since the droplet was listed, the volume may have moved to another.
		if v != nil && v.isCSI() && (len(v.Droplets) == 0 || v.Droplets[0] == id(machine.ID)) {
			if ours, anothers := v.marks(cluster); !ours && !anothers {
				err = addTag(volumeTag(cluster), volumes.word, i)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// idleVolumeTag is the volumes' tag once nothing bears it, not even a snapshot.
var idleVolumeTag = sdk.Kind[nothing, outputs]{
	Name:  "volume_tag",
	Sweep: true,
	Uses:  []string{droplet.Name},
	Observe: func(cluster abi.Cluster, _ string) (page sweptPage, err error) {
		t, err := tags.find(id(volumeTag(cluster)))
		if t == nil || t.Resources.Count > 0 {
			return page, err
		}
		// The count may lag.
		all, err := volumes.all(inRegion(cluster))
		if !slices.ContainsFunc(all, func(v apiVolume) bool { return slices.Contains(v.Tags, t.Name) }) {
			page.Items = append(page.Items, swept(cluster, head{id(t.Name), t.Name}, abi.ClassLeftover, true))
		}
		return page, err
	},
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) {
		// While the plan waited for its answer, the driver may have made a volume.
		if t, err := tags.find(id(w.Actual.ID)); t == nil || t.Resources.Count > 0 {
			return "", err
		}
		return "", tags.remove(w.Actual.ID)
	},
}
