package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// swept is the spec of what the cluster's controllers made, which is never compared.
type swept struct{}

var (
	serviceBalancer = sdk.Kind[swept, outputs]{
		Name:    "service_load_balancer",
		Sweep:   true,
		Uses:    []string{subnet.Name, group.Name, serviceTargetGroup.Name},
		Observe: sweeper(elb, balancers.action, balancers.path),
		Delete:  deleter[swept](elb, "DeleteLoadBalancer", "LoadBalancerArn"),
	}
	serviceClassic = sdk.Kind[swept, outputs]{
		Name:    "service_classic_load_balancer",
		Sweep:   true,
		Uses:    []string{subnet.Name, group.Name},
		Observe: sweeper(classic, balancers.action, "LoadBalancerDescriptions/member"),
		Delete:  deleter[swept](classic, "DeleteLoadBalancer", "LoadBalancerName"),
	}
	serviceTargetGroup = sdk.Kind[swept, outputs]{
		Name:    "service_target_group",
		Sweep:   true,
		Uses:    []string{vpc.Name},
		Observe: sweeper(elb, targetGroups.action, targetGroups.path),
		Delete:  deleter[swept](elb, "DeleteTargetGroup", "TargetGroupArn"),
	}
	serviceGroup = sdk.Kind[swept, outputs]{
		Name:    "service_security_group",
		Sweep:   true,
		Uses:    []string{vpc.Name},
		Observe: sweepGroups,
		Delete:  func(w write[swept]) (string, error) { return "", deleteGroup(w.Cluster, w.Actual.ID) },
	}
	volume = sdk.Kind[swept, outputs]{Name: "volume", Sweep: true, Observe: sweepVolumes, Delete: deleteVolume}
)

// leftover is surely the cluster's if the CCM's tag, which holds the cluster's
// ID, says "owned". With "shared" it is only lent.
func leftover(p *page[swept], cluster abi.Cluster, class abi.Class, name, id string, tags map[string]string) {
	if tags[ccmTag(cluster)] == "owned" {
		p.Items = append(p.Items, item[swept]{Owner: sdk.Owner{Name: name, Class: class, ClusterID: cluster.ID}, ID: id})
	}
}

// sweeper reads the tags of all of a kind in the region: these APIs have no filters.
func sweeper(s service, action, path string) func(abi.Cluster, string) (page[swept], error) {
	type entry struct{ LoadBalancerArn, LoadBalancerName, TargetGroupArn, TargetGroupName string }
	return func(cluster abi.Cluster, cursor string) (p page[swept], _ error) {
		all, next, err := listing[entry]{s, action, path, 400}.page(nil, cursor)
		if err != nil {
			return p, err
		}
		ids := make([]string, len(all))
		for i, e := range all {
			ids[i] = cmp.Or(e.TargetGroupArn, e.LoadBalancerArn, e.LoadBalancerName)
		}
		tags, err := balancerTags(s, ids...)
		for i, e := range all {
			leftover(&p, cluster, abi.ClassLeftover, cmp.Or(e.TargetGroupName, e.LoadBalancerName), ids[i], tags[ids[i]])
		}
		p.Next = next
		return p, err
	}
}

func sweepGroups(cluster abi.Cluster, cursor string) (p page[swept], _ error) {
	all, next, err := groups.page(where("tag-key", ccmTag(cluster)), cursor)
	for _, g := range all {
		if _, managed := sdk.Classify(cluster, g.Tags); !managed {
			leftover(&p, cluster, abi.ClassLeftover, g.Name, g.ID, g.Tags)
		}
	}
	p.Next = next
	return p, err
}

type volumeFound struct {
	ec2Tags
	ID        string   `select:"volumeId"`
	Status    string   `select:"status"`
	Instances []string `select:"attachmentSet/item/instanceId"`
}

var volumes = listing[volumeFound]{ec2, "DescribeVolumes", "volumeSet/item", 500}

func sweepVolumes(cluster abi.Cluster, cursor string) (p page[swept], _ error) {
	all, next, err := volumes.page(where("tag-key", ccmTag(cluster)), cursor)
	for _, v := range all {
		// A machine's own disk goes with it, unless someone has arranged otherwise.
		_, isRoot := sdk.Classify(cluster, v.Tags)
		if v.Status != "deleting" && v.Status != "deleted" && (!isRoot || v.Status == "available") {
			leftover(&p, cluster, abi.ClassVolume, cmp.Or(v.Tags["CSIVolumeName"], v.ID), v.ID, v.Tags)
		}
	}
	p.Next = next
	return p, err
}

func deleteVolume(w write[swept]) (string, error) {
	refused := unlessGone(ec2.do("DeleteVolume", form{"VolumeId": w.Actual.ID}))
	if codeOf(refused) != "VolumeInUse" {
		return "", refused
	}
	current, err := volumes.all(where("volume-id", w.Actual.ID))
	if len(current) == 0 {
		return "", cmp.Or(err, refused)
	}
	users, err := lastingInstances(current[0].Instances)
	if len(users) == 0 {
		return "", cmp.Or(err, refused)
	}
	return "", sdk.Fatal("detach it, and run the command again", "the volume %s is attached to %s", w.Actual.ID, users[0])
}
