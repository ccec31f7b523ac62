//go:build conformance

package azuresim_test

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/azuresim"
	"github.com/slipway/slipway/internal/conformance"
)

type object = azuresim.Object

// own returns the cluster's resources of a type whose names have a word.
func (a *account) own(c conformance.Cluster, kind, word string) (found []azuresim.Resource) {
	for _, r := range a.cloud.Resources() {
		if r.Tags["slipway-id"] == c.ID && (kind == "" || r.Type == kind) && strings.Contains(r.Name, word) {
			found = append(found, r)
		}
	}
	return found
}

func (a *account) tag(r azuresim.Resource, key, value string) error {
	r.Tags[key] = value
	_, err := a.cloud.Do("PATCH", r.ID, object{"tags": r.Tags})
	return err
}

func (a *account) Plant(what conformance.Planting, c conformance.Cluster) error {
	var errs []error
	switch what {
	case conformance.Unrelated:
		return a.plantUnrelated(c.Name)
	case conformance.Leftovers:
		return a.cloud.AddServices(c.Name+"-"+c.ID, a.own(c, "networkInterfaces", "-general-")[0].ID)
	case conformance.Volumes:
		worker, tags := a.own(c, "virtualMachines", "-general-")[0], "slipway-cluster="+c.Name+",slipway-id="+c.ID
		return errors.Join(a.cloud.AddDisk(worker.Group, "pvc-"+c.ID, tags, worker.ID), a.cloud.AddDisk(worker.Group, "pvc-loose-"+c.ID, tags, ""))
	case conformance.Blocker:
		return a.cloud.AddMachine(azuresim.Subscription+"/resourceGroups/"+c.Name+"-api", "stranger", a.own(c, "virtualNetworks", "")[0].ID+"/subnets/nodes")
	case conformance.Tag:
		for _, r := range a.own(c, "", "") {
			errs = append(errs, a.tag(r, conformance.ForeignTag, "yes"))
		}
	case conformance.Rule:
		for _, r := range a.own(c, "networkSecurityGroups", "") {
			errs = append(errs, a.cloud.AddRule(r.ID, "office", conformance.ForeignRange, 200))
		}
	default:
		return conformance.ErrNoSuchThing
	}
	return errors.Join(errs...)
}

// plantUnrelated makes two of everything, named like the cluster's, in the user's resource group.
// One machine is a node of a cluster that Slipway did not make.
func (a *account) plantUnrelated(cluster string) error {
	errs := []error{a.usersOwn()}
	for i, name := range []string{cluster + "-api", cluster + "-cp-abcde"} {
		_, err := a.cloud.AddGroup(name, object{"slipway-cluster": cluster})
		subnet, unmade := a.cloud.AddNetwork(office, name, fmt.Sprintf("10.%d.0.0/16", i))
		errs = append(errs, err, unmade, a.cloud.AddMachine(office, name, subnet), a.cloud.AddDisk(office, name, "", ""))
		for _, kind := range []string{"networkSecurityGroups", "natGateways", "publicIPAddresses", "userAssignedIdentities"} {
			_, err := a.cloud.Add(office, kind, name, object{})
			errs = append(errs, err)
		}
		guid := fmt.Sprintf("11111111-0000-4000-8000-%012d", i)
		_, err = a.cloud.Add(office, "roleAssignments", guid, object{"properties": object{"principalId": guid, "roleDefinitionId": "/" + guid}})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, a.cloud.AddServices(cluster, office+"/providers/Microsoft.Network/networkInterfaces/"+cluster+"-api-nic"))...)
}

func (a *account) Drifts() (all []conformance.Drift) {
	// subject finds a kind's resource by its type and a word of its name.
	type subject struct {
		kind, collection, word string
		variant                conformance.Variant
	}
	var (
		group    = subject{"resource_group", "resourceGroups", "", ""}
		identity = subject{"identity", "userAssignedIdentities", "", ""}
		gateway  = subject{"nat_gateway", "natGateways", "", conformance.Private}
		network  = subject{"virtual_network", "virtualNetworks", "", conformance.Private}
		security = subject{"security_group", "networkSecurityGroups", "", ""}
		balancer = subject{"load_balancer", "loadBalancers", "-api-", ""}
		card     = subject{"network_interface", "networkInterfaces", "-cp-", ""}
		machine  = subject{"virtual_machine", "virtualMachines", "-cp-", ""}
	)
	add := func(s subject, field string, do func(azuresim.Resource) error) {
		all = append(all, conformance.Drift{Kind: s.kind, Field: field, Variant: s.variant, Do: func(c conformance.Cluster) error {
			if s == balancer {
				return do(a.own(c, s.collection, s.word+c.ID)[0])
			}
			return do(a.own(c, s.collection, s.word)[0])
		}})
	}
	// set changes the member at a path, or removes it for nil.
	set := func(s subject, field, at string, value any) {
		add(s, field, func(r azuresim.Resource) error {
			return a.cloud.Edit(r.ID, func(body object) {
				parent := azuresim.At(object{"": body}, strings.TrimSuffix("/"+path.Dir(at), "/.")).(object)
				if parent[path.Base(at)] = value; value == nil {
					delete(parent, path.Base(at))
				}
			})
		})
	}
	for _, s := range []subject{
		group, identity, gateway, network, security, balancer, card, machine,
		{"api_ip", "publicIPAddresses", "-api-", ""}, {"nat_ip", "publicIPAddresses", "-nat-", conformance.Private}, {"machine_ip", "publicIPAddresses", "-general-", ""},
	} {
		add(s, "tags", func(r azuresim.Resource) error { return a.tag(r, "team", "another") })
		if s != group && s != identity {
			add(s, "provisioned", func(r azuresim.Resource) error { return a.cloud.Fail(r.ID) })
		}
	}
	const address = "properties/ipConfigurations/primary/properties/"
	set(gateway, "publicIP", "properties/publicIpAddresses", nil)
	set(network, "natGateway", "properties/subnets/nodes/properties/natGateway", nil)
	set(security, "rules", "properties/securityRules/slipway-allow-tcp-22-0.0.0.0_0/properties/destinationPortRange", "*")
	set(balancer, "publicIP", "properties/frontendIPConfigurations/api/properties/publicIPAddress", object{"id": office + "/providers/Microsoft.Network/publicIPAddresses/prod-api"})
	set(balancer, "probe", "properties/probes/api/properties/requestPath", "/livez")
	set(balancer, "rule", "properties/loadBalancingRules", nil)
	set(card, "securityGroup", "properties/networkSecurityGroup", nil)
	set(card, "publicIP", address+"publicIPAddress", nil)
	set(card, "loadBalancers", address+"loadBalancerBackendAddressPools", nil)
	set(machine, "type", "properties/hardwareProfile/vmSize", "Standard_D4s_v5")
	set(machine, "identity", "identity", object{"type": "SystemAssigned"})
	add(machine, "running", func(r azuresim.Resource) error {
		_, err := a.cloud.Do("POST", r.ID+"/deallocate", nil)
		return err
	})
	// An identity that is made anew has another principal.
	add(subject{"role_assignment", identity.collection, "", ""}, "principal", func(r azuresim.Resource) error {
		_, err := a.cloud.Do("DELETE", r.ID, nil)
		return err
	})
	return all
}
