package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

// path is that of name in the inventory. Unless it starts with a slash, it is
// below one of the datacenter's folders: vm, host, datastore or network.
func (c config) path(top, name string) string {
	if !strings.HasPrefix(name, "/") {
		name = strings.Trim(c.Datacenter, "/") + "/" + top + "/" + name
	}
	return strings.Trim(name, "/")
}

// lookUp returns the zero ref if nothing is at the path.
func lookUp(path string) (ref, error) {
	return call[ref]("FindByInventoryPath", struct {
		method
		Path string `xml:"inventoryPath"`
	}{method{searchIndex}, path})
}

// find looks up what a key of the file names, which must have one of the types.
func find(key, path string, types ...string) (ref, error) {
	found, err := lookUp(path)
	switch {
	case err != nil:
	case found.ID == "":
		err = sdk.Fatal("correct "+key+" or cloud.datacenter, or let the user see it", "vCenter has nothing at /%s", path)
	case !slices.Contains(types, found.Type):
		err = sdk.Fatal("correct "+key, "/%s is a %s, and no %s", path, found.Type, types[0])
	}
	return found, err
}

// place is a [placement] as vCenter knows it.
type place struct {
	Pool      ref     `json:"pool"`
	Datastore ref     `json:"datastore"`
	Network   backing `json:"network"`
}

func (c config) place(p placement) (found place, err error) {
	const portGroup = "DistributedVirtualPortgroup"
	if found.Pool, err = find("resource_pool", c.path("host", p.ResourcePool), "ResourcePool", "ClusterComputeResource", "ComputeResource"); err != nil {
		return found, err
	}
	if found.Datastore, err = find("datastore", c.path("datastore", p.Datastore), "Datastore"); err != nil {
		return found, err
	}
	network, err := find("network", c.path("network", p.Network), "Network", portGroup)
	if err != nil {
		return found, err
	}
	const dvs = "config.distributedVirtualSwitch"
	q := ask(properties{"ComputeResource", []string{"resourcePool"}}, properties{"Network", []string{"name"}},
		properties{portGroup, []string{"key"}}, properties{"DistributedVirtualSwitch", []string{"uuid"}}).of(found.Pool).of(network)
	if network.Type == portGroup {
		q.below(network, dvs)
	}
	all, err := q.run()
	if err != nil {
		return found, err
	}
	found.Pool = ref{"ResourcePool", cmp.Or(all[found.Pool].text("resourcePool"), found.Pool.ID)}
	if network.Type != portGroup {
		found.Network = backing{Kind: backingNetwork, DeviceName: all[network].text("name"), Network: &network}
		return found, nil
	}
	for _, o := range all {
		if uuid := o.text("uuid"); uuid != "" {
			found.Network = backing{Kind: backingPort, Port: &port{uuid, all[network].text("key")}}
			return found, nil
		}
	}
	return found, sdk.Fatal("give the user the role Read-only on it", "the switch of the port group %s cannot be seen", p.Network)
}
