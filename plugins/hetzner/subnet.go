package main

import (
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type apiSubnet struct {
	Type    string `json:"type"`
	Range   string `json:"ip_range"`
	Zone    string `json:"network_zone"`
	Gateway string `json:"gateway,omitempty"`
}

type subnetSpec struct {
	Network reference `json:"network,omitzero"`
	Range   string    `json:"range"`
	Zone    string    `json:"zone"`
}

// A subnet has no labels and cannot be changed. It is known by its range, and is
// the cluster's if its network is.
var subnet = sdk.Kind[subnetSpec, outputs]{
	Name:   "subnet",
	Uses:   []string{network.Name},
	Fields: sdk.Fields(abi.ChangeCreateOnly, "network", "range", "zone"),
	Observe: func(cluster abi.Cluster, _ string) (page sdk.Page[subnetSpec, outputs], err error) {
		n, owner, err := networkOf(cluster)
		if s := n.subnet(sdk.NodeRange(cluster)); s != nil {
			page.Items = append(page.Items, sdk.Item[subnetSpec, outputs]{
				Owner: owner, ID: idText(n.ID) + ":" + s.Range,
				Spec: subnetSpec{Range: s.Range, Zone: s.Zone}, Outputs: outputs{ID: n.ID, Gateway: s.Gateway},
			})
		}
		return page, err
	},
	Create: func(w sdk.Write[subnetSpec, outputs]) (result, error) {
		id := idText(w.Spec.Network.Get())
		n, err := networks.get(id)
		if err != nil {
			return result{}, err
		}
		if s := n.subnet(w.Spec.Range); s != nil {
			return result{Outputs: outputs{ID: n.ID, Gateway: s.Gateway}}, nil
		}
		return networks.action(n.ID, "add_subnet", apiSubnet{Type: "cloud", Range: w.Spec.Range, Zone: w.Spec.Zone}).take(id, w.Resume)
	},
	Delete: func(w sdk.Write[subnetSpec, outputs]) (string, error) {
		n, err := networks.find(idText(w.Actual.Outputs.ID))
		if n.subnet(w.Actual.Spec.Range) == nil {
			return "", err
		}
		if err := n.requireEmpty(); err != nil {
			return "", err
		}
		reply, err := networks.action(n.ID, "delete_subnet", object{"ip_range": w.Actual.Spec.Range}).start()
		if isServiceError(err) {
			// Hetzner may still count servers that it no longer shows. A subnet is only
			// ever deleted before its network, which takes it along.
			return "", nil
		}
		return reply.deletion(), err
	},
	Poll: pollActions,
}

// subnet returns nil if there is none with that range, or no network.
func (n *apiNetwork) subnet(ipRange string) *apiSubnet {
	if n == nil {
		return nil
	}
	if i := slices.IndexFunc(n.Subnets, func(s apiSubnet) bool { return s.Range == ipRange }); i >= 0 {
		return &n.Subnets[i]
	}
	return nil
}

func inNodeRange(cluster abi.Cluster, ip string) bool {
	nodes, _ := netip.ParsePrefix(sdk.NodeRange(cluster)) // what is invalid contains nothing
	address, _ := netip.ParseAddr(ip)
	return nodes.Contains(address)
}
