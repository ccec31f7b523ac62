package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const internalSuffix = apiSuffix + "-internal"

// builder gathers a model.
type builder struct {
	catalog
	abi.ModelResponse
	common common
	// inGroup and inSubnet are what a resource must wait for to be there.
	inGroup, inSubnet []abi.Ref
	balancers         []link
	identity          link
}

// model lists the resource group, the network, the API's load balancers, the control plane's identity and what each pool needs.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, pins := req.Cluster, sdk.PinsOf(req.Cluster)
	b := &builder{catalog: catalog{site: siteOf(cluster), pins: pins}, ModelResponse: abi.ModelResponse{Pins: pins.New}, common: common{cluster.Tags, true}}
	for _, add := range []func() error{b.addGroup, b.addNetwork, b.addBalancers, b.addIdentity} {
		if err := add(); err != nil {
			return abi.ModelResponse{}, err
		}
	}
	hasBastion := sdk.HasBastion(req.Pools)
	guard := func(role abi.Role, name string) link {
		return b.add(securityGroup.Task(name, securitySpec{b.common, rulesFor(cluster, role, hasBastion)}), b.inGroup...)
	}
	nodes, bastion := guard(abi.RoleWorker, cluster.Name), link{}
	if hasBastion {
		bastion = guard(abi.RoleBastion, cluster.Name+"-bastion")
	}
	for i, pool := range req.Pools {
		security := nodes
		if pool.Role == abi.RoleBastion {
			security = bastion
		}
		if err := b.addPool(i, pool, security); err != nil {
			return abi.ModelResponse{}, fmt.Errorf("[%s]: %w", pool.Table(), err)
		}
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, pins)
	}
	return b.ModelResponse, nil
}

// add returns the ID of the task's resource.
func (b *builder) add(task abi.Task, first ...abi.Ref) link {
	b.Tasks = append(b.Tasks, after(task, first))
	return idOf(abi.Ref{Kind: task.Kind, Name: task.Name})
}

func after(task abi.Task, first []abi.Ref) abi.Task {
	task.After = first
	return task
}

func idOf(task abi.Ref) link { return sdk.Output[string](task, "id") }

// addGroup only checks the user's, which is no task and so is never changed.
func (b *builder) addGroup() error {
	if b.ResourceGroup == "" {
		b.add(resourceGroup.Task(b.Name, b.common))
		b.inGroup = []abi.Ref{resourceGroup.Ref(b.Name)}
	} else if found, err := fetch[head](resourceGroups.url(b.group())); found == nil {
		return cmp.Or(err, sdk.Fatal("make it, or remove cloud.resource_group", "the subscription has no resource group %s", b.ResourceGroup))
	}
	return nil
}

func (b *builder) addNetwork() error {
	if b.inSubnet = b.inGroup; b.Subnet != "" {
		return b.checkSubnet()
	}
	spec := networkSpec{common: b.common, Range: b.Network.Nodes[0]}
	if b.Network.Private {
		address := b.add(natIP.Task(b.Name+natSuffix, addressSpec{common: b.common}), b.inGroup...)
		spec.NATGateway = b.add(natGateway.Task(b.Name, gatewaySpec{b.common, address}))
	}
	b.add(network.Task(b.Name, spec), b.inGroup...)
	b.inSubnet = []abi.Ref{network.Ref(b.Name)}
	return nil
}

func (b *builder) checkSubnet() error {
	found, err := fetch[resource[networkProperties]](virtualNetworks.url(path.Dir(path.Dir(b.Subnet))))
	if found == nil {
		return cmp.Or(err, sdk.Fatal("check cloud.subnet", "the virtual network of %s does not exist", b.Subnet))
	}
	subnet := named(found.Properties.Subnets, path.Base(b.Subnet))
	switch ranges := append(subnet.Prefixes, subnet.Prefix); {
	case ranges[0] == "":
		return sdk.Fatal("check cloud.subnet", "the virtual network %s has no subnet %s", found.Name, path.Base(b.Subnet))
	case !strings.EqualFold(found.Location, b.Location):
		return sdk.Fatal(fmt.Sprintf("set cloud.location = %q", found.Location), "the virtual network %s is not in %s", found.Name, b.Location)
	case !slices.Contains(ranges, b.Network.Nodes[0]):
		return sdk.Fatal(fmt.Sprintf("set network.nodes = %q", ranges[0]), "the subnet %s does not have the range %s", path.Base(b.Subnet), b.Network.Nodes[0])
	case b.Network.Private && subnet.NATGateway.ID == "" && subnet.RouteTable.ID == "":
		sdk.Logf(abi.LogWarn, "the subnet %s has neither a NAT gateway nor a route table, so private nodes need a proxy or another way out of yours", path.Base(b.Subnet))
	}
	return nil
}

// addBalancers adds an internal one also beside a public one, so that api.from need not admit the nodes.
func (b *builder) addBalancers() error {
	zones, err := b.zones()
	if err != nil || b.API.LoadBalancer == abi.LoadBalancerNone {
		return err
	}
	inner := balancerSpec{common: b.common, Subnet: b.subnetID(), Zones: zones, Probe: apiProbe, Rule: apiRule}
	if b.Subnet == "" {
		inner.IP = lastAddress(b.Network.Nodes[0])
	}
	b.balancers = []link{b.add(loadBalancer.Task(b.Name+internalSuffix, inner), b.inSubnet...)}
	if b.API.LoadBalancer != abi.LoadBalancerInternal {
		address := b.add(apiIP.Task(b.Name+apiSuffix, addressSpec{b.common, zones}), b.inGroup...)
		outer := balancerSpec{common: b.common, PublicIP: address, Probe: apiProbe, Rule: apiRule}
		b.balancers = append(b.balancers, b.add(loadBalancer.Task(b.Name+apiSuffix, outer)))
	}
	return nil
}

// lastAddress is the last that Azure would hand out, so it is free again if the load balancer must be made anew.
func lastAddress(cidr string) string {
	prefix := netip.MustParsePrefix(cidr) // validate has seen it
	address := prefix.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])|(1<<(32-prefix.Bits())-2))
	return netip.AddrFrom4(address).String()
}

// addIdentity grants what the CCM and the storage driver need, if they run on the control plane.
func (b *builder) addIdentity() error {
	if b.Identity != "" {
		b.identity = sdk.Known(b.Identity)
		found, err := fetch[head](identities.url(b.Identity))
		if found == nil {
			return cmp.Or(err, sdk.Fatal("check cloud.identity", "there is no identity %s", b.Identity))
		}
		return nil
	}
	b.identity = b.add(identity.Task(b.Name, b.common), b.inGroup...)
	grant := func(name, scope, role string) {
		b.add(roleAssignment.Task(b.Name+"-"+name, assignmentSpec{scope, role, sdk.Output[string](identity.Ref(b.Name), "principal")}))
	}
	if b.CCM == abi.PlacementCluster {
		grant("reader", b.group(), reader)
		grant("network", b.group(), networkContributor)
		if b.Subnet != "" {
			grant("subnet", b.Subnet, networkContributor)
		}
	}
	if b.CSI {
		grant("disks", b.group(), contributor)
	}
	return nil
}

func (b *builder) addPool(index int, pool abi.Pool, security link) error {
	chosen, err := b.choose(pool)
	if err != nil {
		return err
	}
	s := chosen.settings
	nic := interfaceSpec{common: b.common, Subnet: b.subnetID(), Accelerated: chosen.size.Accelerated, SecurityGroup: security}
	machine := machineSpec{
		common: b.common, Type: s.Type, Running: true,
		Image: s.Image, Plan: chosen.plan, DiskGB: s.DiskGB, DiskType: chosen.diskType, Interface: idOf(networkInterface.Own(nicSuffix)),
	}
	if pool.Role == abi.RoleControlPlane {
		nic.Balancers, machine.Identity = b.balancers, b.identity
	}
	for _, machine.Zone = range chosen.size.Zones {
		var tasks []abi.Task
		// An address of its own is also a machine's way out.
		if sdk.IsPublic(b.Cluster, pool.Role) {
			tasks = append(tasks, after(machineIP.Task(ipSuffix, addressSpec{b.common, strings.Fields(machine.Zone)}), b.inGroup))
			nic.PublicIP = idOf(machineIP.Own(ipSuffix))
		}
		tasks = append(tasks, after(networkInterface.Task(nicSuffix, nic), b.inSubnet), virtualMachine.Task("", machine))
		b.Templates = append(b.Templates, abi.Template{Pool: index, Zone: machine.Zone, Settings: s, Tasks: tasks})
	}
	return nil
}
