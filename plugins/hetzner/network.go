package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const networks collection[apiNetwork] = "network"

type apiNetwork struct {
	head
	Subnets       []apiSubnet `json:"subnets"`
	Routes        []apiRoute  `json:"routes"`
	Servers       []int64     `json:"servers"`
	LoadBalancers []int64     `json:"load_balancers"`
}

type networkSpec struct {
	tagged
	// Range is not compared: it can only be widened, which harms no node.
	Range string `json:"range,omitempty"`
}

var ownNetwork = managed[apiNetwork, networkSpec]{
	from: networks,
	view: func(_ abi.Cluster, n apiNetwork) sdk.Item[networkSpec, outputs] {
		return sdk.Item[networkSpec, outputs]{Spec: networkSpec{tagged: n.tagged()}}
	},
	request: func(w sdk.Write[networkSpec, outputs]) (object, error) {
		return object{"ip_range": w.Spec.Range}, nil
	},
	// Hetzner would not refuse, but cut off whatever is attached.
	release: func(_ abi.Cluster, n apiNetwork) error { return n.requireEmpty() },
}

var network = ownNetwork.kind(sdk.Kind[networkSpec, outputs]{
	Fields: sdk.Fields(abi.ChangeCreateOnly, "range"),
	Observe: func(cluster abi.Cluster, cursor string) (sdk.Page[networkSpec, outputs], error) {
		page, err := ownNetwork.observe(cluster, cursor)
		if err != nil || cursor != "" || !usesExistingNetwork(cluster) {
			return page, err
		}
		n, owner, err := networkOf(cluster)
		if n != nil {
			// First, since the host keeps one item of an ID, and it may be a namesake's too.
			page.Items = slices.Insert(page.Items, 0, ownNetwork.item(cluster, *n, owner))
		}
		return page, err
	},
})

func usesExistingNetwork(cluster abi.Cluster) bool { return configOf(cluster).Network != "" }

// networkOf returns the cluster's network, whoever made it, or nil.
func networkOf(cluster abi.Cluster) (*apiNetwork, sdk.Owner, error) {
	if name := configOf(cluster).Network; name != "" {
		n, err := networks.lookUp(cmp.Or(cluster.Pins[pinNetwork], name), nil)
		return n, sdk.Owner{Name: cluster.Name, Class: abi.ClassReferenced}, err
	}
	own, err := networks.ours(cluster)
	for _, n := range own {
		return &n, sdk.Owner{Name: cluster.Name, Class: abi.ClassManaged, ClusterID: cluster.ID}, err
	}
	return nil, sdk.Owner{}, err
}

func (n apiNetwork) requireEmpty() error {
	machines, err := servers.named(n.Servers, func(s apiServer) bool { return s.Status != "deleting" })
	if err != nil {
		return err
	}
	balancers, err := loadBalancers.named(n.LoadBalancers, nil)
	if err := cmp.Or(err, sdk.BlockedBy(append(machines, balancers...))); err != nil {
		return err
	}
	if len(n.Servers)+len(n.LoadBalancers) > 0 {
		return sdk.Retry("what has been deleted is still attached to the network")
	}
	return nil
}

// link is a server's or a load balancer's place in a network.
type link struct {
	Network int64  `json:"network"`
	IP      string `json:"ip"`
}

// attached is the part of a spec that puts a server or a load balancer in the network.
type attached struct {
	Networks []reference `json:"networks"`
}

var networksField = sdk.SharedSetField("networks")

// attachedBy also returns the address in the cluster's subnet, if there is one.
func attachedBy(cluster abi.Cluster, links []link) (a attached, address string) {
	for _, l := range links {
		a.Networks = append(a.Networks, sdk.Known(l.Network))
		if inNodeRange(cluster, l.IP) {
			address = l.IP
		}
	}
	return a, address
}

func (a attached) network() int64 { return a.Networks[0].Get() }

func (a attached) isAmong(links []link) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.Network == a.network() })
}

// attachment is the body of attach_to_network. A creation cannot name the subnet,
// so only in the cluster's own network, which has just one, does that attach.
func (a attached) attachment(cluster abi.Cluster) object {
	return object{"network": a.network(), "ip_range": sdk.NodeRange(cluster)}
}
