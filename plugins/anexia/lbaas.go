package main

import (
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// part is a kind of a load balancer's configuration, by the Engine's word for it.
type part string

const (
	backends  part = "backend"
	frontends part = "frontend"
	binds     part = "bind"
	servers   part = "server"
)

func (p part) path() string { return "/LBaaS/v1/" + string(p) + ".json" }

// all shows only names and identifiers. With no load balancer in the file it asks
// nothing, so that the token needs no rights to LBaaS.
func (p part) all(cluster abi.Cluster) ([]entry, error) {
	if configOf(cluster).LoadBalancer == "" {
		return nil, nil
	}
	return list[entry](p.path(), nil)
}

// of lists those that belong to a load balancer, a front end or a back end.
func (p part) of(parent, id string) ([]entry, error) {
	return list[entry](p.path(), url.Values{"filters": {url.Values{parent: {id}}.Encode()}})
}

func (p part) get(id string) (*apiPart, error) { return get[apiPart](below(p.path(), id)) }

// apiPart has the members of all four kinds.
type apiPart struct {
	entry
	State struct {
		ID   string `json:"id"`
		Type *int   `json:"type"`
	} `json:"state"`
	LoadBalancer   entry  `json:"load_balancer"`
	DefaultBackend entry  `json:"default_backend"`
	Frontend       entry  `json:"frontend"`
	Backend        entry  `json:"backend"`
	Mode           string `json:"mode"`
	HealthCheck    string `json:"health_check"`
	Address        string `json:"address"`
	IP             string `json:"ip"`
	Port           int    `json:"port"`
	SSL            *bool  `json:"ssl"`
	Check          string `json:"check"`
}

// stateUpdating has the Engine deploy a part again. Its type says that all is well.
const stateUpdating = "0"

func (a apiPart) failed() bool { return a.State.Type != nil && *a.State.Type == 0 }

func (a apiPart) deploying() bool {
	return !a.failed() && (a.State.ID == stateUpdating || a.State.Type != nil && *a.State.Type == 2)
}

// settings are the members of a request, of which each kind has a few.
type settings struct {
	LoadBalancer   string            `json:"load_balancer,omitempty"`
	DefaultBackend sdk.Value[string] `json:"default_backend,omitzero"`
	Frontend       sdk.Value[string] `json:"frontend,omitzero"`
	Backend        sdk.Value[string] `json:"backend,omitzero"`
	Mode           string            `json:"mode,omitempty"`
	HealthCheck    string            `json:"health_check,omitempty"`
	Address        string            `json:"address,omitempty"`
	IP             sdk.Value[string] `json:"ip,omitzero"`
	Port           int               `json:"port,omitempty"`
	SSL            *bool             `json:"ssl,omitempty"`
	Check          string            `json:"check,omitempty"`
}

type partSpec struct {
	Tags     []string `json:"tags"`
	Deployed bool     `json:"deployed"`
	settings
}

type (
	partKind  = sdk.Kind[partSpec, outputs]
	partWrite = sdk.Write[partSpec, outputs]
)

type partRequest struct {
	Name  string `json:"name"`
	State string `json:"state,omitempty"`
	settings
}

// The way to the API servers: a bind gives the front end its address, and the back
// end has a server for each control plane.
var (
	backend       = backends.kind(partKind{Name: "backend"}, "load_balancer", "mode", "health_check")
	frontend      = frontends.kind(partKind{Name: "frontend", Uses: []string{backend.Name}}, "load_balancer", "mode", "default_backend")
	bind          = binds.kind(partKind{Name: "bind", Address: true, Uses: []string{frontend.Name}}, "frontend", "address", "port", "ssl")
	backendServer = servers.kind(partKind{Name: "backend_server", Uses: []string{backend.Name, vm.Name}}, "backend", "ip", "port", "check")
)

func (p part) kind(k partKind, members ...string) partKind {
	k.Fields = append(sdk.Fields(abi.ChangeUpdate, append(members, "deployed")...), tagsField)
	k.Observe, k.Create, k.Update = p.observe, p.create, p.update
	k.Delete = func(w partWrite) (string, error) { return p.remove(w.Cluster, w.Actual.ID) }
	k.Poll = func(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
		return pollParts(p.path(), tokens)
	}
	return k
}

// observe takes two requests for each of the cluster's, which has at most one
// for each control plane.
func (p part) observe(cluster abi.Cluster, _ string) (page sdk.Page[partSpec, outputs], err error) {
	entries, err := p.all(cluster)
	for _, e := range entries {
		owner, ok := ownerOf(cluster, e.Name)
		if !ok || !strings.HasSuffix(owner.Name, apiSuffix) {
			continue
		}
		item := sdk.Item[partSpec, outputs]{Owner: owner, ID: e.ID}
		if owner.Class == abi.ClassManaged {
			a, err := p.get(e.ID)
			if err != nil {
				return page, err
			} else if a == nil {
				continue
			}
			item.Spec, item.Outputs = a.spec(), outputs{a.ID, a.Address}
			if item.Spec.Tags, err = tagsOf(e.ID); err != nil {
				return page, err
			}
			if a.deploying() {
				item.Pending = e.ID
			}
		}
		page.Items = append(page.Items, item)
	}
	return page, err
}

func (a apiPart) spec() partSpec {
	known := func(text string) (v sdk.Value[string]) {
		if text != "" {
			v = sdk.Known(text)
		}
		return v
	}
	return partSpec{Deployed: !a.failed(), settings: settings{
		LoadBalancer: a.LoadBalancer.ID, DefaultBackend: known(a.DefaultBackend.ID), Frontend: known(a.Frontend.ID), Backend: known(a.Backend.ID),
		Mode: a.Mode, HealthCheck: a.HealthCheck, Address: a.Address, IP: known(a.IP), Port: a.Port, SSL: a.SSL, Check: a.Check,
	}}
}

func (p part) create(w partWrite) (result sdk.Result[outputs], err error) {
	name := cloudName(w.Cluster, w.Name)
	switch {
	case p == servers && w.Spec.IP.Get() == "":
		err = noAddress(w.Cluster, strings.TrimSuffix(w.Name, apiSuffix))
	case p == binds:
		err = checkPortIsFree(configOf(w.Cluster).LoadBalancer, w.Spec.Address, w.Spec.Port, func(other string) bool { return other == name })
	}
	var made entry
	if err == nil {
		err = api.JSON("POST", p.path(), partRequest{Name: name, settings: w.Spec.settings}, &made)
	}
	if err != nil {
		return result, err
	} else if made.ID == "" {
		return result, sdk.Retry("Anexia did not tell the identifier of the %s %s", p, name)
	}
	return sdk.Result[outputs]{Pending: made.ID}, retag(made.ID, nil, w.Spec.Tags, nil)
}

func (p part) update(w partWrite) (sdk.Result[outputs], error) {
	result := sdk.Result[outputs]{Outputs: w.Actual.Outputs}
	// The Engine may tell no address of a VM that is off, which must not stop its repair.
	if p == servers && w.Spec.IP.Get() == "" {
		w.Spec.IP = w.Actual.Spec.IP
		w.Changes = slices.DeleteFunc(w.Changes, func(c abi.FieldChange) bool { return c.Field == "ip" })
	}
	err := retag(w.Actual.ID, w.Actual.Spec.Tags, w.Spec.Tags, w.Changes)
	if err == nil && slices.ContainsFunc(w.Changes, func(c abi.FieldChange) bool { return c.Field != tagsField.Name }) {
		result.Pending = w.Actual.ID
		err = api.JSON("PUT", below(p.path(), w.Actual.ID), partRequest{cloudName(w.Cluster, w.Name), stateUpdating, w.Spec.settings}, nil)
	}
	return result, err
}

// pollParts follows deployments, whose token is the identifier, and deletions.
func pollParts(path string, tokens []string) ([]sdk.Progress[outputs], error) {
	results := make([]sdk.Progress[outputs], len(tokens))
	for i, token := range tokens {
		id, deleted := strings.CutPrefix(token, awaitDeletion)
		switch a, err := get[apiPart](below(path, id)); {
		case err != nil:
			return nil, err
		case deleted && a == nil:
			results[i].State = abi.PollDone
		case deleted || a == nil || a.deploying():
		case a.failed():
			results[i].Err = sdk.Fatal("look at the load balancer in the Anexia Engine, and apply again to have it deployed afresh", "Anexia could not deploy %s (%s)", a.Name, id)
		default:
			results[i] = sdk.Progress[outputs]{State: abi.PollDone, Outputs: outputs{id, a.Address}}
		}
	}
	return results, nil
}
