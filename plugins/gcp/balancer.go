package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The values of an address's type, and of a load balancer's scheme.
const internal, external = "INTERNAL", "EXTERNAL"

// addressSuffix follows the machine's name in that of its own address.
const addressSuffix = "-address"

type addressSpec struct {
	labelled
	Type       string `json:"addressType"`
	Subnetwork link   `json:"subnetwork,omitzero"`
}

func addressKind(name string, ofMachine bool) sdk.Kind[addressSpec, outputs] {
	return managed[addressSpec]{
		from: addresses, steps: []step[addressSpec]{relabel[addressSpec]},
		only: func(task string) bool { return strings.HasSuffix(task, addressSuffix) == ofMachine },
	}.kind(sdk.Kind[addressSpec, outputs]{
		Name: name, Address: !ofMachine, Uses: []string{subnetwork.Name}, Fields: append(createOnly("addressType", "subnetwork"), labelsField),
	})
}

var (
	// address is a load balancer's, and lets all the rest of that be made again.
	address = addressKind("address", false)
	// instanceAddress is that of a control plane with no load balancer. The one that
	// Google lends an instance would not outlast a stop.
	instanceAddress = addressKind("instance_address", true)
)

type healthCheckSpec struct {
	Type  string `json:"type"`
	HTTPS struct {
		Port int    `json:"port"`
		Path string `json:"requestPath"`
	} `json:"httpsHealthCheck"`
}

var healthCheck = managed[healthCheckSpec]{from: healthChecks}.kind(sdk.Kind[healthCheckSpec, outputs]{
	Name: "health_check", Fields: slices.Concat(createOnly("type"), sdk.Fields(abi.ChangeUpdate, "httpsHealthCheck")),
})

type endpointGroupSpec struct {
	Zone       string `json:"zone"`
	Type       string `json:"networkEndpointType"`
	Network    link   `json:"network"`
	Subnetwork link   `json:"subnetwork"`
}

// endpointGroup holds a zone's control planes. An instance group would not do: an instance
// can be in only one that is load-balanced, and the CCM wants it in its own.
var endpointGroup = managed[endpointGroupSpec]{from: endpointGroups}.kind(sdk.Kind[endpointGroupSpec, outputs]{
	Name: "endpoint_group", Uses: []string{subnetwork.Name}, Fields: createOnly("zone", "networkEndpointType", "network", "subnetwork"),
})

type backendServiceSpec struct {
	Scheme       string    `json:"loadBalancingScheme"`
	Protocol     string    `json:"protocol"`
	Network      link      `json:"network,omitzero"`
	HealthChecks []link    `json:"healthChecks"`
	Backends     []backend `json:"backends"`
}

type backend struct {
	Group link   `json:"group"`
	Mode  string `json:"balancingMode"`
}

var backendService = managed[backendServiceSpec]{from: backendServices}.kind(sdk.Kind[backendServiceSpec, outputs]{
	Name: "backend_service", Uses: []string{healthCheck.Name, endpointGroup.Name},
	Fields: append(createOnly("loadBalancingScheme", "protocol", "network"), sdk.SetField("healthChecks"), sdk.SetField("backends")),
})

type forwardingRuleSpec struct {
	labelled
	Scheme     string            `json:"loadBalancingScheme"`
	IP         sdk.Value[string] `json:"IPAddress"`
	Protocol   string            `json:"IPProtocol"`
	Ports      []string          `json:"ports"`
	Backend    link              `json:"backendService"`
	Subnetwork link              `json:"subnetwork,omitzero"`
}

var forwardingRule = managed[forwardingRuleSpec]{
	from: forwardingRules, steps: []step[forwardingRuleSpec]{relabel[forwardingRuleSpec]},
}.kind(sdk.Kind[forwardingRuleSpec, outputs]{
	Name: "forwarding_rule", Uses: []string{address.Name, backendService.Name},
	Fields: append(createOnly("loadBalancingScheme", "IPAddress", "IPProtocol", "ports", "backendService", "subnetwork"), labelsField),
})

func balancerName(cluster abi.Cluster, scheme string) string {
	return cluster.Name + "-api-" + strings.ToLower(scheme)
}

// addBalancers always adds an internal load balancer. Through a public one the nodes
// would come from their public addresses, which no firewall rule can stand for.
func (b *builder) addBalancers(zones []string) {
	cluster, tags := b.cluster, labelled{b.cluster.Tags}
	ready := healthCheckSpec{Type: "HTTPS"}
	ready.HTTPS.Port, ready.HTTPS.Path = sdk.APIPort, "/readyz"
	check := b.add(healthCheck.Task(cluster.Name+"-api", ready))
	var backends []backend
	for _, zone := range zones {
		backends = append(backends, backend{b.addGroup(zone), "CONNECTION"})
	}
	add := func(scheme string, network, subnetwork link) {
		name := balancerName(cluster, scheme)
		b.add(address.Task(name, addressSpec{tags, scheme, subnetwork}))
		service := b.add(backendService.Task(name, backendServiceSpec{scheme, "TCP", network, []link{check}, backends}))
		ip := sdk.Output[string](address.Ref(name), "ip")
		b.add(forwardingRule.Task(name, forwardingRuleSpec{tags, scheme, ip, "TCP", []string{strconv.Itoa(sdk.APIPort)}, service, subnetwork}))
	}
	add(internal, b.network, b.subnetwork)
	if cluster.API.LoadBalancer != abi.LoadBalancerInternal {
		add(external, link{}, link{})
	}
}

func (b *builder) addGroup(zone string) link {
	name := b.cluster.Name + "-api" + strings.TrimPrefix(zone, b.cloud.Region)
	return b.add(endpointGroup.Task(name, endpointGroupSpec{zone, "GCE_VM_IP", b.network, b.subnetwork}))
}
