package main

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	ports       = collection[apiPort]{api: neutron, path: "/ports", one: "port"}
	floatingIPs = collection[apiFloatingIP]{api: neutron, path: "/floatingips", one: "floatingip"}
)

type apiPort struct {
	head
	Device      string    `json:"device_id"`
	DeviceOwner string    `json:"device_owner"`
	FixedIPs    []fixedIP `json:"fixed_ips"`
	Groups      []string  `json:"security_groups"`
	Secured     bool      `json:"port_security_enabled"`
}

type fixedIP struct {
	Subnet  string `json:"subnet_id"`
	Address string `json:"ip_address"`
}

type portSpec struct {
	tagged
	// Groups is shared with the CCM, which adds one for each Service.
	Groups  []reference `json:"security_groups"`
	Network reference   `json:"network,omitzero"`
	Subnet  reference   `json:"subnet,omitzero"`
}

// A port is made before its server, which so is in its security groups from the start.
var port = managed[apiPort, portSpec]{
	from: ports,
	request: func(w sdk.Write[portSpec, outputs]) object {
		// A release that drops these tags gets them in a second request.
		return object{"network_id": w.Spec.Network, "fixed_ips": []object{{"subnet_id": w.Spec.Subnet}}, "security_groups": w.Spec.Groups, "tags": tagsOf(w.Cluster)}
	},
	view: func(_ abi.Cluster, p apiPort) (spec portSpec, out outputs, _ error) {
		for _, ip := range p.FixedIPs {
			if out.Address == "" && !strings.Contains(ip.Address, ":") {
				out.Address = ip.Address
			}
		}
		return portSpec{tagged: tagged{p.Tags}, Groups: references(p.Groups)}, out, nil
	},
	repair: func(w sdk.Write[portSpec, outputs], p apiPort) (bool, error) {
		groups, changed := sdk.MergeSet(w.Changes, "security_groups", p.Groups, values(w.Spec.Groups))
		if !changed {
			return false, nil
		}
		body := object{"security_groups": groups}
		if !p.Secured {
			body["port_security_enabled"] = true // which only the network's owner may send
		}
		return false, ports.change(p.ID, body)
	},
}.kind(sdk.Kind[portSpec, outputs]{
	Name:   "port",
	Uses:   []string{router.Name, securityGroup.Name, serviceGroup.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "network", "subnet"), sdk.SharedSetField("security_groups")),
})

// noPorts refuses a deletion if a port is in its way.
func noPorts(cluster abi.Cluster, filter url.Values, inTheWay func(apiPort) bool) error {
	all, err := ports.all(filter)
	var names []string
	for _, p := range all {
		switch {
		case !inTheWay(p):
		case strings.HasPrefix(p.DeviceOwner, "compute:") && !p.belongsTo(cluster):
			names = append(names, "the server with the ID "+p.Device)
		default:
			names = append(names, fmt.Sprintf("the port %q (ID %s)", p.Name, p.ID))
		}
	}
	if err != nil {
		return err
	}
	return sdk.BlockedBy(names[:min(len(names), 20)])
}

type apiFloatingIP struct {
	head
	Address string `json:"floating_ip_address"`
	Port    string `json:"port_id"`
}

type floatingSpec struct {
	tagged
	Port            reference `json:"port"`
	ExternalNetwork string    `json:"external_network,omitempty"`
}

var (
	floatingIP = floatingKind("floating_ip", false, port.Name)
	apiAddress = floatingKind("api_address", true, loadBalancer.Name)
)

// floatingKind makes the kind of the load balancer's address, or that of the machines'.
func floatingKind(name string, ofAPI bool, uses string) sdk.Kind[floatingSpec, outputs] {
	return managed[apiFloatingIP, floatingSpec]{
		from:    floatingIPs,
		answers: func(cluster abi.Cluster, task string) bool { return ofAPI == (task == balancerName(cluster)) },
		request: func(w sdk.Write[floatingSpec, outputs]) object {
			return object{"floating_network_id": w.Spec.ExternalNetwork, "port_id": w.Spec.Port}
		},
		view: func(_ abi.Cluster, f apiFloatingIP) (floatingSpec, outputs, error) {
			return floatingSpec{tagged: tagged{f.Tags}, Port: sdk.Known(f.Port)}, outputs{Address: f.Address}, nil
		},
		repair: func(w sdk.Write[floatingSpec, outputs], f apiFloatingIP) (bool, error) {
			if f.Port == w.Spec.Port.Get() {
				return false, nil
			}
			return false, floatingIPs.change(f.ID, object{"port_id": w.Spec.Port})
		},
	}.kind(sdk.Kind[floatingSpec, outputs]{
		Name: name, Address: ofAPI, Uses: []string{uses},
		Fields: append(sdk.Fields(abi.ChangeCreateOnly, "external_network"), updatable("port")),
	})
}
