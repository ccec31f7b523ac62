//go:build conformance

package hetznersim_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/hetznersim"
)

// reading is a cluster as hcloud-go sees it.
type reading struct {
	conformance.Cluster
	private, shared bool

	network   *hcloud.Network
	servers   []*hcloud.Server
	firewalls []*hcloud.Firewall
	balancers []*hcloud.LoadBalancer
	keys      []*hcloud.SSHKey

	faults []error
}

func (r *reading) expect(what string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.faults = append(r.faults, fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}

// ifFull picks what to expect of the variant.
func ifFull[T any](r *reading, then, otherwise T) T {
	if r.Variant == full {
		return then
	}
	return otherwise
}

func (p *project) ReadBack(ctx context.Context, url string, c conformance.Cluster) error {
	client := hcloud.NewClient(hcloud.WithEndpoint(url+hetznersim.BasePath), hcloud.WithToken(token))
	r := &reading{Cluster: c, private: c.Variant == conformance.Private || c.Variant == hidden, shared: c.Variant == conformance.Shared || c.Variant == hidden}
	own := hcloud.ListOpts{LabelSelector: "slipway-task,slipway-cluster=" + c.Name + ",slipway-id=" + c.ID, PerPage: 50}
	name := c.Name + "-" + c.ID
	if r.shared {
		name = usersNetwork
	}
	var errs [5]error
	r.network, _, errs[0] = client.Network.GetByName(ctx, name)
	r.servers, errs[1] = client.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: own})
	r.firewalls, errs[2] = client.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: own})
	r.balancers, errs[3] = client.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: own})
	r.keys, errs[4] = client.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: own})
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if r.network == nil || len(r.balancers) != 1 || len(r.keys) != 1 {
		return fmt.Errorf("found the network %v, %d load balancers and %d SSH keys", r.network, len(r.balancers), len(r.keys))
	}
	r.checkTags("the SSH key", r.keys[0].Labels)
	r.checkNetwork()
	r.checkServers()
	r.checkBalancer(r.balancers[0])
	for _, s := range r.servers {
		r.expect(s.Name+" was started with no firewall", slices.Contains(p.cloud.Exposed(), s.Name), false)
	}
	return errors.Join(r.faults...)
}

func (r *reading) checkTags(what string, labels map[string]string) {
	for key, value := range r.Tags {
		r.expect(what+"'s tag "+key, labels[key], value)
	}
}

func (r *reading) nodes() netip.Prefix {
	if r.shared {
		return netip.MustParsePrefix(usersSubnet)
	}
	return netip.MustParsePrefix(ifFull(r, "192.168.8.0/24", "10.0.0.0/16"))
}

func (r *reading) checkAddress(what string, network *hcloud.Network, address fmt.Stringer) {
	r.expect(what+"'s network", network.ID, r.network.ID)
	r.expect(what+"'s address "+address.String()+" is in the nodes' range", r.nodes().Contains(netip.MustParseAddr(address.String())), true)
}

func (r *reading) withRole(role string) []*hcloud.Server {
	return slices.DeleteFunc(slices.Clone(r.servers), func(s *hcloud.Server) bool { return s.Labels["slipway-role"] != role })
}

func (r *reading) checkNetwork() {
	var subnets, routes, wantRoutes []string
	for _, s := range r.network.Subnets {
		subnets = append(subnets, fmt.Sprintf("%s %s %s", s.Type, s.NetworkZone, s.IPRange))
	}
	for _, route := range r.network.Routes {
		routes = append(routes, fmt.Sprintf("%s via %s", route.Destination, route.Gateway))
	}
	if r.shared {
		r.expect("the user's network", fmt.Sprint(len(subnets), routes, r.network.Labels), "2 [0.0.0.0/0 via 10.1.2.2] map[]")
		return
	}
	for _, bastion := range r.withRole("bastion") {
		for _, link := range bastion.PrivateNet {
			wantRoutes = append(wantRoutes, "0.0.0.0/0 via "+link.IP.String())
		}
	}
	r.checkTags("the network", r.network.Labels)
	r.expect("the subnets", subnets, []string{"cloud eu-central " + r.nodes().String()})
	r.expect("the routes", routes, wantRoutes)
}

func (r *reading) checkServers() {
	r.expect("control planes", len(r.withRole("control-plane")), r.ControlPlanes)
	r.expect("workers", len(r.withRole("worker")), r.Workers)
	r.expect("there is one bastion", len(r.withRole("bastion")) == 1, r.private)
	groups, locations := map[int64]bool{}, map[string]bool{}
	for _, s := range r.servers {
		role := s.Labels["slipway-role"]
		r.checkTags(s.Name, s.Labels)
		r.expect(s.Name+"'s status", s.Status, hcloud.ServerStatusRunning)
		made := ifFull(r, map[string]string{"control-plane": "cx33 x86 snapshot ", "worker": "cax21 arm system debian-12"}[role], "cx23 x86 system ubuntu-24.04")
		r.expect(s.Name+"'s type and image", fmt.Sprintf("%s %s %s %s", s.ServerType.Name, s.Image.Architecture, s.Image.Type, s.Image.Name), made)
		r.expect(s.Name+"'s networks", len(s.PrivateNet), 1)
		for _, link := range s.PrivateNet {
			r.checkAddress(s.Name, link.Network, link.IP)
		}
		public := role == "bastion" || !r.private
		if r.expect(s.Name+" is public", !s.PublicNet.IPv4.IsUnspecified(), public); public {
			r.checkFirewall(s)
		}
		if r.expect(s.Name+" is in a placement group", s.PlacementGroup != nil, role != "bastion"); s.PlacementGroup != nil {
			groups[s.PlacementGroup.ID] = true
			r.checkTags(s.PlacementGroup.Name, s.PlacementGroup.Labels)
		}
		locations[s.Location.Name] = true
	}
	r.expect("placement groups in use", len(groups), 1+(r.Workers+9)/10)
	r.expect("locations in use", len(locations), ifFull(r, r.ControlPlanes, 1))
}

func (r *reading) checkFirewall(s *hcloud.Server) {
	var open []string
	for _, f := range r.firewalls {
		if !slices.ContainsFunc(s.PublicNet.Firewalls, func(on *hcloud.ServerFirewallStatus) bool { return on.Firewall.ID == f.ID }) {
			continue
		}
		r.checkTags(f.Name, f.Labels)
		for _, rule := range f.Rules {
			for _, from := range rule.SourceIPs {
				open = append(open, fmt.Sprintf("%s/%s %s", rule.Protocol, *cmp.Or(rule.Port, new("")), &from))
			}
		}
	}
	slices.Sort(open)
	want := ifFull(r, []string{"icmp/ 0.0.0.0/0", "tcp/22 192.0.2.0/24", "tcp/22 203.0.113.9/32", "tcp/30000-32767 0.0.0.0/0", "udp/53 192.0.2.0/24"}, []string{"tcp/22 0.0.0.0/0"})
	if strings.Contains(fmt.Sprint(open), conformance.ForeignRange) {
		// That scenario sets rules of its own.
		want = []string{"tcp/22 " + conformance.ForeignRange, "tcp/22 203.0.113.64/26", "tcp/8443 203.0.113.64/26"}
	}
	r.expect("what "+s.Name+" lets in", open, want)
}

func (r *reading) checkBalancer(b *hcloud.LoadBalancer) {
	r.checkTags(b.Name, b.Labels)
	r.expect("the load balancer", b.LoadBalancerType.Name+" "+b.Location.Name, ifFull(r, "lb21", "lb11")+" fsn1")
	r.expect("the load balancer is public", b.PublicNet.Enabled, r.Variant != full && r.Variant != hidden)
	r.expect("the load balancer's networks", len(b.PrivateNet), 1)
	for _, link := range b.PrivateNet {
		r.checkAddress(b.Name, link.Network, link.IP)
	}
	var services []string
	for _, s := range b.Services {
		services = append(services, fmt.Sprintln(s.Protocol, s.ListenPort, s.DestinationPort, s.Proxyprotocol, s.HealthCheck.Protocol, s.HealthCheck.Port))
		check := s.HealthCheck.HTTP
		r.expect("the health check asks /readyz over TLS", check != nil && check.Path == "/readyz" && check.TLS, true)
	}
	r.expect("the services", services, []string{"tcp 6443 6443 false http 6443\n"})
	var targets, controlPlanes []int64
	for _, t := range b.Targets {
		r.expect("a target", fmt.Sprintf("%s %t", t.Type, t.UsePrivateIP), "label_selector true")
		for _, picked := range t.Targets {
			targets = append(targets, picked.Server.Server.ID)
		}
	}
	for _, s := range r.withRole("control-plane") {
		controlPlanes = append(controlPlanes, s.ID)
	}
	r.expect("the targets", slices.Sorted(slices.Values(targets)), slices.Sorted(slices.Values(controlPlanes)))
}
