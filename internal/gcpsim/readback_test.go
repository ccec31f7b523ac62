//go:build conformance

package gcpsim_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/option"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/gcpsim"
)

// reading is a cluster as Google's own client sees it.
type reading struct {
	conformance.Cluster
	ctx     context.Context
	compute *compute.Service
	faults  []error

	instances []*compute.Instance
	firewalls []*compute.Firewall
}

func (r *reading) unless(holds bool, format string, args ...any) {
	if !holds {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
}

func (r *reading) ok(err error) bool {
	r.faults = append(r.faults, err)
	return err == nil
}

func (r *reading) filter() string { return `name eq "` + r.Name + `-.*"` }

func (r *reading) owns(description string) bool {
	return strings.Contains(description, "slipway-id="+r.ID)
}

func (r *reading) labelled(name string, labels map[string]string) {
	for key, value := range r.Tags {
		r.unless(labels[key] == value, "%s lacks the label %s=%s", name, key, value)
	}
}

func (p *project) ReadBack(ctx context.Context, url string, c conformance.Cluster) error {
	login := oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: url + gcpsim.TokenPath, AuthStyle: oauth2.AuthStyleInParams}}
	client := option.WithHTTPClient(login.Client(ctx, &oauth2.Token{RefreshToken: refreshToken}))
	machines, err1 := compute.NewService(ctx, client, option.WithEndpoint(url+gcpsim.ComputePath+"/"))
	identities, err2 := iam.NewService(ctx, client, option.WithEndpoint(url+gcpsim.IAMPath+"/"))
	projects, err3 := cloudresourcemanager.NewService(ctx, client, option.WithEndpoint(url+gcpsim.ResourceManagerPath+"/"))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	r := &reading{Cluster: c, ctx: ctx, compute: machines}
	r.readInstances()
	r.checkInstances()
	r.checkBalancers()
	r.checkAccount(identities, projects)
	return errors.Join(r.faults...)
}

func (r *reading) readInstances() {
	for _, zone := range []string{"-a", "-b", "-c"} {
		r.ok(r.compute.Instances.List(gcpsim.Project, gcpsim.Region+zone).Filter(r.filter()).Pages(r.ctx, func(page *compute.InstanceList) error {
			r.instances = append(r.instances, slices.DeleteFunc(page.Items, func(i *compute.Instance) bool { return !r.owns(i.Description) })...)
			return nil
		}))
	}
	r.ok(r.compute.Firewalls.List(gcpsim.Project).Filter(r.filter()).Pages(r.ctx, func(page *compute.FirewallList) error {
		r.firewalls = append(r.firewalls, page.Items...)
		return nil
	}))
}

func (r *reading) pool(name string) []*compute.Instance {
	return slices.DeleteFunc(slices.Clone(r.instances), func(i *compute.Instance) bool { return !strings.HasPrefix(i.Name, r.Name+"-"+name+"-") })
}

// admits judges a TCP connection from an address, or from an instance with some tags, as Google's firewall does.
func (r *reading) admits(to *compute.Instance, port, from string, tags ...string) bool {
	shares := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(tag string) bool { return slices.Contains(b, tag) })
	}
	return slices.ContainsFunc(r.firewalls, func(f *compute.Firewall) bool {
		return !f.Disabled && f.Network == to.NetworkInterfaces[0].Network && (len(f.TargetTags) == 0 || shares(f.TargetTags, to.Tags.Items)) &&
			slices.ContainsFunc(f.Allowed, func(a *compute.FirewallAllowed) bool {
				return a.IPProtocol == "all" || a.IPProtocol == "tcp" && (len(a.Ports) == 0 || slices.Contains(a.Ports, port))
			}) &&
			(shares(f.SourceTags, tags) || from != "" && slices.ContainsFunc(f.SourceRanges, func(text string) bool {
				return netip.MustParsePrefix(text).Contains(netip.MustParseAddr(from))
			}))
	})
}

func (r *reading) checkInstances() {
	const stranger = "198.19.255.1"
	controlPlanes, workers, bastions := r.pool("cp"), r.pool("general"), r.pool("bastion")
	private := r.Variant == conformance.Private
	r.unless(len(controlPlanes) == r.ControlPlanes && len(workers) == r.Workers && (len(bastions) == 1) == private,
		"there are %d control planes, %d workers and %d bastions", len(controlPlanes), len(workers), len(bastions))
	for _, i := range r.instances {
		card, isBastion, isControlPlane := i.NetworkInterfaces[0], slices.Contains(bastions, i), slices.Contains(controlPlanes, i)
		r.labelled(i.Name, i.Labels)
		r.unless(i.Status == "RUNNING" && card.NetworkIP != "" && i.Disks[0].AutoDelete, "%s is %s at %q, or its disk would outlast it", i.Name, i.Status, card.NetworkIP)
		r.unless((len(card.AccessConfigs) == 1 && card.AccessConfigs[0].NatIP != "") == (isBastion || !private), "%s is wrongly public or private", i.Name)
		r.unless((len(i.ServiceAccounts) == 1 && i.ServiceAccounts[0].Email == emailOf(r.Cluster)) == isControlPlane, "%s has the wrong account", i.Name)
		r.unless(!r.admits(i, "10250", stranger) && !r.admits(i, "2379", stranger), "%s is open to all", i.Name)
		r.unless(r.admits(i, "6443", stranger) == (isControlPlane && r.Variant != full), "the API's port of %s is wrongly open or closed", i.Name)
		if isBastion || !private {
			r.unless(r.admits(i, "22", "203.0.113.9") || r.admits(i, "22", "203.0.113.70"), "SSH does not reach %s", i.Name)
		} else {
			r.unless(len(bastions) == 1 && r.admits(i, "22", "", bastions[0].Tags.Items...), "the bastion does not reach %s", i.Name)
		}
		if !isBastion && len(workers) > 0 {
			r.unless(r.admits(i, "10250", "", workers[0].Tags.Items...), "the nodes do not reach %s", i.Name)
		}
	}
	if private {
		router, err := r.compute.Routers.Get(gcpsim.Project, gcpsim.Region, r.Name+"-"+r.ID).Context(r.ctx).Do()
		r.unless(r.ok(err) && len(router.Nats) == 1 && router.Network == r.instances[0].NetworkInterfaces[0].Network, "the nodes have no NAT")
	}
}

// checkBalancers follows each forwarding rule to the instances behind it.
func (r *reading) checkBalancers() {
	var schemes, want []string
	for _, i := range r.pool("cp") {
		want = append(want, i.Name)
		r.unless(r.Variant == direct || r.admits(i, "6443", "35.191.0.9") && r.admits(i, "6443", "209.85.204.9"), "health checks do not reach %s", i.Name)
	}
	slices.Sort(want)
	r.ok(r.compute.ForwardingRules.List(gcpsim.Project, gcpsim.Region).Filter(r.filter()).Pages(r.ctx, func(page *compute.ForwardingRuleList) error {
		for _, rule := range slices.DeleteFunc(page.Items, func(rule *compute.ForwardingRule) bool { return !r.owns(rule.Description) }) {
			schemes = append(schemes, rule.LoadBalancingScheme)
			r.labelled(rule.Name, rule.Labels)
			address, err := r.compute.Addresses.Get(gcpsim.Project, gcpsim.Region, rule.Name).Context(r.ctx).Do()
			r.unless(r.ok(err) && address.Address == rule.IPAddress && slices.Equal(rule.Ports, []string{"6443"}), "%s is not at its reserved address", rule.Name)
			if got := r.behind(rule); !slices.Equal(got, want) {
				r.unless(false, "%s leads to %q, not %q", rule.Name, got, want)
			}
		}
		return nil
	}))
	wanted, special := map[conformance.Variant][]string{full: {"INTERNAL"}, direct: nil}[r.Variant]
	if !special {
		wanted = []string{"EXTERNAL", "INTERNAL"}
	}
	r.unless(slices.Equal(schemes, wanted), "the load balancers are %q", schemes)
}

func (r *reading) behind(rule *compute.ForwardingRule) (names []string) {
	service, err := r.compute.RegionBackendServices.Get(gcpsim.Project, gcpsim.Region, path.Base(rule.BackendService)).Context(r.ctx).Do()
	if !r.ok(err) {
		return nil
	}
	check, err := r.compute.RegionHealthChecks.Get(gcpsim.Project, gcpsim.Region, path.Base(service.HealthChecks[0])).Context(r.ctx).Do()
	r.unless(r.ok(err) && check.Type == "HTTPS" && check.HttpsHealthCheck.Port == 6443 && check.HttpsHealthCheck.RequestPath == "/readyz", "%s does not check /readyz", service.Name)
	for _, backend := range service.Backends {
		zone := path.Base(path.Dir(path.Dir(backend.Group)))
		call := r.compute.NetworkEndpointGroups.ListNetworkEndpoints(gcpsim.Project, zone, path.Base(backend.Group), &compute.NetworkEndpointGroupsListEndpointsRequest{})
		r.ok(call.Pages(r.ctx, func(page *compute.NetworkEndpointGroupsListNetworkEndpoints) error {
			for _, entry := range page.Items {
				names = append(names, entry.NetworkEndpoint.Instance)
			}
			return nil
		}))
	}
	slices.Sort(names)
	return names
}

func (r *reading) checkAccount(identities *iam.Service, projects *cloudresourcemanager.Service) {
	const project = "projects/" + gcpsim.Project
	name, member := project+"/serviceAccounts/"+emailOf(r.Cluster), "serviceAccount:"+emailOf(r.Cluster)
	account, err := identities.Projects.ServiceAccounts.Get(name).Context(r.ctx).Do()
	r.unless(r.ok(err) && !account.Disabled, "the service account is missing or disabled")
	want := []string{"roles/compute.loadBalancerAdmin", "roles/compute.securityAdmin", "roles/compute.viewer"}
	if r.Variant == full {
		custom := project + "/roles/slipway_" + r.ID + "_disks"
		want = append(want, "roles/compute.storageAdmin", custom)
		role, err := identities.Projects.Roles.Get(custom).Context(r.ctx).Do()
		r.unless(r.ok(err) && slices.Contains(role.IncludedPermissions, "compute.instances.attachDisk"), "the driver cannot attach disks")
		own, err := identities.Projects.ServiceAccounts.GetIamPolicy(name).Context(r.ctx).Do()
		r.unless(r.ok(err) && len(own.Bindings) == 1 && slices.Equal(own.Bindings[0].Members, []string{member}), "the account cannot act as itself")
	}
	policy, err := projects.Projects.GetIamPolicy(gcpsim.Project,
		&cloudresourcemanager.GetIamPolicyRequest{Options: &cloudresourcemanager.GetPolicyOptions{RequestedPolicyVersion: 3}}).Context(r.ctx).Do()
	if !r.ok(err) {
		return
	}
	var roles []string
	for _, binding := range policy.Bindings {
		if slices.Contains(binding.Members, member) && binding.Condition == nil {
			roles = append(roles, binding.Role)
		}
	}
	slices.Sort(roles)
	slices.Sort(want)
	r.unless(slices.Equal(roles, want), "the account has the roles %q", roles)
	r.unless(len(policy.AuditConfigs) == 1 && slices.ContainsFunc(policy.Bindings, func(b *cloudresourcemanager.Binding) bool { return b.Condition != nil }),
		"the project has lost its audit settings or its binding with a condition")
}
