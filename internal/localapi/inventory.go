package localapi

import (
	"net/http"
	"net/netip"
	"slices"
)

// Inventory is everything that exists in one cloud.
type Inventory map[Kind][]Resource

// Find returns the named resource, or an error with status 404.
func (inv Inventory) Find(kind Kind, name string) (Resource, error) {
	for _, resource := range inv[kind] {
		if resource.Name == name {
			return resource, nil
		}
	}
	return Resource{}, Errorf(http.StatusNotFound, "%s/%s does not exist; run `slipway apply` to make what is missing", kind, name)
}

// Admit checks that a new resource fits in, and gives it its address: the
// range's first for the gateway, the second for the load balancer, and the
// lowest free one after those for a machine.
func (inv Inventory) Admit(kind Kind, spec Spec) (Resource, error) {
	if _, err := inv.Find(kind, spec.Name); err == nil {
		return Resource{}, Errorf(http.StatusConflict, "%s/%s exists already; choose another name", kind, spec.Name)
	}
	if kind == Networks {
		return Resource{Spec: spec, Address: spec.Range.Addr().Next()}, nil
	}
	network, err := inv.Find(Networks, spec.Network)
	if err != nil {
		return Resource{}, err
	}
	var taken []netip.Addr
	for _, member := range inv.on(network.Name, kind) {
		taken = append(taken, member.Address)
	}
	address := BalancerAddress(network.Range)
	if kind == LoadBalancers {
		if len(taken) > 0 {
			return Resource{}, Errorf(http.StatusConflict, "network %s has its one load balancer; delete that first", network.Name)
		}
		return Resource{Spec: spec, Address: address}, nil
	}
	// The range's last address is for broadcasts.
	for address = address.Next(); network.Range.Contains(address.Next()); address = address.Next() {
		if !slices.Contains(taken, address) {
			return Resource{Spec: spec, Address: address}, nil
		}
	}
	return Resource{}, Errorf(http.StatusInsufficientStorage, "%s has no free address; use fewer machines, or a cluster with a larger network.nodes", network.Range)
}

// CheckDelete refuses the deletion of a network that is in use.
func (inv Inventory) CheckDelete(kind Kind, name string) error {
	if kind != Networks {
		return nil
	}
	for _, user := range []Kind{Machines, LoadBalancers} {
		if members := inv.on(name, user); len(members) > 0 {
			return Errorf(http.StatusConflict, "network %s is in use by %s/%s; delete that first", name, user, members[0].Name)
		}
	}
	return nil
}

func (inv Inventory) on(network string, kind Kind) []Resource {
	return slices.DeleteFunc(slices.Clone(inv[kind]), func(r Resource) bool { return r.Network != network })
}

// BalancerAddress is the address that a network keeps for its load balancer.
func BalancerAddress(network netip.Prefix) netip.Addr { return network.Addr().Next().Next() }
