//go:build conformance

package openstacksim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/openstacksim"
)

// reader reads one cluster with gophercloud, and gathers what is wrong.
type reader struct {
	conformance.Cluster
	ctx                                    context.Context
	nova, neutron, glance, octavia, cinder *gophercloud.ServiceClient
	err                                    error
}

func (r *reader) require(holds bool, format string, args ...any) bool {
	if !holds {
		r.err = errors.Join(r.err, fmt.Errorf(format, args...))
	}
	return holds
}

func (r *reader) ok(err error) bool { return r.require(err == nil, "%v", err) }

func (r *reader) tagged(what string, tags []string) {
	for key, value := range r.Tags {
		r.require(slices.Contains(tags, key+"="+value), "%s lacks the tag %s", what, key)
	}
}

func read[T any](r *reader, pager pagination.Pager, extract func(pagination.Page) ([]T, error), wanted func(T) bool) (all []T) {
	r.ok(pager.EachPage(r.ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		found, err := extract(page)
		all = append(all, slices.DeleteFunc(found, func(t T) bool { return wanted != nil && !wanted(t) })...)
		return true, err
	}))
	return all
}

func (p *project) ReadBack(ctx context.Context, url string, c conformance.Cluster) error {
	provider := &gophercloud.ProviderClient{}
	client := func(path string) *gophercloud.ServiceClient {
		return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: url + path + "/"}
	}
	token, err := tokens.Create(ctx, client(openstacksim.Keystone), &gophercloud.AuthOptions{
		ApplicationCredentialID: openstacksim.ApplicationCredential, ApplicationCredentialSecret: secret,
	}).ExtractTokenID()
	if err != nil {
		return err
	}
	provider.SetToken(token)
	r := &reader{Cluster: c, ctx: ctx, nova: client(nova), neutron: client(neutron), glance: client(openstacksim.Glance), octavia: client(octavia), cinder: client(cinder)}
	r.nova.Type, r.nova.Microversion = "compute", openstacksim.Microversion

	floating := map[string]bool{}
	for _, f := range read(r, floatingips.List(r.neutron, floatingips.ListOpts{}), floatingips.ExtractFloatingIPs, nil) {
		if ownerOf(f.Description) == c.ID {
			floating[f.PortID] = true
			r.tagged("a floating IP", f.Tags)
		}
	}
	r.balancer(r.machines(floating), floating)
	if c.Variant != conformance.Shared && c.Variant != hidden {
		own := read(r, routers.List(r.neutron, routers.ListOpts{}), routers.ExtractRouters, func(o routers.Router) bool { return ownerOf(o.Description) == c.ID })
		r.require(len(own) == 1 && own[0].GatewayInfo.NetworkID == openstacksim.ExternalNetwork, "the routers are %+v", own)
	}
	return r.err
}

// machines returns the addresses of the control planes.
func (r *reader) machines(floating map[string]bool) (controlPlanes []string) {
	private := r.Variant == conformance.Private || r.Variant == hidden
	admitted := map[string][]int{}
	for _, g := range read(r, groups.List(r.neutron, groups.ListOpts{}), groups.ExtractGroups, func(g groups.SecGroup) bool { return ownerOf(g.Description) == r.ID }) {
		for _, rule := range g.Rules {
			if rule.Direction == string(rules.DirIngress) && (rule.Protocol == "tcp" || rule.RemoteGroupID == g.ID) {
				admitted[g.ID] = append(admitted[g.ID], rule.PortRangeMin)
			}
		}
	}
	portOf := map[string]ports.Port{}
	for _, p := range read(r, ports.List(r.neutron, ports.ListOpts{}), ports.ExtractPorts, func(p ports.Port) bool { return ownerOf(p.Description) == r.ID }) {
		portOf[p.DeviceID] = p
	}
	var spread []string
	for offset, page := 0, []servergroups.ServerGroup{{}}; len(page) > 0; offset += len(page) {
		page = read(r, servergroups.List(r.nova, servergroups.ListOpts{Offset: offset}), servergroups.ExtractServerGroups, nil)
		for _, g := range page {
			spread = append(spread, g.Members...)
		}
	}

	counts := map[string]int{}
	for _, s := range read(r, servers.List(r.nova, servers.ListOpts{Tags: "slipway-cluster=" + r.Name}), servers.ExtractServers, nil) {
		port, ours := portOf[s.ID]
		if !ours {
			continue
		}
		pool := strings.Split(strings.TrimPrefix(s.Name, r.Name+"-"), "-")[0]
		counts[pool]++
		r.require(s.Status == "ACTIVE", "%s is %s", s.Name, s.Status)
		r.require(floating[port.ID] == (!private || pool == "bastion"), "that %s has a floating IP is %t", s.Name, floating[port.ID])
		r.tagged(s.Name, *s.Tags)
		r.tagged(port.Name, port.Tags)
		var open []int
		for _, id := range port.SecurityGroups {
			open = append(open, admitted[id]...)
		}
		// 0 stands for all that other nodes send.
		r.require(slices.Contains(open, 22) && slices.Contains(open, 0) == (pool != "bastion") && slices.Contains(open, 6443) == (pool == "cp"), "%s admits %v", s.Name, open)
		if pool == "cp" {
			controlPlanes = append(controlPlanes, port.FixedIPs[0].IPAddress)
			r.require(slices.Contains(spread, s.ID), "%s is not in the server group", s.Name)
		}
		if counts[pool] == 1 {
			r.disk(s)
		}
	}
	r.require(counts["cp"] == r.ControlPlanes && counts["general"] == r.Workers && (counts["bastion"] == 1) == private, "the servers are %v", counts)
	return controlPlanes
}

// disk requires that a server boots from what it should, with the cluster's key.
func (r *reader) disk(s servers.Server) {
	if key, err := keypairs.Get(r.ctx, r.nova, s.KeyName, nil).Extract(); r.ok(err) {
		r.require(strings.HasPrefix(key.PublicKey, "ssh-"), "the key pair holds %q", key.PublicKey)
	}
	if r.Variant == full && r.require(len(s.AttachedVolumes) == 1, "%s has no root volume", s.Name) {
		if v, err := volumes.Get(r.ctx, r.cinder, s.AttachedVolumes[0].ID).Extract(); r.ok(err) {
			r.require(v.Size == 60 && v.VolumeType == "fast" || v.Size == 40 && strings.Contains(s.Name, "-general-"), "%s boots from %+v", s.Name, v)
		}
	} else if image, err := images.Get(r.ctx, r.glance, fmt.Sprint(s.Image["id"])).Extract(); r.ok(err) {
		r.require(image.Name == "Ubuntu 24.04", "%s boots from %s", s.Name, image.Name)
	}
}

func (r *reader) balancer(controlPlanes []string, floating map[string]bool) {
	own := read(r, loadbalancers.List(r.octavia, loadbalancers.ListOpts{}), loadbalancers.ExtractLoadBalancers,
		func(b loadbalancers.LoadBalancer) bool { return ownerOf(b.Description) == r.ID })
	if !r.require(len(own) == 1 && len(own[0].Listeners) == 1 && len(own[0].Pools) == 1, "the load balancers are %+v", own) {
		return
	}
	b := own[0]
	r.tagged(b.Name, b.Tags)
	r.require(b.ProvisioningStatus == "ACTIVE" && floating[b.VipPortID] == (r.Variant != hidden), "the load balancer is %+v", b)
	if l, err := listeners.Get(r.ctx, r.octavia, b.Listeners[0].ID).Extract(); r.ok(err) {
		allowed := map[conformance.Variant][]string{full: {"192.0.2.0/24", "192.168.8.0/24", "203.0.113.9/32"}}[r.Variant]
		slices.Sort(l.AllowedCIDRs)
		r.require(l.ProtocolPort == 6443 && l.DefaultPoolID == b.Pools[0].ID && slices.Equal(l.AllowedCIDRs, allowed), "the listener is %+v", l)
	}
	if pool, err := pools.Get(r.ctx, r.octavia, b.Pools[0].ID).Extract(); r.ok(err) {
		if m, err := monitors.Get(r.ctx, r.octavia, pool.MonitorID).Extract(); r.ok(err) {
			r.require(m.URLPath == "/readyz" || r.Variant == hidden && m.Type == "TCP", "the monitor is %+v", m)
		}
	}
	var members []string
	for _, m := range read(r, pools.ListMembers(r.octavia, b.Pools[0].ID, pools.ListMembersOpts{}), pools.ExtractMembers, nil) {
		members = append(members, m.Address)
	}
	slices.Sort(members)
	slices.Sort(controlPlanes)
	r.require(slices.Equal(members, controlPlanes), "the members are %v, and the control planes %v", members, controlPlanes)
}
