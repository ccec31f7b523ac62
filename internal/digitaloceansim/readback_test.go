//go:build conformance

package digitaloceansim_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/slipway/slipway/internal/conformance"
)

// reader gathers what is wrong with a cluster.
type reader struct {
	conformance.Cluster
	ctx    context.Context
	client *godo.Client
	errs   []error
}

func (r *reader) require(holds bool, format string, args ...any) bool {
	if !holds {
		r.errs = append(r.errs, fmt.Errorf(format, args...))
	}
	return holds
}

// list follows godo's links, and returns what is wanted.
func list[T any](r *reader, page func(context.Context, *godo.ListOptions) ([]T, *godo.Response, error), wanted func(T) bool) (all []T) {
	for options := (&godo.ListOptions{Page: 1, PerPage: 200}); ; options.Page++ {
		items, reply, err := page(r.ctx, options)
		if !r.require(err == nil, "%w", err) {
			return nil
		}
		all = append(all, slices.DeleteFunc(items, func(item T) bool { return !wanted(item) })...)
		if reply.Links == nil || reply.Links.IsLastPage() {
			return all
		}
	}
}

func (r *reader) owns(name string) bool { return strings.HasSuffix(name, "-slipway-"+r.ID) }

func (t *team) ReadBack(ctx context.Context, url string, cluster conformance.Cluster) error {
	r := &reader{Cluster: cluster, ctx: ctx, client: godo.NewFromToken(token)}
	if err := godo.SetBaseURL(url)(r.client); err != nil {
		return err
	}
	r.read()
	return errors.Join(r.errs...)
}

func (r *reader) read() {
	shared, private := r.Variant == conformance.Shared || r.Variant == hidden, r.Variant == conformance.Private || r.Variant == hidden
	vpcs := list(r, r.client.VPCs.List, func(v *godo.VPC) bool { return r.owns(v.Name) || shared && v.Name == usersVPC })
	keys := list(r, r.client.Keys.List, func(k godo.Key) bool { return r.owns(k.Name) })
	balancers := list(r, r.client.LoadBalancers.List, func(b godo.LoadBalancer) bool { return r.owns(b.Name) })
	if !r.require(len(vpcs) == 1 && len(keys) == 1 && len(balancers) == 1, "there are %d VPCs, %d keys and %d load balancers", len(vpcs), len(keys), len(balancers)) {
		return
	}
	vpc, nodes := vpcs[0], netip.MustParsePrefix(vpcs[0].IPRange)
	r.require(!vpc.Default && vpc.RegionSlug == "fra1", "the VPC is %+v", vpc)
	firewalls := list(r, r.client.Firewalls.List, func(f godo.Firewall) bool { return r.owns(f.Name) })
	mark := "slipway:" + r.Name + ":" + r.ID
	droplets := list(r, func(ctx context.Context, options *godo.ListOptions) ([]godo.Droplet, *godo.Response, error) {
		return r.client.Droplets.ListByTag(ctx, mark, options)
	}, func(godo.Droplet) bool { return true })

	var controlPlanes []int
	workers, bastions := 0, 0
	for _, d := range droplets {
		inside, _ := d.PrivateIPv4()
		outside, _ := d.PublicIPv4()
		address, _ := netip.ParseAddr(inside)
		isBastion, isControlPlane := strings.Contains(d.Name, "-bastion-"), strings.Contains(d.Name, "-cp-")
		r.require(d.Status == "active" && d.VPCUUID == vpc.ID && nodes.Contains(address), "%s is %s at %q in %s", d.Name, d.Status, inside, d.VPCUUID)
		r.require((outside != "") == (isBastion || !private), "%s has the public address %q", d.Name, outside)
		for key, value := range r.Tags {
			r.require(slices.Contains(d.Tags, key+":"+value), "%s lacks the tag %s", d.Name, key)
		}
		i := slices.IndexFunc(firewalls, func(f godo.Firewall) bool { return len(f.Tags) == 1 && slices.Contains(d.Tags, f.Tags[0]) })
		if !r.require(i >= 0, "%s has no firewall", d.Name) {
			continue
		}
		f := firewalls[i]
		r.require(len(f.OutboundRules) == 3, "%s may not call out by TCP, UDP and ICMP", d.Name)
		r.require(admits(f, "udp", 8472, mark) != isBastion, "%s and the pod network: %v", d.Name, f.InboundRules)
		r.require(admits(f, "tcp", 6443, vpc.IPRange) == isControlPlane, "%s and the load balancer: %v", d.Name, f.InboundRules)
		r.require(!admits(f, "tcp", 10250, "0.0.0.0/0") && !admits(f, "tcp", 6443, "0.0.0.0/0"), "%s is open to all", d.Name)
		r.require(r.Variant != full || admits(f, "udp", 53, "192.0.2.0/24") && admits(f, "tcp", 22, "203.0.113.9") && !admits(f, "tcp", 22, "0.0.0.0/0"),
			"%s does not follow ssh_from and allow: %v", d.Name, f.InboundRules)
		switch {
		case isBastion:
			bastions++
		case isControlPlane:
			controlPlanes = append(controlPlanes, d.ID)
		default:
			workers++
		}
	}
	r.require(len(controlPlanes) == r.ControlPlanes && workers == r.Workers && (bastions == 1) == private,
		"there are %d control planes, %d workers and %d bastions", len(controlPlanes), workers, bastions)
	r.readBalancer(balancers[0], vpc, controlPlanes)
}

func admits(f godo.Firewall, protocol string, port int, peer string) bool {
	return slices.ContainsFunc(f.InboundRules, func(rule godo.InboundRule) bool {
		first, last, _ := strings.Cut(rule.PortRange, "-")
		from, _ := strconv.Atoi(first)
		to, _ := strconv.Atoi(last)
		return rule.Protocol == protocol && (from == 0 || from <= port && port <= max(from, to)) &&
			slices.Contains(slices.Concat(rule.Sources.Addresses, rule.Sources.Tags), peer)
	})
}

func (r *reader) readBalancer(b godo.LoadBalancer, vpc *godo.VPC, controlPlanes []int) {
	address, _ := netip.ParseAddr(b.IP)
	internal := r.Variant == full || r.Variant == hidden
	r.require(b.Status == "active" && b.VPCUUID == vpc.ID && address.IsValid() && address.IsPrivate() == internal && (b.Network == godo.LoadBalancerNetworkTypeInternal) == internal,
		"the load balancer is %s", b)
	r.require(slices.Equal(slices.Sorted(slices.Values(b.DropletIDs)), slices.Sorted(slices.Values(controlPlanes))), "it leads to %v, not %v", b.DropletIDs, controlPlanes)
	r.require(slices.Contains(b.ForwardingRules, godo.ForwardingRule{EntryProtocol: "tcp", EntryPort: 6443, TargetProtocol: "tcp", TargetPort: 6443}) && !b.EnableProxyProtocol,
		"it forwards %v", b.ForwardingRules)
	r.require(b.HealthCheck.Protocol == "https" && b.HealthCheck.Port == 6443 && b.HealthCheck.Path == "/readyz", "it checks %v", b.HealthCheck)
	r.require(int(b.SizeUnit) == map[bool]int{false: 1, true: 2}[r.Variant == full], "it has %d nodes", b.SizeUnit)

	var allowed []string
	gateways := list(r, func(ctx context.Context, options *godo.ListOptions) ([]*godo.VPCNATGateway, *godo.Response, error) {
		return r.client.VPCNATGateways.List(ctx, &godo.VPCNATGatewaysListOptions{ListOptions: *options})
	}, func(g *godo.VPCNATGateway) bool { return r.owns(g.Name) && g.VPCs[0].VpcUUID == vpc.ID })
	for _, g := range gateways {
		allowed = []string{godo.CIDRSourceFirewall(admitted), godo.IPSourceFirewall("192.0.2.9"), godo.IPSourceFirewall(g.Egresses.PublicGateways[0].IPv4)}
	}
	r.require((len(gateways) == 1) == (r.Variant == conformance.Private), "there are %d NAT gateways", len(gateways))
	r.require(slices.Equal(slices.Sorted(slices.Values(b.Firewall.Allow)), allowed), "it admits %q, not %q", b.Firewall.Allow, allowed)
}
