package main

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

func (m *modeller) checkVPC(inside form) error {
	all, err := vpcs.all(inside)
	if err != nil {
		return err
	} else if len(all) == 0 {
		return sdk.Fatal("correct vpc or region in [cloud]", "this account has no VPC %s in %s", m.cloud.VPC, m.cloud.Region)
	}
	ranges := append(all[0].Ranges, all[0].Range)
	for _, nodes := range m.cluster.Network.Nodes {
		if nodes != defaultRange && !slices.Contains(ranges, nodes) {
			return sdk.Fatal("remove network.nodes, or set it to that", "%s has the range %s, not %s", m.cloud.VPC, all[0].Range, nodes)
		}
	}
	for _, theirs := range ranges {
		for _, ours := range slices.Concat(m.cluster.Network.Pods, m.cluster.Network.Services) {
			a, _ := netip.ParsePrefix(theirs) // an invalid one overlaps nothing
			b, _ := netip.ParsePrefix(ours)
			if a.Overlaps(b) {
				return sdk.Fatal("set pods and services in [network] to ranges outside it", "%s overlaps %s, a range of %s", ours, theirs, m.cloud.VPC)
			}
		}
	}
	return nil
}

// existingSites sorts the subnets that the file names into zones.
func existingSites(cloud config, private bool, all []subnetFound, tables []routeTableFound) (sites []site, _ error) {
	for i, id := range slices.Concat(cloud.Subnets, cloud.PublicSubnets) {
		at := slices.IndexFunc(all, func(s subnetFound) bool { return s.ID == id })
		if at < 0 {
			return nil, sdk.Fatal("correct the subnets in [cloud]", "%s has no subnet %s", cloud.VPC, id)
		}
		forNodes, zone := i < len(cloud.Subnets), all[at].Zone
		mustBePublic := !forNodes || !private
		if mustBePublic && !isPublic(tables, id) {
			return nil, sdk.Fatal("name a subnet that has one; for nodes in private subnets, set private = true in [network]",
				"the subnet %s has no default route to an internet gateway", id)
		}
		if at = slices.IndexFunc(sites, func(s site) bool { return s.zone == zone }); at < 0 {
			at, sites = len(sites), append(sites, site{zone: zone})
		}
		s := &sites[at]
		if forNodes && !s.nodes.IsZero() || mustBePublic && !s.public.IsZero() {
			return nil, sdk.Fatal("name one subnet for each zone", "%s is a second subnet in %s", id, zone)
		}
		if forNodes {
			s.nodes = sdk.Known(id)
		}
		if mustBePublic {
			s.public = sdk.Known(id)
		}
	}
	return sites, nil
}

func isPublic(tables []routeTableFound, subnet string) bool {
	table, association := tableOf(tables, subnet)
	if association == "" {
		table, _ = tableOf(tables, "")
	}
	return strings.HasPrefix(table.gateway(), "igw-")
}
