package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The CCM and the CSI driver are told the cluster's [fullName], and write it on what
// they make. Their words are those of cloud-provider-openstack.

// claim says how much a resource has to do with the cluster.
type claim int

const (
	unrelated claim = iota
	// doubtful is listed, and never deleted.
	doubtful
	certain
)

func claimIf(related, sure bool) claim {
	switch {
	case !related:
		return unrelated
	case sure:
		return certain
	}
	return doubtful
}

// sweeping returns the Observe of a kind that is only swept.
func sweeping[T resource](c collection[T], class abi.Class, judge func(abi.Cluster, T) (claim, error)) func(abi.Cluster, string) (plainPage, error) {
	return func(cluster abi.Cluster, cursor string) (page plainPage, err error) {
		all, next, err := c.inProject(cluster, cursor)
		for _, found := range all {
			h := found.header()
			item := plainItem{Owner: sdk.Owner{Name: cmp.Or(h.Name, h.ID), Class: class}, ID: h.ID}
			switch verdict, err := judge(cluster, found); {
			case err != nil:
				return page, err
			case verdict == certain:
				item.ClusterID = cluster.ID
				fallthrough
			case verdict == doubtful:
				page.Items = append(page.Items, item)
			}
		}
		page.Next = next
		return page, err
	}
}

const servicePrefix = "kube_service_"

// serviceClaim goes by the name, which the Service that made a load balancer gave it,
// and by the tags, of which each Service that shares it adds one.
func serviceClaim(cluster abi.Cluster, b apiBalancer) claim {
	ours := func(name string) bool { return strings.HasPrefix(name, servicePrefix+fullName(cluster)+"_") }
	theirs := func(tag string) bool { return strings.HasPrefix(tag, servicePrefix) && !ours(tag) }
	related := ours(b.Name) || slices.ContainsFunc(b.Tags, ours) && !b.belongsTo(cluster)
	return claimIf(related, ours(b.Name) && !slices.ContainsFunc(b.Tags, theirs))
}

var serviceBalancer = sdk.Kind[nothing, outputs]{
	Name: "service_load_balancer", Sweep: true, Uses: []string{router.Name},
	Observe: sweeping(balancers, abi.ClassLeftover, func(cluster abi.Cluster, b apiBalancer) (claim, error) { return serviceClaim(cluster, b), nil }),
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) {
		return deletionToken + w.Actual.ID, balancers.remove(w.Actual.ID)
	},
	Poll: pollBalancers,
}

// serviceAddress goes before its load balancer, which is the evidence that it is still
// the cluster's. One that is loose was kept on purpose, and may serve another by now.
var serviceAddress = sdk.Kind[nothing, outputs]{
	Name: "service_floating_ip", Sweep: true, Uses: []string{serviceBalancer.Name},
	Observe: sweeping(floatingIPs, abi.ClassLeftover, func(cluster abi.Cluster, f apiFloatingIP) (claim, error) {
		if !strings.HasPrefix(f.Description, "Floating IP for Kubernetes external service ") || !strings.HasSuffix(f.Description, " from cluster "+fullName(cluster)) {
			return unrelated, nil
		}
		serving, err := balancers.picked(cluster, func(b apiBalancer) bool { return b.Port == f.Port && serviceClaim(cluster, b) == certain })
		return claimIf(true, f.Port != "" && len(serving) > 0), err
	}),
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) { return "", floatingIPs.remove(w.Actual.ID) },
}

var serviceGroup = sdk.Kind[nothing, outputs]{
	Name: "service_security_group", Sweep: true,
	Observe: sweeping(securityGroups, abi.ClassLeftover, func(cluster abi.Cluster, g apiGroup) (claim, error) {
		return claimIf(strings.HasPrefix(g.Name, "lb-sg-") && strings.HasSuffix(g.Description, " Service LoadBalancer in cluster "+fullName(cluster)), true), nil
	}),
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) {
		if err := groupUnused(w.Cluster, w.Actual.ID); err != nil {
			return "", err
		}
		return "", securityGroups.remove(w.Actual.ID)
	},
}

var volumes = collection[apiVolume]{api: cinder, path: "/volumes", one: "volume", detail: "/detail"}

const volumeMark = "cinder.csi.openstack.org/cluster"

type apiVolume struct {
	head
	Status      string            `json:"status"`
	Metadata    map[string]string `json:"metadata"`
	Attachments []struct {
		Server string `json:"server_id"`
	} `json:"attachments"`
}

var volume = sdk.Kind[nothing, outputs]{
	Name: "volume", Sweep: true,
	Observe: sweeping(volumes, abi.ClassVolume, volumeClaim),
	Delete:  deleteVolume,
	Poll: volumes.pollEach(func(_ string, _ bool, v *apiVolume) progress {
		if v == nil {
			return progress{State: abi.PollDone}
		} else if v.Status != "deleting" {
			return progress{Err: sdk.Fatal("ask the cloud's operator", "Cinder could not delete it, and its status is %s", v.Status)}
		}
		return progress{}
	}),
}

// volumeClaim is certain of a volume that has the cluster's mark, unless another's
// server has it now. One that another driver has put on the cluster's servers is listed.
func volumeClaim(cluster abi.Cluster, v apiVolume) (claim, error) {
	marked := v.Metadata[volumeMark] == fullName(cluster)
	if v.Metadata[volumeMark] == "" || len(v.Attachments) == 0 {
		return claimIf(marked, true), nil
	}
	own, err := servers.ours(cluster)
	onOurs, onTheirs := false, false
	for _, a := range v.Attachments {
		if _, ours := own[a.Server]; ours {
			onOurs = true
		} else if marked && err == nil {
			// Cinder still names a server for a moment after it has been deleted.
			var other *apiServer
			other, err = servers.find(cmp.Or(a.Server, "none"))
			onTheirs = onTheirs || a.Server == "" || other != nil && !other.belongsTo(cluster)
		}
	}
	return claimIf(marked || onOurs, marked && !onTheirs), err
}

func deleteVolume(w sdk.Write[nothing, outputs]) (pending string, err error) {
	v, err := volumes.find(w.Actual.ID)
	switch {
	case v == nil:
		return "", err
	case len(v.Attachments) > 0 || v.Status == "detaching":
		return "", sdk.Retry("it is still attached to a server")
	case v.Status != "deleting":
		err = volumes.remove(v.ID)
	}
	if sdk.Status(err) == statusBadRequest {
		err = sdk.Fatal("delete its snapshots if it has any, and run the command again", "%v", err)
	}
	return deletionToken + v.ID, err
}
