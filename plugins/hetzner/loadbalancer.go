package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const loadBalancers collection[apiBalancer] = "load_balancer"

type apiBalancer struct {
	head
	Type struct {
		Name string `json:"name"`
	} `json:"load_balancer_type"`
	PublicNet struct {
		Enabled bool    `json:"enabled"`
		IPv4    address `json:"ipv4"`
	} `json:"public_net"`
	PrivateNet []link    `json:"private_net"`
	Services   []service `json:"services"`
	Targets    []target  `json:"targets"`
}

type address struct {
	IP string `json:"ip"`
}

type service struct {
	Protocol        string      `json:"protocol"`
	ListenPort      int         `json:"listen_port"`
	DestinationPort int         `json:"destination_port"`
	ProxyProtocol   bool        `json:"proxyprotocol"`
	HealthCheck     healthCheck `json:"health_check"`
}

type healthCheck struct {
	Protocol string    `json:"protocol"`
	Port     int       `json:"port"`
	Interval int       `json:"interval"`
	Timeout  int       `json:"timeout"`
	Retries  int       `json:"retries"`
	HTTP     httpCheck `json:"http,omitzero"`
}

type httpCheck struct {
	Domain string `json:"domain"`
	Path   string `json:"path"`
	TLS    bool   `json:"tls"`
}

// An API server accepts connections well before it can answer, and after it has lost its etcd.
var apiService = service{
	Protocol: "tcp", ListenPort: sdk.APIPort, DestinationPort: sdk.APIPort,
	HealthCheck: healthCheck{
		Protocol: "http", Port: sdk.APIPort, Interval: 5, Timeout: 3, Retries: 2,
		HTTP: httpCheck{Domain: "kubernetes", Path: "/readyz", TLS: true},
	},
}

// target is what a load balancer leads to, or a firewall applies to.
type target struct {
	Type     string   `json:"type"`
	Server   byID     `json:"server,omitzero"`
	Selector selector `json:"label_selector,omitzero"`
	IP       address  `json:"ip,omitzero"`
	Private  bool     `json:"use_private_ip,omitempty"`
}

type selector struct {
	Selector string `json:"selector"`
}

func controlPlanesOf(cluster abi.Cluster) target {
	return target{Type: "label_selector", Private: true, Selector: selector{sdk.LabelID + "=" + cluster.ID + "," + labelRole + "=" + string(abi.RoleControlPlane)}}
}

type balancerSpec struct {
	tagged
	attached
	Type     string `json:"type"`
	Location string `json:"location,omitempty"`
	Public   bool   `json:"public"`
	// Service is the one on the API server's port.
	Service service `json:"service,omitzero"`
	// Targets are not shared: any other would be sent the API server's traffic.
	Targets []target `json:"targets"`
}

var loadBalancer = managed[apiBalancer, balancerSpec]{
	from: loadBalancers,
	view: func(cluster abi.Cluster, b apiBalancer) (item sdk.Item[balancerSpec, outputs]) {
		item.Spec = balancerSpec{tagged: b.tagged(), Type: b.Type.Name, Public: b.PublicNet.Enabled, Service: b.apiService(), Targets: b.Targets}
		item.Spec.attached, item.Outputs.Private = attachedBy(cluster, b.PrivateNet)
		item.Outputs.Public = b.PublicNet.IPv4.IP
		return item
	},
	request: func(w sdk.Write[balancerSpec, outputs]) (object, error) {
		body := object{"load_balancer_type": w.Spec.Type, "location": w.Spec.Location, "services": []service{w.Spec.Service}}
		if !usesExistingNetwork(w.Cluster) {
			body["network"], body["public_interface"], body["targets"] = w.Spec.network(), w.Spec.Public, w.Spec.Targets
		}
		return body, nil
	},
	next: func(w sdk.Write[balancerSpec, outputs], b apiBalancer) (*step, error) {
		return b.towards(w.Cluster, w.Spec), nil
	},
}.kind(sdk.Kind[balancerSpec, outputs]{
	Address: true,
	Uses:    []string{subnet.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "location"),
		networksField,
		abi.Field{Name: "type", Change: abi.ChangeUpdate},
		abi.Field{Name: "public", Change: abi.ChangeUpdate},
		abi.Field{Name: "service", Change: abi.ChangeUpdate},
		sdk.SetField("targets"),
	),
})

func (b apiBalancer) apiService() service {
	if i := slices.IndexFunc(b.Services, func(s service) bool { return s.ListenPort == sdk.APIPort }); i >= 0 {
		return b.Services[i]
	}
	return service{}
}

// towards adds the target only once an internal load balancer's public side is closed.
func (b apiBalancer) towards(cluster abi.Cluster, want balancerSpec) *step {
	act := func(command string, body any) *step { return loadBalancers.action(b.ID, command, body) }
	for _, t := range b.Targets {
		if !slices.Contains(want.Targets, t) {
			t.Private = false // no member of this request
			return act("remove_target", t)
		}
	}
	switch {
	case !want.isAmong(b.PrivateNet):
		return act("attach_to_network", want.attachment(cluster))
	case want.Public && !b.PublicNet.Enabled:
		return act("enable_public_interface", nil)
	case !want.Public && b.PublicNet.Enabled:
		return act("disable_public_interface", nil)
	case b.apiService() == service{}:
		return act("add_service", want.Service)
	case b.apiService() != want.Service:
		return act("update_service", want.Service)
	case len(b.Targets) == 0:
		return act("add_target", want.Targets[0])
	case b.Type.Name != want.Type:
		return act("change_type", object{"load_balancer_type": want.Type})
	}
	return nil
}
