package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// pinNetwork holds the ID of the user's network, which may be renamed.
const pinNetwork = "network"

// builder gathers a model.
type builder struct {
	catalog
	abi.ModelResponse
	zone string
	tags tagged
	// place stands for the network, once that has its subnet.
	place attached
}

// model lists the network, the API servers' load balancer and what each pool needs.
func model(req abi.ModelRequest) (_ abi.ModelResponse, err error) {
	cluster, cloud, pins := req.Cluster, configOf(req.Cluster), sdk.PinsOf(req.Cluster)
	b := &builder{
		catalog: catalog{cluster, pins}, ModelResponse: abi.ModelResponse{Pins: pins.New},
		tags: tagged{cluster.Tags}, place: attached{[]reference{idOf(subnet.Ref(cluster.Name))}},
	}
	if b.zone, err = b.networkZone("cloud.location", cloud.Location); err != nil {
		return abi.ModelResponse{}, err
	}
	if err := b.addNetwork(); err != nil {
		return abi.ModelResponse{}, err
	}
	b.add(sshKey.Task(cluster.Name, b.tags))
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		if err := b.checkBalancerType(cloud.BalancerType); err != nil {
			return abi.ModelResponse{}, err
		}
		b.add(loadBalancer.Task(balancerName(cluster), balancerSpec{
			tagged: b.tags, attached: b.place, Type: cloud.BalancerType, Location: cloud.Location,
			Public: cluster.API.LoadBalancer != abi.LoadBalancerInternal, Service: apiService, Targets: []target{controlPlanesOf(cluster)},
		}))
	}
	for i, pool := range req.Pools {
		if err := b.addPool(i, pool); err != nil {
			return abi.ModelResponse{}, err
		}
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, pins)
	}
	return b.ModelResponse, nil
}

func balancerName(cluster abi.Cluster) string { return cluster.Name + "-api" }

// add adds a task unless another pool already has, and returns its resource's ID.
func (b *builder) add(task abi.Task) reference {
	if !slices.ContainsFunc(b.Tasks, func(t abi.Task) bool { return t.Kind == task.Kind && t.Name == task.Name }) {
		b.Tasks = append(b.Tasks, task)
	}
	return idOf(abi.Ref{Kind: task.Kind, Name: task.Name})
}

func (b *builder) addNetwork() error {
	cluster, nodes := b.cluster, sdk.NodeRange(b.cluster)
	own := network.Task(cluster.Name, networkSpec{tagged: b.tags, Range: nodes})
	part := subnet.Task(cluster.Name, subnetSpec{Network: idOf(network.Ref(cluster.Name)), Range: nodes, Zone: b.zone})
	if usesExistingNetwork(cluster) {
		if err := b.checkExistingNetwork(); err != nil {
			return err
		}
		own.Spec, own.Lifecycle, part.Lifecycle = nil, abi.LifecycleValidate, abi.LifecycleValidate
	}
	b.add(own)
	b.add(part)
	return nil
}

// checkExistingNetwork finds what the user's network lacks, since that is never changed.
func (b *builder) checkExistingNetwork() error {
	name, nodes := configOf(b.cluster).Network, sdk.NodeRange(b.cluster)
	n, _, err := networkOf(b.cluster)
	if n == nil {
		return cmp.Or(err, sdk.Fatal("check cloud.network and the token's project", "the project has no network %q", name))
	}
	b.pins.New[pinNetwork] = idText(n.ID)
	var usable []string
	for _, s := range n.Subnets {
		if s.Zone == b.zone && s.Type != "vswitch" {
			usable = append(usable, s.Range)
		}
	}
	switch slices.Sort(usable); {
	case len(usable) == 0:
		return sdk.Fatal("add one, and set network.nodes to its range", "the network %q has no cloud subnet in the network zone %s", name, b.zone)
	case !slices.Contains(usable, nodes):
		return sdk.Fatal("set network.nodes to one of "+strings.Join(usable, ", "), "the network %q has no cloud subnet %s", name, nodes)
	case b.cluster.Network.Private && n.defaultRoute() == nil:
		return sdk.Fatal("add a route for "+sdk.Everywhere+" to a NAT gateway of your own", "private nodes would have no way out of the network %q, which Slipway does not change", name)
	}
	return nil
}

func (b *builder) addPool(index int, pool abi.Pool) error {
	cluster, where := b.cluster, pool.Zones
	if len(where) == 0 {
		where = []string{configOf(cluster).Location}
	}
	for _, location := range where {
		if zone, err := b.networkZone(pool.Table()+".zones", location); err != nil {
			return err
		} else if zone != b.zone {
			return sdk.Fatal("keep "+pool.Table()+".zones within one network zone", "%s is in the network zone %s, and the cluster is in %s", location, zone, b.zone)
		}
	}
	settings, err := b.settings(pool, where)
	if err != nil {
		return err
	}
	spec := serverSpec{
		tagged: b.tags, attached: b.place, Role: pool.Role, Type: settings.Type, Image: settings.Image, Running: true,
		SSHKey: sdk.Output[string](sshKey.Ref(cluster.Name), "name"),
	}
	if sdk.IsPublic(cluster, pool.Role) {
		spec.Firewalls = []reference{b.add(firewall.Task(cluster.Name+"-"+string(pool.Role), firewallSpec{b.tags, openingsFor(cluster, pool.Role)}))}
	}
	var more []abi.Task
	if pool.Role != abi.RoleBastion {
		spec.Slot = sdk.MachineSlot()
		for group := 0; group*groupSize < pool.Count; group++ {
			spec.Groups = append(spec.Groups, b.add(placementGroup.Task(fmt.Sprintf("%s-%s-%d", cluster.Name, pool.Name, group+1), b.tags)))
		}
	} else if !usesExistingNetwork(cluster) {
		more = append(more, route.Task(routeSuffix, routeSpec{Network: b.place.Networks[0], Gateway: sdk.Output[string](server.Own(""), "private")}))
	}
	for _, spec.Location = range where {
		b.Templates = append(b.Templates, abi.Template{Pool: index, Zone: spec.Location, Settings: settings, Tasks: append([]abi.Task{server.Task("", spec)}, more...)})
	}
	return nil
}
