//go:build conformance

package anexiasim_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/anexiasim"
	"github.com/slipway/slipway/internal/conformance"
)

type (
	resource = anexiasim.Resource
	part     = anexiasim.Part
)

func (a *account) Plant(what conformance.Planting, c conformance.Cluster) error {
	const uid = "-3f2a9c1e-7b4d-4e8f-9a6b-0c5d1e2f3a4b"
	switch what {
	case conformance.Leftovers:
		a.addListener("http.web.default."+c.Name+"-"+c.ID, 80)
	case conformance.Volumes:
		a.Add(resource{Kind: anexiasim.KindVolume, Name: "pvc-" + c.ID + uid})
	case conformance.Blocker:
		// The cluster has no network of its own, so the stranger's machine is behind its back end.
		return a.edit(c, anexiasim.KindBackend, func(*resource) {}, func(id string) {
			a.Add(resource{Kind: anexiasim.KindServer, Name: "strangers", Part: part{Backend: id, IP: "10.0.3.200", Port: 6443}})
		})
	case conformance.Unrelated:
		a.addListener(c.Name+"-api", 443)
		a.addListener("http.web.default."+c.Name, 8080)
		for _, name := range []string{c.Name + "-cp-abcde", c.Name + "-database-replica12345"} {
			a.Add(resource{Kind: anexiasim.KindVM, Name: anexiasim.Customer + "-" + name})
		}
		a.Add(resource{Kind: anexiasim.KindVolume, Name: "pvc" + uid})
		a.Add(resource{Kind: anexiasim.KindVolume, Name: c.Name})
	case conformance.Tag:
		a.Edit(func(r *resource) bool {
			if strings.HasSuffix(r.Name, c.ID) {
				r.Tags = append(r.Tags, conformance.ForeignTag)
			}
			return true
		})
	default:
		return conformance.ErrNoSuchThing
	}
	return nil
}

// addListener adds the four parts, named as the CCM names those of a Service's port.
func (a *account) addListener(name string, port int) {
	backend := a.Add(resource{Kind: anexiasim.KindBackend, Name: name, Part: part{LoadBalancer: anexiasim.LoadBalancer, Mode: "tcp"}})
	frontend := a.Add(resource{Kind: anexiasim.KindFrontend, Name: name, Part: part{LoadBalancer: anexiasim.LoadBalancer, Mode: "tcp", DefaultBackend: backend}})
	a.Add(resource{Kind: anexiasim.KindBind, Name: "v4." + name, Part: part{Frontend: frontend, Address: anexiasim.BalancerAddress, Port: port}})
	a.Add(resource{Kind: anexiasim.KindServer, Name: "node." + name, Part: part{Backend: backend, IP: "10.0.3.100", Port: 30080}})
}

// edit changes the cluster's first resource of a kind, and then calls after, unless that is nil.
func (a *account) edit(c conformance.Cluster, kind string, change func(*resource), after func(id string)) error {
	var id string
	a.Edit(func(r *resource) bool {
		if id == "" && r.Kind == kind && strings.HasSuffix(r.Name, c.ID) {
			id = r.ID
			change(r)
		}
		return true
	})
	if id == "" {
		return fmt.Errorf("the cluster has no %s", kind)
	} else if after != nil {
		after(id)
	}
	return nil
}

// unrelated returns the first of a kind, which was planted before the cluster was made.
func (a *account) unrelated(kind string) string {
	all := a.Resources()
	if i := slices.IndexFunc(all, func(r resource) bool { return r.Kind == kind }); i >= 0 {
		return all[i].ID
	}
	return ""
}

func (a *account) Drifts() (drifts []conformance.Drift) {
	backend, frontend := a.unrelated(anexiasim.KindBackend), a.unrelated(anexiasim.KindFrontend)
	changes := map[string]func(*resource){
		"tags":            func(r *resource) { r.Tags = r.Tags[1:] },
		"deployed":        func(r *resource) { r.Part.Failed = true },
		"load_balancer":   func(r *resource) { r.Part.LoadBalancer = anexiasim.OtherLoadBalancer },
		"mode":            func(r *resource) { r.Part.Mode = "http" },
		"health_check":    func(r *resource) { r.Part.HealthCheck = "" },
		"default_backend": func(r *resource) { r.Part.DefaultBackend = backend },
		"frontend":        func(r *resource) { r.Part.Frontend = frontend },
		"backend":         func(r *resource) { r.Part.Backend = backend },
		"address":         func(r *resource) { r.Part.Address = "203.0.113.99" },
		"ip":              func(r *resource) { r.Part.IP = "10.0.3.99" },
		"port":            func(r *resource) { r.Part.Port = 8443 },
		"ssl":             func(r *resource) { r.Part.SSL = true },
		"check":           func(r *resource) { r.Part.Check = "disabled" },
	}
	for _, k := range []struct{ task, kind, fields string }{
		{"vm", anexiasim.KindVM, "tags"},
		{"backend", anexiasim.KindBackend, "tags deployed load_balancer mode health_check"},
		{"frontend", anexiasim.KindFrontend, "tags deployed load_balancer mode default_backend"},
		{"bind", anexiasim.KindBind, "tags deployed frontend address port ssl"},
		{"backend_server", anexiasim.KindServer, "tags deployed backend ip port check"},
	} {
		for field := range strings.FieldsSeq(k.fields) {
			drifts = append(drifts, conformance.Drift{
				Kind: k.task, Field: field, Do: func(c conformance.Cluster) error { return a.edit(c, k.kind, changes[field], nil) },
			})
		}
	}
	return drifts
}
