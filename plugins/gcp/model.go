package main

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

// builder gathers a model.
type builder struct {
	catalog
	abi.ModelResponse
	network, subnetwork link
	// first are the tasks that an instance needs, although it takes no output of theirs.
	first []abi.Ref
}

// model lists the network, its firewall rules, the API's load balancers and what each pool needs.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, pins := req.Cluster, sdk.PinsOf(req.Cluster)
	b := &builder{catalog: catalog{cluster, configOf(cluster), pins}, ModelResponse: abi.ModelResponse{Pins: pins.New}}
	zones, err := b.zones()
	if err == nil {
		err = b.addNetwork()
	}
	if err != nil {
		return abi.ModelResponse{}, err
	}
	for _, rule := range firewallTasks(cluster, b.network, sdk.HasBastion(req.Pools)) {
		b.addFirst(rule)
	}
	balanced := slices.Clone(zones)
	for i, pool := range req.Pools {
		if err := b.addPool(i, pool, zones); err != nil {
			return abi.ModelResponse{}, fmt.Errorf("[%s]: %w", pool.Table(), err)
		}
		if pool.Role == abi.RoleControlPlane {
			balanced = append(balanced, pool.Zones...)
		}
	}
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		b.addBalancers(slices.Compact(slices.Sorted(slices.Values(balanced))))
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, pins)
	}
	if cluster.CSI {
		csiImage.Pin(cluster, pins)
		csi.Pin(cluster, pins)
	}
	return b.ModelResponse, nil
}

// add adds a task unless another pool already has, and returns its resource's link.
func (b *builder) add(task abi.Task) link {
	if !slices.ContainsFunc(b.Tasks, func(t abi.Task) bool { return t.Kind == task.Kind && t.Name == task.Name }) {
		b.Tasks = append(b.Tasks, task)
	}
	return sdk.Output[string](abi.Ref{Kind: task.Kind, Name: task.Name}, "link")
}

func (b *builder) addFirst(task abi.Task) {
	b.add(task)
	b.first = append(b.first, abi.Ref{Kind: task.Kind, Name: task.Name})
}

func (b *builder) addNetwork() error {
	if b.cloud.Subnetwork != "" {
		return b.useSubnetwork()
	}
	name := b.cluster.Name
	b.network = b.add(network.Task(name, networkSpec{}))
	b.subnetwork = b.add(subnetwork.Task(name, subnetworkSpec{b.network, b.cluster.Network.Nodes[0], true}))
	if b.cluster.Network.Private {
		way := router.Task(name, routerSpec{b.network, []nat{egress}})
		way.After = []abi.Ref{subnetwork.Ref(name)}
		b.addFirst(way)
	}
	return nil
}

// useSubnetwork checks the user's, which is no task and so is never changed.
func (b *builder) useSubnetwork() error {
	name, nodes := b.cloud.Subnetwork, b.cluster.Network.Nodes[0]
	found, err := find[resource[subnetworkSpec]](compute, subnetworks.in(b.cloud, "")+"/"+name)
	if found == nil {
		return cmp.Or(err, sdk.Fatal("check cloud.subnetwork", "the project has no subnetwork %s in %s", name, b.cloud.Region))
	}
	// A subnetwork can be widened, and network.nodes cannot change.
	if b.pin(pinNetwork) == "" && found.Spec.Range != nodes {
		return sdk.Fatal(fmt.Sprintf("set network.nodes = %q", found.Spec.Range), "the subnetwork %s does not have the range %s", name, nodes)
	}
	b.network, b.subnetwork = found.Spec.Network, sdk.Known(found.Link)
	b.pins.Keep(pinNetwork, path.Base(b.network.Get()))
	if !b.cluster.Network.Private {
		return nil
	}
	gateways, err := all[routerSpec](b.cluster, routers, "")
	if err == nil && !slices.ContainsFunc(gateways, func(r routerSpec) bool { return r.Network == b.network && len(r.NATs) > 0 }) {
		sdk.Logf(abi.LogWarn, "the network %s has no Cloud NAT in %s, so private nodes need a proxy or another way out of yours", b.pin(pinNetwork), b.cloud.Region)
	}
	return err
}

// addAccount adds the control plane's service account. It is there also while it needs no
// role, since an instance must be stopped to be given one.
func (b *builder) addAccount() abi.Ref {
	cluster := b.cluster
	var spec accountSpec
	var after []abi.Ref
	if cluster.CCM == abi.PlacementCluster {
		spec.Roles = ccmRoles
	}
	if cluster.CSI {
		b.add(customRole.Task(cluster.Name, attachDisks))
		spec.Roles, spec.OwnRoles, after = slices.Concat(spec.Roles, csiRoles(cluster)), actAs, []abi.Ref{customRole.Ref(cluster.Name)}
	}
	task := serviceAccount.Task(cluster.Name, spec)
	task.After = after
	b.add(task)
	return serviceAccount.Ref(cluster.Name)
}

func (b *builder) addPool(index int, pool abi.Pool, everyZone []string) error {
	cluster, own, first := b.cluster, poolConfigOf(pool), slices.Clone(b.first)
	settings, zones, err := b.settings(pool, everyZone)
	if err != nil {
		return err
	}
	spec := instanceSpec{
		labelled: labelled{cluster.Tags}, Type: settings.Type, Tags: []string{tagOf(cluster, pool.Role)}, Running: true,
		Image: settings.Image, DiskGB: settings.DiskGB, DiskType: cmp.Or(own.DiskType, defaultDiskType(settings.Type)),
		Subnetwork: b.subnetwork, Public: sdk.IsPublic(cluster, pool.Role), Account: own.ServiceAccount,
	}
	if pool.Role != abi.RoleBastion {
		spec.Tags = append(spec.Tags, tagOf(cluster, anyNode))
	}
	if pool.Role == abi.RoleControlPlane && spec.Account == "" {
		spec.Account, first = accountEmail(cluster), append(first, b.addAccount())
	}
	for _, spec.Zone = range zones {
		var more []abi.Task
		switch {
		case pool.Role != abi.RoleControlPlane:
		case cluster.API.LoadBalancer != abi.LoadBalancerNone:
			more = append(more, target.Task(targetSuffix, targetSpec{b.addGroup(spec.Zone), sdk.Output[string](instance.Own(""), "link")}))
		case spec.Public:
			more = append(more, instanceAddress.Task(addressSuffix, addressSpec{labelled: spec.labelled, Type: external}))
			spec.NatIP = sdk.Output[string](instanceAddress.Own(addressSuffix), "ip")
		}
		machine := instance.Task("", spec)
		machine.After = first
		b.Templates = append(b.Templates, abi.Template{Pool: index, Zone: spec.Zone, Settings: settings, Tasks: append(more, machine)})
	}
	return nil
}
