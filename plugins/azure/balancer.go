package main

import (
	"cmp"
	"maps"
	"path"

	"github.com/slipway/slipway/sdk"
)

// apiPart names Slipway's front end, pool, probe and rule in a load balancer. Other parts stay.
const apiPart = "api"

const poolPath = "/backendAddressPools/" + apiPart

type balancerSpec struct {
	common
	// PublicIP is set for a public load balancer, and the next three for an internal one.
	PublicIP link     `json:"publicIP,omitzero"`
	Subnet   string   `json:"subnet,omitempty"`
	IP       string   `json:"ip,omitempty"`
	Zones    []string `json:"zones,omitempty"`

	Probe probe      `json:"probe"`
	Rule  forwarding `json:"rule"`
}

type probe struct {
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
	Path     string `json:"requestPath"`
}

// forwarding names the other parts that a rule ties together.
type forwarding struct {
	Protocol     string `json:"protocol"`
	FrontendPort int    `json:"frontendPort"`
	BackendPort  int    `json:"backendPort"`
	Frontend     string `json:"frontend"`
	Pool         string `json:"pool"`
	Probe        string `json:"probe"`
}

var apiProbe, apiRule = probe{"Https", sdk.APIPort, "/readyz"}, forwarding{"Tcp", sdk.APIPort, sdk.APIPort, apiPart, apiPart, apiPart}

type balancerProperties struct {
	provisioning
	Frontends []part[configuration] `json:"frontendIPConfigurations"`
	Probes    []part[probe]         `json:"probes"`
	Rules     []part[struct {
		Protocol     string    `json:"protocol"`
		FrontendPort int       `json:"frontendPort"`
		BackendPort  int       `json:"backendPort"`
		Frontend     reference `json:"frontendIPConfiguration"`
		Pool         reference `json:"backendAddressPool"`
		Probe        reference `json:"probe"`
	}] `json:"loadBalancingRules"`
}

var loadBalancer = managed[balancerSpec, balancerProperties]{
	from: loadBalancers,
	view: func(s site, r resource[balancerProperties], c common) (balancerSpec, outputs) {
		frontend, rule := named(r.Properties.Frontends, apiPart), named(r.Properties.Rules, apiPart)
		return balancerSpec{
			common: c, PublicIP: sdk.Known(s.spell(publicIPs, frontend.PublicIP.ID)), Probe: named(r.Properties.Probes, apiPart),
			Rule: forwarding{rule.Protocol, rule.FrontendPort, rule.BackendPort, path.Base(rule.Frontend.ID), path.Base(rule.Pool.ID), path.Base(rule.Probe.ID)},
		}, outputs{IP: frontend.PrivateIP}
	},
	shape: shapeBalancer,
}.kind(sdk.Kind[balancerSpec, outputs]{
	Name: "load_balancer", Address: true, Uses: []string{apiIP.Name, network.Name},
	Fields: append(createOnly("subnet", "ip", "zones"), updated("publicIP", "probe", "rule")...),
})

func shapeBalancer(s site, w sdk.Write[balancerSpec, outputs], body object) error {
	spec, id, properties := w.Spec, s.id(loadBalancers, w.Name), child(body, "properties")
	child(body, "sku")["name"] = "Standard"
	entry(properties, "backendAddressPools", apiPart)

	frontend := entry(properties, "frontendIPConfigurations", apiPart)
	switch address := child(frontend, "properties"); {
	case spec.Subnet == "":
		refer(address, "publicIPAddress", spec.PublicIP.Get())
	case len(address) == 0:
		refer(address, "subnet", spec.Subnet)
		if address["privateIPAllocationMethod"] = "Dynamic"; spec.IP != "" {
			address["privateIPAllocationMethod"], address["privateIPAddress"] = "Static", spec.IP
		}
		if len(spec.Zones) > 0 {
			frontend["zones"] = spec.Zones
		}
	}

	check := child(entry(properties, "probes", apiPart), "properties")
	maps.Copy(check, object{"protocol": spec.Probe.Protocol, "port": spec.Probe.Port, "requestPath": spec.Probe.Path})
	check["intervalInSeconds"], check["probeThreshold"] = cmp.Or[any](check["intervalInSeconds"], 5), cmp.Or[any](check["probeThreshold"], 2)

	rule := child(entry(properties, "loadBalancingRules", apiPart), "properties")
	if len(rule) == 0 {
		// A watch can be silent for long. The way out is never this address.
		maps.Copy(rule, object{"idleTimeoutInMinutes": 30, "enableTcpReset": true, "disableOutboundSnat": spec.Subnet == ""})
	}
	maps.Copy(rule, object{"protocol": spec.Rule.Protocol, "frontendPort": spec.Rule.FrontendPort, "backendPort": spec.Rule.BackendPort})
	refer(rule, "frontendIPConfiguration", id+"/frontendIPConfigurations/"+spec.Rule.Frontend)
	refer(rule, "probe", id+"/probes/"+spec.Rule.Probe)
	if path.Base(text(rule["backendAddressPool"], "id")) != spec.Rule.Pool {
		delete(rule, "backendAddressPools") // Azure's copy of the member below
		refer(rule, "backendAddressPool", id+"/backendAddressPools/"+spec.Rule.Pool)
	}
	return nil
}
