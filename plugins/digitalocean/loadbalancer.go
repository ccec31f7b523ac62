package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var balancers = collection[apiBalancer]{"/v2/load_balancers", "load_balancer"}

const (
	balancerSuffix = "-api"
)

type apiBalancer struct {
	head
	IP            string        `json:"ip"`
	Status        string        `json:"status"`
	VPC           id            `json:"vpc_uuid"`
	Network       string        `json:"network"`
	Nodes         int           `json:"size_unit"`
	Tag           string        `json:"tag"`
	Droplets      []id          `json:"droplet_ids"`
	Rules         []forwarding  `json:"forwarding_rules"`
	HealthCheck   healthCheck   `json:"health_check"`
	ProxyProtocol bool          `json:"enable_proxy_protocol"`
	Firewall      balancerRules `json:"firewall"`
}

type forwarding struct {
	EntryProtocol  string `json:"entry_protocol"`
	EntryPort      int    `json:"entry_port"`
	TargetProtocol string `json:"target_protocol"`
	TargetPort     int    `json:"target_port"`
	Certificate    string `json:"certificate_id,omitempty"`
	Passthrough    bool   `json:"tls_passthrough,omitempty"`
}

func (f forwarding) isForAPI() bool { return f.EntryPort == sdk.APIPort }

type healthCheck struct {
	Protocol  string `json:"protocol"`
	Port      int    `json:"port"`
	Path      string `json:"path"`
	Interval  int    `json:"check_interval_seconds"`
	Timeout   int    `json:"response_timeout_seconds"`
	Healthy   int    `json:"healthy_threshold"`
	Unhealthy int    `json:"unhealthy_threshold"`
}

// balancerRules have entries "ip:ADDRESS" and "cidr:RANGE". With none to allow, all may connect.
type balancerRules struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

var (
	apiForwarding = forwarding{EntryProtocol: "tcp", EntryPort: sdk.APIPort, TargetProtocol: "tcp", TargetPort: sdk.APIPort}
	// An API server accepts connections well before it can answer, and after it has lost its etcd.
	apiHealthCheck = healthCheck{Protocol: "https", Port: sdk.APIPort, Path: "/readyz", Interval: 5, Timeout: 3, Healthy: 2, Unhealthy: 2}
)

type balancerSpec struct {
	Region   string    `json:"region,omitempty"`
	VPC      reference `json:"vpc,omitzero"`
	Internal bool      `json:"internal"`
	Nodes    int       `json:"nodes"`
	// Targets is the tag of its droplets.
	Targets string `json:"targets"`
	// Forwarding is the rule for the API server's port.
	Forwarding    forwarding  `json:"forwarding"`
	HealthCheck   healthCheck `json:"health_check"`
	ProxyProtocol bool        `json:"proxy_protocol"`
	From          []reference `json:"from"`
}

var ownBalancers = named[apiBalancer, balancerSpec]{from: balancers, suffixes: []string{balancerSuffix}, view: viewBalancer}

var loadBalancer = sdk.Kind[balancerSpec, outputs]{
	Name:    "load_balancer",
	Address: true,
	Uses:    []string{vpc.Name, tag.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "region", "vpc"),
		abi.Field{Name: "internal", Change: abi.ChangeReplace},
		abi.Field{Name: "nodes", Change: abi.ChangeUpdate},
		abi.Field{Name: "targets", Change: abi.ChangeUpdate},
		abi.Field{Name: "forwarding", Change: abi.ChangeUpdate},
		abi.Field{Name: "health_check", Change: abi.ChangeUpdate},
		abi.Field{Name: "proxy_protocol", Change: abi.ChangeUpdate},
		sdk.SharedSetField("from"),
	),
	Observe: ownBalancers.observe,
	Create:  createBalancer,
	Update:  updateBalancer,
	Delete:  func(w sdk.Write[balancerSpec, outputs]) (string, error) { return balancers.removeSlowly(w.Actual.ID) },
	Poll: balancers.pollEach(func(b apiBalancer) progress {
		if b.Status == "errored" && b.IP == "" {
			return progress{Err: sdk.Fatal("delete it in the control panel, and apply again", "DigitalOcean could not set up the %s", b.named("load balancer"))}
		}
		return ownBalancers.progress(b)
	}),
}

func viewBalancer(b apiBalancer) (item sdk.Item[balancerSpec, outputs]) {
	item.Spec = balancerSpec{Internal: b.Network == "INTERNAL", Nodes: b.Nodes, Targets: b.Tag, HealthCheck: b.HealthCheck, ProxyProtocol: b.ProxyProtocol}
	if i := slices.IndexFunc(b.Rules, forwarding.isForAPI); i >= 0 {
		item.Spec.Forwarding = b.Rules[i]
	}
	for _, entry := range b.Firewall.Allow {
		item.Spec.From = append(item.Spec.From, sdk.Known(addressIn(entry)))
	}
	// It has one address, which the nodes use too.
	if item.Outputs.Public, item.Outputs.Private = b.IP, b.IP; b.IP == "" || b.Status == "new" {
		item.Pending = string(b.ID)
	}
	return item
}

func addressIn(entry string) string {
	_, address, _ := strings.Cut(entry, ":")
	return plainAddress(address)
}

// settings are the members of a request that Slipway has a say in.
func (b apiBalancer) settings(want balancerSpec, unwanted []string) object {
	rules := balancerRules{Allow: []string{}, Deny: append([]string{}, b.Firewall.Deny...)}
	for _, entry := range b.Firewall.Allow {
		if address := addressIn(entry); !slices.Contains(unwanted, address) && !slices.Contains(want.From, sdk.Known(address)) {
			rules.Allow = append(rules.Allow, entry)
		}
	}
	for _, from := range want.From {
		kind := "ip:"
		if strings.Contains(from.Get(), "/") {
			kind = "cidr:"
		}
		rules.Allow = append(rules.Allow, kind+from.Get())
	}
	return object{
		"region": want.Region, "size_unit": want.Nodes, "tag": want.Targets, "health_check": want.HealthCheck, "enable_proxy_protocol": want.ProxyProtocol,
		"forwarding_rules": append(slices.DeleteFunc(b.Rules, forwarding.isForAPI), want.Forwarding), "firewall": rules,
	}
}

func createBalancer(w sdk.Write[balancerSpec, outputs]) (result, error) {
	all, err := balancers.all(nil)
	if err != nil {
		return result{}, err
	}
	name := nameFor(w.Cluster, w.Name)
	for _, b := range all {
		// A second one would have another address, which the cluster cannot move to.
		if b.Name != name && b.Tag == w.Spec.Targets && slices.ContainsFunc(b.Rules, forwarding.isForAPI) {
			return result{}, sdk.Fatal("if it is the cluster's own, give it back the name "+name, "the %s already leads to the API servers", b.named("load balancer"))
		}
	}
	body := apiBalancer{}.settings(w.Spec, nil)
	body["type"], body["vpc_uuid"], body["network"] = "REGIONAL", w.Spec.VPC, "EXTERNAL"
	if w.Spec.Internal {
		body["network"] = "INTERNAL"
	}
	return ownBalancers.create(w, body)
}

// updateBalancer sends back all that it reads, since what a PUT leaves out is reset.
func updateBalancer(w sdk.Write[balancerSpec, outputs]) (result, error) {
	path := balancers.at(id(w.Actual.ID))
	raw, err := collection[json.RawMessage](balancers).send("GET", path, nil)
	if err != nil {
		return result{}, err
	}
	var b apiBalancer
	var body object
	unwanted, err := sdk.Unwanted[string](w.Changes, "from")
	if err := cmp.Or(err, json.Unmarshal(raw, &b), json.Unmarshal(raw, &body)); err != nil {
		return result{}, err
	}
	// These cannot be written, or not along with the tag and the size.
	for _, member := range []string{"id", "ip", "ipv6", "status", "created_at", "droplet_ids", "size", "algorithm"} {
		delete(body, member)
	}
	maps.Copy(body, b.settings(w.Spec, unwanted))
	return ownBalancers.result(balancers.send("PUT", path, body))
}
