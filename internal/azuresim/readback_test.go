//go:build conformance

package azuresim_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/slipway/slipway/internal/azuresim"
	"github.com/slipway/slipway/internal/conformance"
)

type issuedToken string

func (t issuedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// reading judges a cluster by what Azure's own clients read. A member that is missing, or a
// request that fails, ends it with a panic.
type reading struct {
	conformance.Cluster
	ctx     context.Context
	token   issuedToken
	options *arm.ClientOptions
	group   string
	faults  []error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func client[T any](r *reading, construct func(string, azcore.TokenCredential, *arm.ClientOptions) (T, error)) T {
	return must(construct(azuresim.SubscriptionID, r.token, r.options))
}

func pages[T any](r *reading, pager *runtime.Pager[T]) (all []T) {
	for pager.More() {
		all = append(all, must(pager.NextPage(r.ctx)))
	}
	return all
}

func (r *reading) require(holds bool, format string, args ...any) {
	if !holds {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
}

func (r *reading) owns(tags map[string]*string) bool {
	return tags["slipway-id"] != nil && *tags["slipway-id"] == r.ID && tags["slipway-task"] != nil
}

func (a *account) ReadBack(ctx context.Context, url string, c conformance.Cluster) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	r := &reading{Cluster: c, ctx: ctx, token: issuedToken(a.Issued()[0]), group: path.Base(office), options: &arm.ClientOptions{ClientOptions: policy.ClientOptions{
		Cloud:                           cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: url, Audience: url}}},
		InsecureAllowCredentialWithHTTP: true, Retry: policy.RetryOptions{MaxRetries: -1},
	}}}
	r.checkGroup()
	r.checkMachines(r.checkBalancers())
	return errors.Join(r.faults...)
}

func (r *reading) checkGroup() {
	if r.Variant != conformance.Shared {
		r.group = r.Name + "-" + r.ID
		r.require(r.owns(must(client(r, armresources.NewResourceGroupsClient).Get(r.ctx, r.group, nil)).Tags), "the resource group is not marked")
	}
	for _, page := range pages(r, client(r, armresources.NewClient).NewListByResourceGroupPager(r.group, nil)) {
		for _, each := range page.Value {
			for key, value := range r.Tags {
				r.require(!r.owns(each.Tags) || each.Tags[key] != nil && *each.Tags[key] == value, "%s lacks the tag %s", *each.ID, key)
			}
		}
	}
}

// checkBalancers returns the pools that a control plane must be in.
func (r *reading) checkBalancers() (pools []string) {
	public := 0
	for _, page := range pages(r, client(r, armnetwork.NewLoadBalancersClient).NewListPager(r.group, nil)) {
		for _, balancer := range page.Value {
			if !r.owns(balancer.Tags) {
				continue
			}
			p := balancer.Properties
			rule, probe, frontend := p.LoadBalancingRules[0].Properties, p.Probes[0], p.FrontendIPConfigurations[0]
			r.require(*rule.FrontendPort == 6443 && *rule.BackendPort == 6443 && *rule.Probe.ID == *probe.ID && *rule.FrontendIPConfiguration.ID == *frontend.ID &&
				*probe.Properties.Protocol == armnetwork.ProbeProtocolHTTPS && *probe.Properties.RequestPath == "/readyz", "%s does not lead to the API", *balancer.Name)
			if address := frontend.Properties.PublicIPAddress; address != nil {
				found := must(client(r, armnetwork.NewPublicIPAddressesClient).Get(r.ctx, r.group, path.Base(*address.ID), nil))
				r.require(r.owns(found.Tags) && len(found.Zones) == 3 && *found.Properties.IPAddress != "", "%s is not the cluster's, in every zone", *found.Name)
				public++
			}
			pools = append(pools, *rule.BackendAddressPool.ID)
		}
	}
	r.require(len(pools) == 1+public && (public == 0) == (r.Variant == full), "there are %d load balancers, of which %d are public", len(pools), public)
	return pools
}

func (r *reading) checkMachines(pools []string) {
	counts := map[string]int{}
	for _, page := range pages(r, client(r, armcompute.NewVirtualMachinesClient).NewListPager(r.group, nil)) {
		for _, machine := range page.Value {
			if !r.owns(machine.Tags) {
				continue
			}
			name, p := *machine.Name, machine.Properties
			pool, _, _ := strings.Cut(strings.TrimPrefix(name, r.Name+"-"), "-")
			counts[pool]++
			r.require(*p.ProvisioningState == "Succeeded" && *p.OSProfile.ComputerName == name && len(machine.Zones) == 1 &&
				*p.OSProfile.LinuxConfiguration.DisablePasswordAuthentication && *p.StorageProfile.OSDisk.DeleteOption == armcompute.DiskDeleteOptionTypesDelete, "%s is not as it should be", name)
			r.require((machine.Identity != nil && len(machine.Identity.UserAssignedIdentities) == 1) == (pool == "cp"), "%s has the wrong identities", name)
			card := must(client(r, armnetwork.NewInterfacesClient).Get(r.ctx, r.group, path.Base(*p.NetworkProfile.NetworkInterfaces[0].ID), nil)).Properties
			address := card.IPConfigurations[0].Properties
			r.require((address.PublicIPAddress != nil) == (r.Variant != conformance.Private || pool == "bastion"), "%s has a public address, or lacks one", name)
			for _, id := range pools {
				in := slices.ContainsFunc(address.LoadBalancerBackendAddressPools, func(p *armnetwork.BackendAddressPool) bool { return *p.ID == id })
				r.require(in == (pool == "cp"), "%s is in %s: %t", name, id, in)
			}
			if counts[pool] == 1 {
				r.checkAccess(pool, path.Base(*card.NetworkSecurityGroup.ID), must(arm.ParseResourceID(*address.Subnet.ID)))
			}
		}
	}
	r.require(counts["cp"] == r.ControlPlanes && counts["general"] == r.Workers && (counts["bastion"] == 1) == (r.Variant == conformance.Private), "the machines are %v", counts)
}

// checkAccess looks at the ways in and out.
func (r *reading) checkAccess(pool, securityGroup string, subnet *arm.ResourceID) {
	open := map[string]bool{}
	for _, rule := range must(client(r, armnetwork.NewSecurityGroupsClient).Get(r.ctx, r.group, securityGroup, nil)).Properties.SecurityRules {
		if p := rule.Properties; *p.Access == armnetwork.SecurityRuleAccessAllow && *p.Direction == armnetwork.SecurityRuleDirectionInbound {
			open[*p.DestinationPortRange] = true
		}
	}
	r.require(open["22"] == (r.Variant != conformance.Private || pool == "bastion") && open["6443"] == (pool != "bastion"), "the pool %s has the ports %v open", pool, open)
	if r.Variant == conformance.Private {
		network := must(client(r, armnetwork.NewVirtualNetworksClient).Get(r.ctx, r.group, subnet.Parent.Name, nil))
		gateway := must(client(r, armnetwork.NewNatGatewaysClient).Get(r.ctx, r.group, path.Base(*network.Properties.Subnets[0].Properties.NatGateway.ID), nil))
		r.require(len(gateway.Properties.PublicIPAddresses) == 1, "private nodes have no way out")
	}
}
