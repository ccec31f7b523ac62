package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// A machine's tasks other than its server have these after its name.
const (
	portSuffix    = "-port"
	addressSuffix = "-ip"
	memberSuffix  = "-member"
)

// builder gathers a model.
type builder struct {
	catalog
	abi.ModelResponse
	tags               tagged
	bastion            bool
	external, balancer string
	network, subnet    reference
	// routed is the router, without which the subnet takes no floating IP.
	routed []abi.Ref
}

// model lists the network, the security groups, the API servers' load balancer and what each pool needs.
func model(req abi.ModelRequest) (_ abi.ModelResponse, err error) {
	cluster, pins := req.Cluster, sdk.PinsOf(req.Cluster)
	b := &builder{catalog: catalog{cluster, pins}, ModelResponse: abi.ModelResponse{Pins: pins.New}, tags: tagged{tagsOf(cluster)}, bastion: sdk.HasBastion(req.Pools)}
	if b.Account, err = project(); err != nil {
		return abi.ModelResponse{}, err
	}
	if b.balancer, err = b.provider(); err != nil {
		return abi.ModelResponse{}, err
	}
	if cluster.CSI {
		if err := b.checkCinder("set csi.enabled = false"); err != nil {
			return abi.ModelResponse{}, err
		}
	}
	if err := b.addNetwork(); err != nil {
		return abi.ModelResponse{}, err
	}
	b.add(keyPair.Task(cluster.Name, nothing{}))
	b.add(serverGroup.Task(groupName(cluster), nothing{}))
	b.addSecurityGroups()
	b.addBalancer()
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

func hasPublicBalancer(cluster abi.Cluster) bool {
	return cluster.API.LoadBalancer != abi.LoadBalancerNone && cluster.API.LoadBalancer != abi.LoadBalancerInternal
}

// add returns the ID of the task's resource.
func (b *builder) add(task abi.Task, after ...abi.Ref) reference {
	task.After = after
	b.Tasks = append(b.Tasks, task)
	return idOf(abi.Ref{Kind: task.Kind, Name: task.Name})
}

func (b *builder) addNetwork() (err error) {
	cluster, cloud := b.cluster, configOf(b.cluster)
	if cloud.Subnet == "" || cloud.ExternalNetwork != "" || !cluster.Network.Private || b.bastion || hasPublicBalancer(cluster) {
		if b.external, err = b.externalNetwork(); err != nil {
			return err
		}
	}
	if cloud.Subnet != "" {
		subnetID, networkID, err := b.usersSubnet()
		b.subnet, b.network = sdk.Known(subnetID), sdk.Known(networkID)
		return err
	}
	b.network = b.add(network.Task(cluster.Name, b.tags))
	b.subnet = b.add(subnet.Task(cluster.Name, subnetSpec{b.tags, cloud.DNSServers, b.network, sdk.NodeRange(cluster)}))
	b.add(router.Task(cluster.Name, routerSpec{b.tags, b.external, []reference{b.subnet}}))
	b.routed = []abi.Ref{router.Ref(cluster.Name)}
	return nil
}

// group names one of the security groups: that of all nodes, or of a role.
func (b *builder) group(of abi.Role) string { return b.cluster.Name + "-" + string(of) }

const allNodes abi.Role = "nodes"

func (b *builder) addSecurityGroups() {
	cluster := b.cluster
	add := func(of abi.Role, rules []opening) reference {
		return b.add(securityGroup.Task(b.group(of), groupSpec{b.tags, rules}))
	}
	rules := openTo(sdk.OrEverywhere(cluster.Network.SSHFrom), "tcp", sdk.SSHPort, sdk.SSHPort)
	if b.bastion {
		rules = []opening{open("tcp", sdk.SSHPort, sdk.SSHPort, add(abi.RoleBastion, rules))}
	}
	rules = append(rules, open(anyProtocol, 0, 0, sdk.Known(ownGroup)))
	for _, rule := range cluster.Network.Allow {
		rules = append(rules, openTo(rule.From, rule.Protocol, rule.FromPort, max(rule.FromPort, rule.ToPort))...)
	}
	add(allNodes, rules)

	// The load balancer, its health checks and the bastion all call from the subnet.
	callers := []string{sdk.NodeRange(cluster)}
	if cluster.API.LoadBalancer == abi.LoadBalancerNone || b.balancer == ovn && hasPublicBalancer(cluster) {
		callers = append(callers, sdk.OrEverywhere(cluster.API.From)...)
	} else if b.balancer == ovn {
		callers = append(callers, cluster.API.From...)
	}
	add(abi.RoleControlPlane, openTo(callers, "tcp", sdk.APIPort, sdk.APIPort))
}

func (b *builder) addBalancer() {
	cluster, name := b.cluster, balancerName(b.cluster)
	if cluster.API.LoadBalancer == abi.LoadBalancerNone {
		return
	}
	spec := balancerSpec{
		tagged: b.tags, Listening: true, From: []string{}, Monitor: monitorSpec{"HTTPS", "/readyz"},
		Subnet: b.subnet, Provider: b.balancer, Flavor: configOf(cluster).BalancerFlavor,
	}
	if b.balancer == ovn {
		spec.Monitor = monitorSpec{Type: "TCP"}
	} else if len(cluster.API.From) > 0 {
		spec.From = slices.Compact(slices.Sorted(slices.Values(append([]string{sdk.NodeRange(cluster)}, cluster.API.From...))))
	}
	b.add(loadBalancer.Task(name, spec), b.routed...)
	if hasPublicBalancer(cluster) {
		b.add(apiAddress.Task(name, floatingSpec{b.tags, sdk.Output[string](loadBalancer.Ref(name), "port"), b.external}))
	}
}

func (b *builder) addPool(index int, pool abi.Pool) error {
	cluster := b.cluster
	settings, f, err := b.settings(pool)
	if err == nil && settings.DiskGB > 0 {
		err = b.checkCinder("give " + pool.Table() + " no disk_gb, and a type that has a disk")
	}
	if err != nil {
		return err
	}
	ownPort, address := idOf(port.Own(portSuffix)), sdk.Output[string](port.Own(portSuffix), "address")
	spec := serverSpec{
		tagged: b.tags, Type: f.Name, Running: true, Addresses: []reference{address},
		Flavor: f.ID, Image: settings.Image, DiskGB: settings.DiskGB, VolumeType: poolConfigOf(settings).VolumeType,
		Port: ownPort, KeyPair: idOf(keyPair.Ref(cluster.Name)),
	}
	var groups []reference
	if pool.Role != abi.RoleBastion {
		groups = append(groups, idOf(securityGroup.Ref(b.group(allNodes))))
	}
	if pool.Role != abi.RoleWorker {
		groups = append(groups, idOf(securityGroup.Ref(b.group(pool.Role))))
	}
	tasks := []abi.Task{port.Task(portSuffix, portSpec{b.tags, groups, b.network, b.subnet})}
	tasks[0].After = b.routed
	if sdk.IsPublic(cluster, pool.Role) {
		tasks = append(tasks, floatingIP.Task(addressSuffix, floatingSpec{b.tags, ownPort, b.external}))
	}
	if pool.Role == abi.RoleControlPlane {
		spec.Group = idOf(serverGroup.Ref(groupName(cluster)))
		if balancer := loadBalancer.Ref(balancerName(cluster)); cluster.API.LoadBalancer != abi.LoadBalancerNone {
			task := member.Task(memberSuffix, memberSpec{address, idOf(balancer), sdk.Output[string](balancer, "pool"), b.subnet})
			task.Mutex = loadBalancer.Name
			tasks = append(tasks, task)
		}
	}
	zones := pool.Zones
	if len(zones) == 0 {
		zones = []string{""} // Nova chooses
	}
	for _, spec.Zone = range zones {
		if spec.Zone != "" {
			if err := b.checkZone(pool, spec.Zone); err != nil {
				return err
			}
		}
		b.Templates = append(b.Templates, abi.Template{Pool: index, Zone: spec.Zone, Settings: settings, Tasks: append([]abi.Task{server.Task("", spec)}, tasks...)})
	}
	return nil
}
