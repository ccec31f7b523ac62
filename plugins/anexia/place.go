package main

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// place holds the identifiers of where the VMs are.
type place struct {
	Location string `json:"location,omitempty"`
	VLAN     string `json:"vlan,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
}

func nodeRange(cluster abi.Cluster) netip.Prefix {
	if len(cluster.Network.Nodes) == 0 {
		return netip.Prefix{}
	}
	nodes, _ := netip.ParsePrefix(cluster.Network.Nodes[0]) // the host has checked it
	return nodes
}

// place reads the VLAN in every plan. With another account's token that fails,
// where the cluster would otherwise seem to be gone.
func (c catalog) place() (p place, err error) {
	cloud := configOf(c.cluster)
	vlan, err := get[struct {
		Name         string `json:"name"`
		Provisioning bool   `json:"vm_provisioning"`
		Locations    []struct {
			ID   string `json:"identifier"`
			Code string `json:"code"`
		} `json:"locations"`
	}](below(pathVLANs, cloud.VLAN))
	if vlan == nil {
		return p, cmp.Or(err, sdk.Fatal("check the token's account, and that cloud.vlan is the VLAN's identifier and not its name", "the account has no VLAN %s", cloud.VLAN))
	}
	var codes []string
	for _, location := range vlan.Locations {
		if codes = append(codes, location.Code); strings.EqualFold(location.Code, cloud.Location) {
			p.Location = location.ID
		}
	}
	if p.Location == "" {
		return p, sdk.Fatal("set cloud.location to "+strings.Join(codes, " or "), "the VLAN %s is not in the location %s", vlan.Name, cloud.Location)
	}
	p.VLAN = cloud.VLAN
	p.Prefix, err = c.Choose("prefix", func() (string, error) {
		if !vlan.Provisioning {
			return "", sdk.Fatal("switch on its VM provisioning in the Anexia Engine", "the VLAN %s takes no VMs", vlan.Name)
		}
		return findPrefix(nodeRange(c.cluster), entry{cloud.VLAN, vlan.Name})
	})
	return p, err
}

// findPrefix allows for a private range that several VLANs have.
func findPrefix(nodes netip.Prefix, vlan entry) (string, error) {
	prefixes, err := list[entry](pathPrefixes, nil)
	if err != nil {
		return "", err
	}
	for _, candidate := range prefixes {
		if candidate.Name != nodes.String() {
			continue
		}
		prefix, err := get[struct {
			VLANs []entry `json:"vlans"`
		}](below(pathPrefixes, candidate.ID))
		if err != nil {
			return "", err
		} else if prefix == nil || !slices.ContainsFunc(prefix.VLANs, func(e entry) bool { return e.ID == vlan.ID }) {
			continue
		}
		if !nodes.Addr().IsPrivate() {
			sdk.Logf(abi.LogWarn, "%s is public, and Anexia's API has no firewall: every port of the nodes is open unless you filter it yourself", nodes)
		}
		return candidate.ID, nil
	}
	return "", sdk.Fatal("set network.nodes to one of its IPv4 prefixes", "the VLAN %s has no prefix %s", vlan.Name, nodes)
}

// apiAddress chooses once where the load balancer listens for the API servers.
func (c catalog) apiAddress() (string, error) {
	cloud := configOf(c.cluster)
	return c.Choose(pinAPIAddress, func() (string, error) {
		balancer, err := get[struct {
			Name    string `json:"name"`
			Address string `json:"ip_address"`
		}](below(pathBalancers, cloud.LoadBalancer))
		if balancer == nil {
			return "", cmp.Or(err, sdk.Fatal("check that cloud.load_balancer is its identifier and not its name", "the account has no load balancer %s", cloud.LoadBalancer))
		}
		address, err := netip.ParseAddr(cmp.Or(cloud.APIAddress, balancer.Address))
		switch {
		case err != nil || !address.Is4():
			return "", sdk.Fatal("set cloud.api_address to one that it listens on", "the load balancer %s has no IPv4 address, but %q", balancer.Name, balancer.Address)
		case c.cluster.API.LoadBalancer == abi.LoadBalancerInternal && !address.IsPrivate():
			return "", sdk.Fatal(`set cloud.api_address to a private one that it listens on, or api.load_balancer to "public"`,
				"the load balancer's address %s is not private, so the API servers would be open to all", address)
		}
		// The host has more to say about a namesake, which may be this cluster with its state lost.
		return address.String(), checkPortIsFree(cloud.LoadBalancer, address.String(), cloud.apiPort(), func(name string) bool {
			_, known := ownerOf(c.cluster, name)
			return known
		})
	})
}
