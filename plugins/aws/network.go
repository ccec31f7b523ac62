package main

import (
	"encoding/binary"
	"net/netip"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	wantedZones = 3
	// The VPC's range is cut into eighths. Each zone's nodes get one, and the last
	// is cut again for the public subnets beside private nodes.
	maxZones = 7
)

// network is where the cluster's machines go, whoever made it.
type network struct {
	vpc   ref
	sites []site
	// exits are the public addresses from which private nodes call, as ranges.
	exits []ref
}

// site is a zone's subnets. They are one and the same for public nodes.
type site struct {
	zone          string
	nodes, public ref
}

func eighth(whole netip.Prefix, index int) netip.Prefix {
	start, bits := whole.Addr().As4(), whole.Bits()+3
	binary.BigEndian.PutUint32(start[:], binary.BigEndian.Uint32(start[:])+uint32(index)<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(start), bits)
}

func publicName(cluster abi.Cluster, zone string) string { return cluster.Name + "-public-" + zone }

// ownNetwork adds a VPC with a public subnet in each zone. Private nodes get a
// second one there, whose own NAT gateway keeps one zone's failure from the others.
func (m *modeller) ownNetwork(zones []string) (n network, _ error) {
	cluster := m.cluster
	whole, problem := nodeRange(cluster)
	if problem != nil {
		return n, sdk.Fatal(problem.Mend, "%s", problem.Message)
	}
	n.vpc = m.add(vpc.Task(cluster.Name, vpcSpec{m.tags, whole.String(), true, true}))
	internet := m.add(gateway.Task(cluster.Name, gatewaySpec{m.tags, n.vpc}))
	publicRoutes := m.add(routeTable.Task(cluster.Name+"-public", routeTableSpec{m.tags, n.vpc, internet}))

	for slot, zone := range zones {
		nodes := eighth(whole, slot)
		public := nodes
		if cluster.Network.Private {
			public = eighth(eighth(whole, maxZones), slot)
		}
		s := site{zone: zone}
		s.public = m.add(subnet.Task(publicName(cluster, zone),
			subnetSpec{m.forCCM().with("kubernetes.io/role/elb", "1"), n.vpc, zone, public.String(), publicRoutes}))
		s.nodes = s.public
		if cluster.Network.Private {
			natName, name := cluster.Name+"-nat-"+zone, cluster.Name+"-private-"+zone
			exit := address.Task(natName, addressSpec{tagged: m.tags})
			way := m.add(nat.Task(natName, natSpec{m.tags, s.public, m.add(exit)}))
			routes := m.add(routeTable.Task(name, routeTableSpec{m.tags, n.vpc, way}))
			s.nodes = m.add(subnet.Task(name, subnetSpec{m.forCCM().with("kubernetes.io/role/internal-elb", "1"), n.vpc, zone, nodes.String(), routes}))
			n.exits = append(n.exits, outputOf(exit, "public_range"))
		}
		n.sites = append(n.sites, s)
	}
	return n, nil
}

// existingNetwork checks the user's VPC and subnets. They get no task, so that
// nothing can change or delete them.
func (m *modeller) existingNetwork() (n network, _ error) {
	n.vpc = sdk.Known(m.cloud.VPC)
	inside := where("vpc-id", m.cloud.VPC)
	if err := m.checkVPC(inside); err != nil {
		return n, err
	}
	all, err := subnets.all(inside)
	if err != nil {
		return n, err
	}
	tables, err := routeTables.all(inside)
	if err != nil {
		return n, err
	}
	if n.sites, err = existingSites(m.cloud, m.cluster.Network.Private, all, tables); err != nil {
		return n, err
	}
	if !m.cluster.Network.Private || !admitsNodesByAddress(m.cluster) {
		return n, nil
	}
	ways, err := nats.all(inside)
	for _, way := range ways {
		for _, ip := range way.PublicIPs {
			if way.alive() && ip != "" {
				n.exits = append(n.exits, sdk.Known(ip+"/32"))
			}
		}
	}
	return n, err
}
