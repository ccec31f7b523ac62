package main

import (
	"cmp"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// These end the names of a machine's own tasks.
const nicSuffix, ipSuffix = "-nic", "-ip"

const subnetName = "nodes"

// unique is the name of the cluster's own resource group, and that by which the CCM knows the cluster.
func (s site) unique() string { return s.Name + "-" + s.ID }

func (s site) groupName() string { return cmp.Or(s.ResourceGroup, s.unique()) }

func (s site) subscription() string { return "/subscriptions/" + s.Subscription }

func (s site) group() string { return s.subscription() + "/resourceGroups/" + s.groupName() }

// dir is the path at which a collection is listed.
func (s site) dir(c collection) string {
	if c == resourceGroups {
		return s.subscription() + "/resourceGroups"
	}
	return c.under(s.group())
}

// cloudName has the cluster's ID, unless it has a machine's name, which is random already.
func cloudName(c collection, task, clusterID string) string {
	if c == virtualMachines || c == networkInterfaces || c == publicIPs && strings.HasSuffix(task, ipSuffix) {
		return task
	}
	return task + "-" + clusterID
}

// id is that of a task's resource.
func (s site) id(c collection, task string) string { return s.dir(c) + "/" + cloudName(c, task, s.ID) }

func (s site) subnetID() string {
	return cmp.Or(s.Subnet, s.id(virtualNetworks, s.Name)+"/subnets/"+subnetName)
}

func (s site) identityID() string { return cmp.Or(s.Identity, s.id(identities, s.Name)) }

// spell writes the ID of something in one of the cluster's collections as the model does, with its name
// in lower case. Azure ignores case and does not keep to one, but the host compares exactly.
func (s site) spell(c collection, id string) string {
	if name, ok := strings.CutPrefix(strings.ToLower(id), strings.ToLower(s.dir(c))+"/"); ok {
		return s.dir(c) + "/" + name
	}
	return id
}

// owner goes by a resource's tags and its name together, since a copy has the same tags.
func (s site) owner(c collection, h head) (sdk.Owner, bool) {
	owner, ok := sdk.Classify(s.Cluster, h.Tags)
	return owner, ok && strings.EqualFold(h.Name, cloudName(c, owner.Name, owner.ClusterID))
}

// marked holds for what has this cluster's name and ID in its tags.
func (s site) marked(tags map[string]string) bool {
	owner, _ := sdk.Classify(s.Cluster, tags)
	return owner.Class == abi.ClassManaged
}
