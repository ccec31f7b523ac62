package main

import (
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
)

// guestNIC is an interface as VMware Tools report it.
type guestNIC struct {
	// Device is negative for one that is no virtual hardware, such as a pod network's.
	Device    int      `select:"deviceConfigId"`
	Addresses []string `select:"ipAddress"`
	// Lengths are those of the addresses' prefixes.
	Lengths map[string]int `select:"ipConfig/ipAddress" key:"ipAddress" value:"prefixLength"`
}

// notOfNodes lists the ranges that a node has addresses in, none of which is its own.
func notOfNodes(cluster abi.Cluster) []string {
	ranges := slices.Concat(cluster.Network.Pods, cluster.Network.Services)
	if api, err := netip.ParseAddrPort(cluster.API.Address); err == nil {
		ranges = append(ranges, netip.PrefixFrom(api.Addr(), api.Addr().BitLen()).String())
	}
	return ranges
}

func prefixes(ranges []string) (all []netip.Prefix) {
	for _, text := range ranges {
		prefix, _ := netip.ParsePrefix(text) // the host has checked it
		all = append(all, prefix)
	}
	return all
}

// nodeAddress is empty until the guest reports one. Its guest.ipAddress will not do, which may be any of them.
func nodeAddress(cluster abi.Cluster, nics []guestNIC) (chosen string) {
	nodes, others := prefixes(cluster.Network.Nodes), prefixes(notOfNodes(cluster))
	for _, nic := range nics {
		for _, text := range nic.Addresses {
			address, _ := netip.ParseAddr(text)
			has := func(p netip.Prefix) bool { return p.Contains(address) }
			switch {
			case nic.Device < 0, !address.Is4(), !address.IsGlobalUnicast(), slices.ContainsFunc(others, has):
			case len(nodes) > 0 && !slices.ContainsFunc(nodes, has):
			case nic.Lengths[text] != address.BitLen():
				return text
			case chosen == "": // one with no subnet is more likely a virtual address, such as a Service's
				chosen = text
			}
		}
	}
	return chosen
}
