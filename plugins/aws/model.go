package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// addressSuffix follows the machine's name in that of its Elastic IP.
const addressSuffix = "-address"

// modeller gathers the tasks that belong to no machine.
type modeller struct {
	cluster abi.Cluster
	cloud   config
	tags    tagged
	tasks   []abi.Task
}

// add returns the task's ID, for others to refer to.
func (m *modeller) add(task abi.Task) ref {
	m.tasks = append(m.tasks, task)
	return idOf(task)
}

func (m *modeller) forCCM() tagged { return m.tags.with(ccmTag(m.cluster), "owned") }

func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	account, err := sts.text("GetCallerIdentity", nil, "GetCallerIdentityResult/Account")
	if err != nil {
		return abi.ModelResponse{}, err
	}
	response, err := design(req)
	response.Account = account
	return response, err
}

// design lists what a cluster needs. In a VPC of its own it asks AWS only for
// what is not pinned yet.
func design(req abi.ModelRequest) (response abi.ModelResponse, err error) {
	cluster := req.Cluster
	m := &modeller{cluster: cluster, tags: tagged{cluster.Tags}}
	if m.cloud, err = sdk.Decode[config](cluster.Cloud); err != nil {
		return response, err
	}
	c := &chooser{m.cloud, sdk.PinsOf(cluster)}
	pools := make([]pool, len(req.Pools))
	for i, from := range req.Pools {
		if pools[i], err = c.pool(from); err != nil {
			return response, fmt.Errorf("[%s]: %w", from.Table(), err)
		}
	}
	ccmImage.Pin(cluster, c.Pins)
	n, err := m.network(c, pools)
	if err != nil {
		return response, err
	}
	shared := surroundings{network: n, firewall: m.firewall(n, sdk.HasBastion(req.Pools)), profiles: m.profiles()}
	m.add(keyPair.Task(cluster.Name, m.tags))
	if cluster.API.LoadBalancer != abi.LoadBalancerNone {
		shared.targetGroup = m.balancer(n, shared.firewall.api)
	}
	for i, p := range pools {
		templates, err := m.templates(i, p, shared)
		if err != nil {
			return response, fmt.Errorf("[%s]: %w", p.Table(), err)
		}
		response.Templates = append(response.Templates, templates...)
	}
	response.Tasks, response.Pins = m.tasks, c.New
	return response, nil
}

func (m *modeller) network(c *chooser, pools []pool) (network, error) {
	if m.cloud.VPC != "" {
		return m.existingNetwork()
	}
	zones, err := c.zones(pools)
	if err != nil {
		return network{}, err
	}
	return m.ownNetwork(zones)
}

// profiles adds the nodes' roles. A kubelet needs no rights, so the only ones are the control plane's.
func (m *modeller) profiles() map[abi.Role]ref {
	add := func(name string, policy *string, policies []string) ref {
		id := m.add(role.Task(name, roleSpec{m.tags, trustPolicy(), policy, policies}))
		return m.add(profile.Task(name, profileSpec{m.tags, id}))
	}
	return map[abi.Role]ref{
		abi.RoleControlPlane: add(controlPlaneName(m.cluster), new(controlPlanePolicy(m.cluster)), m.cloud.ControlPlanePolicies),
		abi.RoleWorker:       add(workerName(m.cluster), nil, m.cloud.WorkerPolicies),
	}
}

// balancerSubnet is the load balancer's in a zone, if it can have one there.
func (m *modeller) balancerSubnet(s site) ref {
	if m.cluster.API.LoadBalancer == abi.LoadBalancerPublic {
		return s.public
	}
	return s.nodes
}

// balancer adds the API's load balancer, and returns its target group.
func (m *modeller) balancer(n network, group ref) ref {
	name := apiName(m.cluster)
	spec := balancerSpec{tagged: m.tags, Scheme: "internal", Groups: []ref{group}, CrossZone: true}
	if m.cluster.API.LoadBalancer == abi.LoadBalancerPublic {
		spec.Scheme = "internet-facing"
	}
	for _, s := range n.sites {
		if id := m.balancerSubnet(s); !id.IsZero() {
			spec.Subnets = append(spec.Subnets, id)
		}
	}
	ready := health{Protocol: "HTTPS", Port: "traffic-port", Path: "/readyz", Seconds: 10, Timeout: 5, Healthy: 2, Unhealthy: 2}
	targets := m.add(targetGroup.Task(name, targetGroupSpec{tagged: m.tags, VPC: n.vpc, Health: ready}))
	m.add(listener.Task(name, listenerSpec{m.tags, m.add(balancer.Task(name, spec)), "TCP", sdk.APIPort, targets}))
	return targets
}

// surroundings is what machines refer to.
type surroundings struct {
	network     network
	firewall    firewall
	profiles    map[abi.Role]ref
	targetGroup ref
}

// templates spreads a pool over its zones, or over all that can take it.
func (m *modeller) templates(index int, p pool, shared surroundings) (templates []abi.Template, _ error) {
	own, err := sdk.Decode[poolConfig](p.Settings.Cloud)
	if err != nil {
		return nil, err
	}
	var usable []string
	for _, s := range shared.network.sites {
		id := s.nodes
		if p.Role == abi.RoleBastion {
			id = s.public
		}
		// A load balancer sends nothing to a zone that it is not in.
		if id.IsZero() || p.Role == abi.RoleControlPlane && m.balancerSubnet(s).IsZero() || !slices.Contains(p.machineType.Zones, s.zone) {
			continue
		}
		usable = append(usable, s.zone)
		if len(p.Zones) == 0 || slices.Contains(p.Zones, s.zone) {
			templates = append(templates, abi.Template{Pool: index, Zone: s.zone, Settings: p.Settings, Tasks: m.machine(p, own, id, shared)})
		}
	}
	mend := "change type, or choose among the zones that offer it: " + cmp.Or(strings.Join(p.machineType.Zones, ", "), "none")
	for _, zone := range p.Zones {
		if !slices.Contains(p.machineType.Zones, zone) {
			return nil, sdk.Fatal(mend, "%s does not offer %s", zone, p.Settings.Type)
		} else if !slices.Contains(usable, zone) {
			return nil, sdk.Fatal("list them in [cloud] for as long as the pool has or wants a machine there", "the subnets that this pool needs in %s are missing", zone)
		}
	}
	if len(templates) == 0 {
		return nil, sdk.Fatal(mend, "no zone that has the subnets which this pool needs offers %s", p.Settings.Type)
	}
	return templates, nil
}

func (m *modeller) machine(p pool, own poolConfig, subnet ref, shared surroundings) []abi.Task {
	cluster, f := m.cluster, shared.firewall
	spec := instanceSpec{
		tagged: m.forCCM(), Type: p.Settings.Type, Image: p.Settings.Image, Disk: disk{p.image.Device, p.Settings.DiskGB},
		Subnet: subnet, Public: !cluster.Network.Private, Groups: []ref{f.node}, Profile: shared.profiles[p.Role],
		Metadata: metadata{Endpoint: "enabled", Tokens: "required", Hops: cmp.Or(own.MetadataHops, 1)}, Running: true,
	}
	var more []abi.Task
	switch itself := sdk.Output[string](instance.Own(""), "id"); p.Role {
	case abi.RoleBastion:
		spec.tagged, spec.Public, spec.Groups = m.tags, true, []ref{f.bastion}
	case abi.RoleControlPlane:
		spec.Groups = append(spec.Groups, f.controlPlane)
		if !shared.targetGroup.IsZero() {
			more = append(more, target.Task(targetSuffix, targetSpec{shared.targetGroup, itself}))
		} else if spec.Public { // the address that EC2 lends it would not outlast a stop
			more = append(more, address.Task(addressSuffix, addressSpec{m.tags, itself}))
		}
	}
	if !cluster.Network.Private && admitsNodesByAddress(cluster) {
		more = append(more, admission.Task("-api", admissionSpec{f.api, sdk.Output[string](instance.Own(""), "public_range")}))
	}
	machine := instance.Task("", spec)
	machine.After = []abi.Ref{keyPair.Ref(cluster.Name)}
	return append([]abi.Task{machine}, more...)
}
