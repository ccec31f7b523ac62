package main

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	balancers = collection[apiBalancer]{api: octavia, path: "/lbaas/loadbalancers", one: "loadbalancer"}
	listeners = collection[apiListener]{api: octavia, path: "/lbaas/listeners", one: "listener"}
	pools     = collection[apiPool]{api: octavia, path: "/lbaas/pools", one: "pool"}
	monitors  = collection[apiMonitor]{api: octavia, path: "/lbaas/healthmonitors", one: "healthmonitor"}
)

const (
	// ovn passes packets on as they are: it neither hides a client's address nor
	// filters by it, and it speaks no TLS.
	ovn = "ovn"
	// idleMS outlasts a quiet watch or exec, which the default of 50 s would cut.
	idleMS = 3_600_000
)

func balancerName(cluster abi.Cluster) string { return cluster.Name + "-api" }

type apiBalancer struct {
	head
	Status    string `json:"provisioning_status"`
	Address   string `json:"vip_address"`
	Port      string `json:"vip_port_id"`
	Listeners []byID `json:"listeners"`
	Pools     []byID `json:"pools"`
}

// locked holds while Octavia works on the load balancer or on any part of it, and
// answers every change with 409.
func (b apiBalancer) locked() bool { return strings.HasPrefix(b.Status, "PENDING_") }

func (b apiBalancer) usable() error {
	if b.Status != "ERROR" {
		return nil
	}
	return sdk.Fatal("have the cloud's operator fail it over, or if the cluster is new destroy it; then apply again",
		"the load balancer %s (ID %s) has the status ERROR, in which it takes no change", b.Name, b.ID)
}

type apiListener struct {
	head
	Protocol string   `json:"protocol"`
	Port     int      `json:"protocol_port"`
	Up       bool     `json:"admin_state_up"`
	Pool     string   `json:"default_pool_id"`
	Allowed  []string `json:"allowed_cidrs"`
}

type apiPool struct {
	head
	Monitor string `json:"healthmonitor_id"`
}

type apiMonitor struct {
	head
	Type string `json:"type"`
	Path string `json:"url_path"`
}

// parts are those of a load balancer that serve the API. One that is missing has no ID.
type parts struct {
	pool     apiPool
	listener apiListener
	monitor  apiMonitor
}

// firstOf returns the first of a load balancer's parts of which wanted holds.
func firstOf[T resource](c collection[T], ids []byID, wanted func(T) bool) (none T, err error) {
	for _, part := range ids {
		if found, err := c.find(part.ID); err != nil {
			return none, err
		} else if found != nil && wanted(*found) {
			return *found, nil
		}
	}
	return none, nil
}

func (b apiBalancer) pool(cluster abi.Cluster) (apiPool, error) {
	return firstOf(pools, b.Pools, func(p apiPool) bool { return p.belongsTo(cluster) })
}

func (b apiBalancer) parts(cluster abi.Cluster) (p parts, err error) {
	if p.pool, err = b.pool(cluster); err == nil && p.pool.Monitor != "" {
		p.monitor, err = firstOf(monitors, []byID{{p.pool.Monitor}}, func(apiMonitor) bool { return true })
	}
	if err == nil {
		p.listener, err = firstOf(listeners, b.Listeners, func(l apiListener) bool { return l.Port == sdk.APIPort && l.Protocol == "TCP" })
	}
	return p, err
}

func (p parts) listening() bool {
	return p.listener.Up && p.pool.ID != "" && p.listener.Pool == p.pool.ID
}

type monitorSpec struct {
	Type string `json:"type"`
	Path string `json:"path"`
}

func (m apiMonitor) spec() monitorSpec {
	if m.Type != "HTTPS" {
		return monitorSpec{Type: m.Type}
	}
	return monitorSpec{m.Type, m.Path}
}

type balancerSpec struct {
	tagged
	// Listening says that the API's port leads to the pool of control planes.
	Listening bool `json:"listening"`
	// From is empty to let all in.
	From    []string    `json:"from"`
	Monitor monitorSpec `json:"monitor"`

	Subnet   reference `json:"subnet,omitzero"`
	Provider string    `json:"provider,omitempty"`
	Flavor   string    `json:"flavor,omitempty"`
}

var loadBalancer = managed[apiBalancer, balancerSpec]{
	from: balancers,
	request: func(w sdk.Write[balancerSpec, outputs]) object {
		body := object{"vip_subnet_id": w.Spec.Subnet, "provider": w.Spec.Provider, "tags": tagsOf(w.Cluster)}
		if w.Spec.Flavor != "" {
			body["flavor_id"] = w.Spec.Flavor
		}
		return body
	},
	view: func(cluster abi.Cluster, b apiBalancer) (balancerSpec, outputs, error) {
		p, err := b.parts(cluster)
		return balancerSpec{tagged: tagged{b.Tags}, Listening: p.listening(), From: p.listener.Allowed, Monitor: p.monitor.spec()},
			outputs{Address: b.Address, Port: b.Port, Pool: p.pool.ID}, err
	},
	busy:   apiBalancer.locked,
	check:  func(_ sdk.Write[balancerSpec, outputs], b apiBalancer) error { return b.usable() },
	repair: completeBalancer,
}.kind(sdk.Kind[balancerSpec, outputs]{
	Name:    "load_balancer",
	Address: true,
	Uses:    []string{router.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "subnet", "provider", "flavor"),
		updatable("listening"), updatable("monitor"), sdk.SetField("from")),
	Poll: pollBalancers,
})

// completeBalancer takes one step, since each locks the load balancer for a while.
func completeBalancer(w sdk.Write[balancerSpec, outputs], b apiBalancer) (wait bool, err error) {
	p, err := b.parts(w.Cluster)
	spec, from := w.Spec, append([]string{}, w.Spec.From...)
	slices.Sort(from)
	switch {
	case err != nil:
	case p.pool.ID == "":
		_, err = pools.create(object{
			"name": b.Name, "description": b.Description, "loadbalancer_id": b.ID, "protocol": "TCP", "lb_algorithm": algorithmOf(spec.Provider),
		})
	case p.monitor.ID == "":
		body := object{"name": b.Name, "pool_id": p.pool.ID, "type": spec.Monitor.Type, "delay": 5, "timeout": 3, "max_retries": 2, "max_retries_down": 2}
		if spec.Monitor.Path != "" {
			body["url_path"] = spec.Monitor.Path
		}
		_, err = monitors.create(body)
	case p.monitor.spec() != spec.Monitor:
		err = monitors.remove(p.monitor.ID) // its type cannot be changed
	case p.listener.ID == "":
		body := object{"name": b.Name, "description": b.Description, "loadbalancer_id": b.ID, "protocol": "TCP", "protocol_port": sdk.APIPort, "default_pool_id": p.pool.ID}
		if spec.Provider != ovn {
			body["timeout_client_data"], body["timeout_member_data"] = idleMS, idleMS
		}
		if len(from) > 0 {
			body["allowed_cidrs"] = from
		}
		_, err = listeners.create(body)
	case !p.listening():
		err = listeners.change(p.listener.ID, object{"admin_state_up": true, "default_pool_id": p.pool.ID})
	case !slices.Equal(slices.Sorted(slices.Values(p.listener.Allowed)), from):
		err = listeners.change(p.listener.ID, object{"allowed_cidrs": from})
	default:
		return false, nil
	}
	return true, err
}

func algorithmOf(provider string) string {
	if provider == ovn {
		return "SOURCE_IP_PORT"
	}
	return "ROUND_ROBIN"
}

var pollBalancers = balancers.pollEach(func(id string, deleted bool, b *apiBalancer) progress {
	switch {
	case deleted && (b == nil || b.Status == "DELETED"):
		return progress{State: abi.PollDone}
	case b == nil:
		return progress{Err: balancers.gone(id)}
	case deleted && b.Status == "ERROR":
		return progress{Err: sdk.Fatal("run the command again, or ask the cloud's operator", "Octavia could not delete it")}
	case deleted, b.locked():
		return progress{}
	}
	return progress{State: abi.PollResume}
})
