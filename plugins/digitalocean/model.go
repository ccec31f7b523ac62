package main

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

// builder gathers a model.
type builder struct {
	catalog
	abi.ModelResponse
	hasBastion bool
}

// model lists the VPC, the API servers' load balancer and what each pool needs.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, cloud, pins := req.Cluster, configOf(req.Cluster), sdk.PinsOf(req.Cluster)
	account, err := accounts.send("GET", accounts.path, nil)
	if err != nil {
		return abi.ModelResponse{}, err
	}
	b := &builder{catalog{pins, cluster, cloud.Region}, abi.ModelResponse{Pins: pins.New, Account: cmp.Or(account.Team.UUID, account.UUID)}, sdk.HasBastion(req.Pools)}
	if err := b.once("region", b.checkRegion); err != nil {
		return abi.ModelResponse{}, err
	}
	if err := b.addVPC(); err != nil {
		return abi.ModelResponse{}, err
	}
	b.add(sshKey.Task(cluster.Name, nothing{}))
	b.add(tag.Task(cluster.Name, tagSpec{clusterTag(cluster)}))
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		b.addBalancer(cloud.BalancerNodes)
	}
	for i, pool := range req.Pools {
		if err := b.addPool(i, pool); err != nil {
			return abi.ModelResponse{}, err
		}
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

func hasOwnGateway(cluster abi.Cluster) bool {
	return cluster.Network.Private && !usesExistingVPC(cluster)
}

// add adds a task unless another pool already has.
func (b *builder) add(task abi.Task, after ...abi.Ref) abi.Ref {
	if !slices.ContainsFunc(b.Tasks, func(t abi.Task) bool { return t.Kind == task.Kind && t.Name == task.Name }) {
		task.After = after
		b.Tasks = append(b.Tasks, task)
	}
	return abi.Ref{Kind: task.Kind, Name: task.Name}
}

func (b *builder) addRoleTag(role abi.Role) abi.Ref {
	return b.add(tag.Task(roleTask(b.cluster, role), tagSpec{roleTag(b.cluster, role)}))
}

func (b *builder) addVPC() error {
	name := b.cluster.Name
	if usesExistingVPC(b.cluster) {
		b.add(abi.Task{Kind: vpc.Name, Name: name, Lifecycle: abi.LifecycleValidate})
		_, err := b.Choose(pinVPC, b.existingVPC)
		return err
	}
	b.add(vpc.Task(name, vpcSpec{b.region, sdk.NodeRange(b.cluster)}))
	if hasOwnGateway(b.cluster) {
		b.add(natGateway.Task(name, gatewaySpec{b.region, idOf(vpc.Ref(name))}))
	}
	return b.once("room", func() error {
		all, err := vpcs.all(nil)
		if err != nil || slices.ContainsFunc(all, func(v apiVPC) bool { return v.isFor(b.cluster) }) {
			return err
		}
		if lacksDefault(all, b.region) {
			sdk.Logf(abi.LogWarn, "the team has no VPC in %s, and a region's first can never be deleted; so the empty VPC %s is made first, and stays", b.region, defaultVPC(b.region))
		}
		_, err = freeRange(sdk.NodeRange(b.cluster), all)
		return err
	})
}

// existingVPC returns the ID of the user's VPC, or what that lacks, since it is never changed.
func (b *builder) existingVPC() (string, error) {
	name := configOf(b.cluster).VPC
	all, err := vpcs.all(nil)
	i := slices.IndexFunc(all, func(v apiVPC) bool { return v.isFor(b.cluster) })
	if i < 0 {
		return "", cmp.Or(err, sdk.Fatal("check cloud.vpc and the token's team", "the team has no VPC %q", name))
	}
	v := all[i]
	nodes, _ := netip.ParsePrefix(sdk.NodeRange(b.cluster)) // the host has checked it
	switch has, _ := netip.ParsePrefix(v.Range); {
	case v.Region != b.region:
		return "", sdk.Fatal("set cloud.region to "+v.Region, "the VPC %q is not in %s", name, b.region)
	case !nodes.Overlaps(has) || nodes.Bits() > has.Bits():
		return "", sdk.Fatal(`set network.nodes to "`+v.Range+`"`, "the VPC %q does not lie within %s", name, nodes)
	case !b.cluster.Network.Private:
		return string(v.ID), nil
	}
	ways, err := gateways.all(nil)
	for _, g := range ways {
		for _, side := range g.VPCs {
			if side.ID == v.ID {
				return string(v.ID), nil
			}
		}
	}
	return "", cmp.Or(err, sdk.Fatal("give it a NAT gateway, as its default gateway", "private nodes would have no way out of the VPC %q, which Slipway does not change", name))
}

func (b *builder) addBalancer(nodes int) {
	cluster := b.cluster
	spec := balancerSpec{
		Region: b.region, VPC: idOf(vpc.Ref(cluster.Name)), Internal: cluster.API.LoadBalancer == abi.LoadBalancerInternal, Nodes: nodes,
		Targets: roleTag(cluster, abi.RoleControlPlane), Forwarding: apiForwarding, HealthCheck: apiHealthCheck,
	}
	for _, from := range cluster.API.From {
		spec.From = append(spec.From, sdk.Known(plainAddress(from)))
	}
	if len(spec.From) > 0 && hasOwnGateway(cluster) {
		// The nodes call from there.
		spec.From = append(spec.From, sdk.Output[string](natGateway.Ref(cluster.Name), "public"))
	}
	b.add(loadBalancer.Task(cluster.Name+balancerSuffix, spec), b.addRoleTag(abi.RoleControlPlane))
}

func (b *builder) addPool(index int, pool abi.Pool) error {
	cluster, role := b.cluster, roleTag(b.cluster, pool.Role)
	settings, err := b.settings(pool)
	if err != nil {
		return err
	}
	spec := dropletSpec{
		Size: settings.Type, Image: settings.Image, Region: b.region, Running: true, Tags: append(folded(usersTags(cluster)), role),
		VPC: idOf(vpc.Ref(cluster.Name)), SSHKey: idOf(sshKey.Ref(cluster.Name)), Public: sdk.IsPublic(cluster, pool.Role),
	}
	task := droplet.Task("", spec)
	// So a droplet is never without its firewall, nor starts with no way out.
	guard := firewall.Task(roleTask(cluster, pool.Role), firewallSpec{[]string{role}, openingsFor(cluster, pool.Role, b.hasBastion)})
	task.After = []abi.Ref{b.add(guard, tag.Ref(cluster.Name), b.addRoleTag(pool.Role))}
	if !spec.Public && hasOwnGateway(cluster) {
		task.After = append(task.After, natGateway.Ref(cluster.Name))
	}
	b.Templates = append(b.Templates, abi.Template{Pool: index, Settings: settings, Tasks: []abi.Task{task}})
	return nil
}
