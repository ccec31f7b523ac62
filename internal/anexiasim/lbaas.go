package anexiasim

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"go.anx.io/go-anxcloud/pkg/api/types"
	"go.anx.io/go-anxcloud/pkg/apis/common/gs"
	lbaas "go.anx.io/go-anxcloud/pkg/apis/lbaas/v1"
)

// Part holds the settings of a back end, a front end, a bind or a server.
type Part struct {
	LoadBalancer   string `json:"load_balancer,omitempty"`
	DefaultBackend string `json:"default_backend,omitempty"`
	Frontend       string `json:"frontend,omitempty"`
	Backend        string `json:"backend,omitempty"`
	Mode           string `json:"mode,omitempty"`
	HealthCheck    string `json:"health_check,omitempty"`
	Address        string `json:"address,omitempty"`
	IP             string `json:"ip,omitempty"`
	Port           int    `json:"port,omitempty"`
	SSL            bool   `json:"ssl,omitempty"`
	Check          string `json:"check,omitempty"`
	// Failed says that its deployment has.
	Failed bool `json:"failed,omitempty"`
}

// partKinds gives each kind's type in Anexia's client, and the one member by which its list is filtered.
var partKinds = map[string]struct {
	client types.RequestBodyHook
	parent string
}{
	KindBackend:  {&lbaas.Backend{}, "load_balancer"},
	KindFrontend: {&lbaas.Frontend{LoadBalancer: &lbaas.LoadBalancer{}, DefaultBackend: &lbaas.Backend{}}, "load_balancer"},
	KindBind:     {&lbaas.Bind{}, "frontend"},
	KindServer:   {&lbaas.Server{}, "backend"},
}

func (p Part) parent() string { return p.LoadBalancer + p.Frontend + p.Backend }

func (c *Cloud) serveParts() {
	c.handle("GET /LBaaS/v1/loadbalancer.json/{id}", func(r *http.Request) (any, error) {
		address, ok := map[string]string{LoadBalancer: BalancerAddress, OtherLoadBalancer: "10.0.8.10"}[r.PathValue("id")]
		if !ok {
			return nil, errNotFound
		}
		return object{"identifier": r.PathValue("id"), "name": "shared", "ip_address": address}, nil
	})
	for kind := range partKinds {
		path := " /LBaaS/v1/" + kind + ".json"
		one := func(method string, handler func(*http.Request, *Resource) (any, error)) {
			c.handle(method+path+"/{id}", func(r *http.Request) (any, error) {
				part, err := c.find(kind, r.PathValue("id"))
				if err != nil {
					return nil, err
				}
				return handler(r, part)
			})
		}
		c.handle("GET"+path, func(r *http.Request) (any, error) { return c.listParts(r, kind) }, "filters", "page", "limit")
		c.handle("POST"+path, func(r *http.Request) (any, error) {
			part := Resource{Kind: kind}
			if err := c.writePart(r, &part, ""); err != nil {
				return nil, err
			}
			part.deploying = lbaas.NewlyCreated.ID
			return c.showPart(c.add(part)), nil
		})
		one("GET", func(_ *http.Request, part *Resource) (any, error) {
			defer func() { part.deploying = "" }()
			return c.showPart(part), nil
		})
		one("PUT", func(r *http.Request, part *Resource) (any, error) {
			err := c.writePart(r, part, lbaas.Updating.ID)
			return c.showPart(part), err
		})
		one("DELETE", func(_ *http.Request, part *Resource) (any, error) {
			for _, other := range c.resources {
				if other.Part.parent() == part.ID || other.Part.DefaultBackend == part.ID {
					return nil, fmt.Errorf("it is not known what becomes of the %s %s, which uses it", other.Kind, other.Name)
				}
			}
			c.remove(part)
			return object{}, nil
		})
	}
}

func (c *Cloud) listParts(r *http.Request, kind string) (any, error) {
	filters, err := url.ParseQuery(r.URL.Query().Get("filters"))
	parent := filters.Get(partKinds[kind].parent)
	if filters.Del(partKinds[kind].parent); err != nil || len(filters) > 0 {
		return nil, fmt.Errorf("unknown filters %q", r.URL.Query().Get("filters"))
	}
	var all []entry
	for _, part := range c.listed(kind) {
		if parent == "" || part.Part.parent() == parent {
			all = append(all, entry{part.ID, part.Name})
		}
	}
	return paged(c, r, Nested, all)
}

// writePart wants the state that Anexia's client sends with such a request.
func (c *Cloud) writePart(r *http.Request, part *Resource, state string) error {
	exact, err := partKinds[part.Kind].client.FilterAPIRequestBody(types.ContextWithOperation(context.Background(), types.OperationCreate))
	if err != nil {
		return err
	}
	body, err := decode(r, exact)
	if err != nil {
		return err
	}
	var req struct {
		Name, State string
		Part
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	} else if req.State != state || req.Name == "" {
		return fmt.Errorf("want a name and the state %q", state)
	} else if err := c.checkPart(part.Kind, req.Part); err != nil {
		return err
	}
	req.Failed = c.FailDeployments
	part.Name, part.Part, part.deploying = req.Name, req.Part, state
	return nil
}

func (c *Cloud) checkPart(kind string, p Part) error {
	needs := func(field, kind, id string) error {
		if _, err := c.find(kind, id); err != nil {
			return invalid(field, "no such %s", kind)
		}
		return nil
	}
	if kind == KindBind || kind == KindServer {
		if _, err := netip.ParseAddr(p.Address + p.IP); err != nil || p.Port < 1 || p.Port > 65535 {
			return invalid("port", "an address and a port are required")
		}
		return needs(partKinds[kind].parent, partKinds[kind].parent, p.parent())
	}
	switch {
	case p.LoadBalancer != LoadBalancer && p.LoadBalancer != OtherLoadBalancer:
		return invalid("load_balancer", "no such load balancer")
	case !slices.Contains([]lbaas.Mode{lbaas.TCP, lbaas.HTTP}, lbaas.Mode(p.Mode)):
		return invalid("mode", "neither tcp nor http")
	case kind == KindFrontend:
		return needs("default_backend", KindBackend, p.DefaultBackend)
	}
	return nil
}

func (c *Cloud) showPart(r *Resource) object {
	state, p := lbaas.Deployed, r.Part
	if pending, ok := map[string]gs.State{lbaas.NewlyCreated.ID: lbaas.NewlyCreated, lbaas.Updating.ID: lbaas.Updating}[r.deploying]; ok {
		state = pending
	} else if p.Failed {
		state = lbaas.DeploymentError
	}
	reply := object{"identifier": r.ID, "name": r.Name, "state": object{"id": state.ID, "text": state.Text, "type": state.Type}}
	reply[partKinds[r.Kind].parent] = entry{ID: p.parent()}
	switch r.Kind {
	case KindBackend:
		reply["mode"], reply["health_check"] = p.Mode, p.HealthCheck
	case KindFrontend:
		reply["mode"], reply["default_backend"] = p.Mode, entry{ID: p.DefaultBackend}
	case KindBind:
		reply["address"], reply["port"], reply["ssl"] = p.Address, p.Port, p.SSL
	case KindServer:
		reply["ip"], reply["port"], reply["check"] = p.IP, p.Port, p.Check
	}
	return reply
}
