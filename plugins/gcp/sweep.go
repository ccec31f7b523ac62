package main

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The CCM labels nothing. It names the parts of a Service's load balancer after the
// Service's UID, and those that Services share after the ID in a ConfigMap, which
// Slipway sets to the cluster's. Its firewall rules are for the cluster's network tag,
// and so say which UIDs are this cluster's.

const (
	serviceRules     = "service_forwarding_rule"
	diskKind         = "disk"
	regionalDiskKind = "regional_disk"

	// ccmNames matches every name that the CCM gives, in any cluster.
	ccmNames = "k8s-.*|a[0-9a-f]{31}.*"
	// balancerNameLength is that of "a" and the start of a UID.
	balancerNameLength = 32
)

type (
	nothing   = struct{}
	sweptPage = sdk.Page[nothing, outputs]
)

// swept is what tells whose a leftover or a disk is.
type swept struct {
	head
	TargetTags   []string `json:"targetTags"`
	HealthChecks []string `json:"healthChecks"`
	Backend      string   `json:"backendService"`
	Groups       []string `json:"groups" select:"backends/group"`
	Users        []string `json:"users"`
}

// item has the cluster's ID only if it is surely the cluster's.
func (s swept) item(class abi.Class, clusterID string) sdk.Item[nothing, outputs] {
	return sdk.Item[nothing, outputs]{Owner: sdk.Owner{Name: s.Name, Class: class, ClusterID: clusterID}, ID: s.ID, Outputs: outputs{Link: s.Link}}
}

// sweptKinds has each kind of leftover deleted before the next, so that a destroy which
// is cut short keeps the evidence for what is left.
func sweptKinds() (kinds []sdk.AnyKind) {
	add := func(name string, from collection, observe func(abi.Cluster, collection, string) (sweptPage, error), uses ...string) {
		kinds = append(kinds, sdk.Kind[nothing, outputs]{
			Name: name, Sweep: true, Uses: uses, Delete: remove[nothing], Poll: poll,
			Observe: func(cluster abi.Cluster, cursor string) (sweptPage, error) { return observe(cluster, from, cursor) },
		})
	}
	after := subnetwork.Name
	for _, leftover := range slices.Backward([]struct {
		name string
		from collection
	}{
		{serviceRules, forwardingRules}, {"service_address", addresses}, {"service_target_pool", targetPools},
		{"service_backend_service", backendServices}, {"service_instance_group", instanceGroups},
		{"service_health_check", globalHealthChecks}, {"service_http_health_check", httpHealthChecks}, {"service_firewall", firewalls},
	}) {
		add(leftover.name, leftover.from, observeLeftovers, after)
		after = leftover.name
	}
	add(diskKind, disks, observeDisks)
	add(regionalDiskKind, regionalDisks, observeDisks)
	return kinds
}

// balancerOf gives the load balancer that the CCM has named something after, if any.
func balancerOf(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "k8s-fw-"), "k8s-")
	if len(name) < balancerNameLength || name[0] != 'a' || strings.Trim(name[:balancerNameLength], "0123456789abcdef") != "" ||
		!slices.Contains([]string{"", "-deny", "-hc", "-http-hc"}, name[balancerNameLength:]) {
		return ""
	}
	return name[:balancerNameLength]
}

// speaksFor reports whether a resource of the CCM's says by itself that it is the cluster's.
func (s swept) speaksFor(cluster abi.Cluster) bool {
	shared := func(link string) bool {
		name := path.Base(link)
		return name == "k8s-"+cluster.ID+"-node" || name == "k8s-ig--"+cluster.ID ||
			strings.HasPrefix(name, "k8s-"+cluster.ID+"-internal-") && strings.Contains(name, "-nmv1-")
	}
	forNodes := slices.Equal(s.TargetTags, []string{tagOf(cluster, anyNode)})
	if balancerOf(s.Name) != "" {
		return forNodes || slices.ContainsFunc(slices.Concat(s.HealthChecks, s.Groups, []string{s.Backend}), shared)
	}
	return shared(s.Name) || forNodes && (strings.HasSuffix(s.Name, "-node-hc") || strings.HasSuffix(s.Name, "-node-http-hc"))
}

func observeLeftovers(cluster abi.Cluster, from collection, cursor string) (p sweptPage, err error) {
	var found []swept
	if found, p.Next, err = page[swept](cluster, from, ccmNames, cursor); len(found) == 0 {
		return p, err
	}
	balancers := map[string]bool{}
	for _, witnesses := range []collection{firewalls, targetPools, backendServices} {
		evidence, err := all[swept](cluster, witnesses, ccmNames)
		if err != nil {
			return p, err
		}
		for _, s := range evidence {
			if name := balancerOf(s.Name); name != "" && s.speaksFor(cluster) {
				balancers[name] = true
			}
		}
	}
	for _, s := range found {
		if balancers[balancerOf(s.Name)] || s.speaksFor(cluster) {
			p.Items = append(p.Items, s.item(abi.ClassLeftover, cluster.ID))
		}
	}
	return p, nil
}

// observeDisks finds those with the cluster's labels, and any other on one of its instances.
// One that another's instance uses has been taken over, whatever its labels say.
func observeDisks(cluster abi.Cluster, from collection, cursor string) (p sweptPage, err error) {
	var found []swept
	if found, p.Next, err = page[swept](cluster, from, "", cursor); len(found) == 0 {
		return p, err
	}
	machines, err := all[head](cluster, instances, namedLike(cluster))
	own := map[string]bool{}
	for _, m := range machines {
		own[m.Link] = instances.owns(cluster, m)
	}
	for _, disk := range found {
		ours := slices.DeleteFunc(slices.Clone(disk.Users), func(link string) bool { return !own[link] })
		owner, _ := sdk.Classify(cluster, disk.Labels)
		switch marked := owner.Class == abi.ClassManaged && (owner.Name == "" || owner.Name == disk.Name); {
		case len(ours) > 0 && path.Base(ours[0]) == disk.Name: // a boot disk goes with its instance
		case marked && len(ours) == len(disk.Users):
			p.Items = append(p.Items, disk.item(abi.ClassVolume, cluster.ID))
		case marked, len(ours) > 0:
			p.Items = append(p.Items, disk.item(abi.ClassVolume, ""))
		}
	}
	return p, err
}
