package main

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	networks = collection[apiNetwork]{api: neutron, path: "/networks", one: "network"}
	subnets  = collection[apiSubnet]{api: neutron, path: "/subnets", one: "subnet"}
	routers  = collection[apiRouter]{api: neutron, path: "/routers", one: "router"}
)

type apiNetwork struct {
	head
	Subnets []string `json:"subnets"`
}

var network = managed[apiNetwork, tagged]{
	from:    networks,
	request: func(sdk.Write[tagged, outputs]) object { return object{} },
	view:    func(_ abi.Cluster, n apiNetwork) (tagged, outputs, error) { return tagged{n.Tags}, outputs{}, nil },
	// Neutron would delete another's subnet along with the network.
	release: func(_ abi.Cluster, n apiNetwork) error {
		if len(n.Subnets) > 0 {
			return sdk.BlockedBy([]string{"the subnet " + some(n.Subnets)})
		}
		return nil
	},
}.kind(sdk.Kind[tagged, outputs]{Name: "network"})

type apiSubnet struct {
	head
	Network    string   `json:"network_id"`
	Range      string   `json:"cidr"`
	DNSServers []string `json:"dns_nameservers"`
}

type subnetSpec struct {
	tagged
	DNSServers []string  `json:"dns_servers,omitempty"`
	Network    reference `json:"network,omitzero"`
	Range      string    `json:"range,omitempty"`
}

var subnet = managed[apiSubnet, subnetSpec]{
	from: subnets,
	request: func(w sdk.Write[subnetSpec, outputs]) object {
		return object{"network_id": w.Spec.Network, "cidr": w.Spec.Range, "ip_version": 4, "dns_nameservers": append([]string{}, w.Spec.DNSServers...)}
	},
	view: func(_ abi.Cluster, s apiSubnet) (subnetSpec, outputs, error) {
		return subnetSpec{tagged: tagged{s.Tags}, DNSServers: s.DNSServers}, outputs{}, nil
	},
	repair: func(w sdk.Write[subnetSpec, outputs], s apiSubnet) (bool, error) {
		if resolvers, changed := sdk.MergeSet(w.Changes, "dns_servers", s.DNSServers, w.Spec.DNSServers); changed {
			return false, subnets.change(s.ID, object{"dns_nameservers": resolvers})
		}
		return false, nil
	},
	release: func(cluster abi.Cluster, s apiSubnet) error { return s.vacated(cluster, "") },
}.kind(sdk.Kind[subnetSpec, outputs]{
	Name:   "subnet",
	Uses:   []string{network.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "network", "range"), sdk.SharedSetField("dns_servers")),
})

// vacated names what is in the subnet, other than Neutron's own services and a router.
func (s apiSubnet) vacated(cluster abi.Cluster, routerID string) error {
	return noPorts(cluster, url.Values{"network_id": {s.Network}}, func(p apiPort) bool {
		return slices.ContainsFunc(p.FixedIPs, func(ip fixedIP) bool { return ip.Subnet == s.ID }) &&
			p.DeviceOwner != "network:dhcp" && p.DeviceOwner != "network:distributed" && (routerID == "" || p.Device != routerID)
	})
}

type apiRouter struct {
	head
	Gateway struct {
		Network string `json:"network_id"`
	} `json:"external_gateway_info"`
}

// subnets returns the IDs of those that the router has an interface in.
func (r apiRouter) subnets() (ids []string, err error) {
	interfaces := []string{"network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface"}
	all, err := ports.all(url.Values{"device_id": {r.ID}})
	for _, p := range all {
		for _, ip := range p.FixedIPs {
			if slices.Contains(interfaces, p.DeviceOwner) {
				ids = append(ids, ip.Subnet)
			}
		}
	}
	return ids, err
}

type routerSpec struct {
	tagged
	ExternalNetwork string      `json:"external_network"`
	Subnets         []reference `json:"subnets"`
}

func (s routerSpec) gateway() object {
	return object{"external_gateway_info": object{"network_id": s.ExternalNetwork}}
}

var router = managed[apiRouter, routerSpec]{
	from:    routers,
	request: func(w sdk.Write[routerSpec, outputs]) object { return w.Spec.gateway() },
	view: func(_ abi.Cluster, r apiRouter) (routerSpec, outputs, error) {
		ids, err := r.subnets()
		return routerSpec{tagged{r.Tags}, r.Gateway.Network, references(ids)}, outputs{}, err
	},
	repair: func(w sdk.Write[routerSpec, outputs], r apiRouter) (bool, error) {
		ids, err := r.subnets()
		if err == nil && r.Gateway.Network != w.Spec.ExternalNetwork {
			err = routers.change(r.ID, w.Spec.gateway())
		}
		if wanted := w.Spec.Subnets[0].Get(); err == nil && !slices.Contains(ids, wanted) {
			err = neutron.JSON("PUT", routers.at(r.ID)+"/add_router_interface", object{"subnet_id": wanted}, nil)
		}
		return false, err
	},
	release: disconnect,
}.kind(sdk.Kind[routerSpec, outputs]{
	Name:   "router",
	Uses:   []string{subnet.Name},
	Fields: []abi.Field{updatable("external_network"), sdk.SharedSetField("subnets")},
})

// disconnect takes the cluster's subnet from its router, unless that would cut someone off.
func disconnect(cluster abi.Cluster, r apiRouter) error {
	ids, err := r.subnets()
	for _, id := range ids {
		s, err := subnets.get(id)
		if err == nil && !s.belongsTo(cluster) {
			err = sdk.BlockedBy([]string{"the subnet " + cmp.Or(s.Name, "with no name") + " (ID " + id + ")"})
		} else if err == nil {
			err = s.vacated(cluster, r.ID)
		}
		if err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := neutron.JSON("PUT", routers.at(r.ID)+"/remove_router_interface", object{"subnet_id": id}, nil); sdk.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return err
}

func references(ids []string) (all []reference) {
	for _, id := range ids {
		all = append(all, sdk.Known(id))
	}
	return all
}

func values(references []reference) (ids []string) {
	for _, r := range references {
		ids = append(ids, r.Get())
	}
	return ids
}
