// Package openstacksim simulates the parts of Keystone, Nova, Neutron, Glance,
// Octavia and Cinder that Slipway uses, for one project in one region.
//
// The tests under the build tag conformance hold it and its callers to the
// services' OpenAPI descriptions, and have gophercloud read from it.
package openstacksim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// Where each service lies.
const (
	Keystone = "/identity/v3"
	Nova     = "/compute/v2.1"
	Neutron  = "/network/v2.0"
	Glance   = "/image/v2"
	Octavia  = "/load-balancer/v2"
	Cinder   = "/volume/v3/" + Project
)

// What every cloud has.
const (
	Region          = "RegionOne"
	Project         = "6f70656e737461636b20342065766572"
	ExternalNetwork = "e0000000-0000-4000-8000-000000000001"
	// Microversion is the only one of Nova's that is served.
	Microversion = "2.67"

	otherProject = "0123456789abcdef0123456789abcdef"
)

// Conditions make a cloud harder to work with. The zero value is a kind one.
type Conditions struct {
	// PageSize caps every page.
	PageSize int
	// Shuffle reorders the sets within a resource. Lists are always in the order of random IDs.
	Shuffle bool
	// Lag is how long a new resource is missing from lists.
	Lag time.Duration
	// Slowness is how many more requests to a service it takes for its work to end.
	Slowness int
	// Quota limits the resources of a kind.
	Quota map[string]int
	// SoldOut names a flavor whose servers are accepted, and then fail.
	SoldOut string
	// Withdrawn names flavors and images that only existing servers still have.
	Withdrawn []string
	// Without lists the types of service that the catalog lacks.
	Without []string
	// OnlyOVN takes Octavia's provider amphora away.
	OnlyOVN bool
	// NoPortTags has Neutron drop the tags of a new port.
	NoPortTags bool
	// TokenUses, unless zero, is how many requests a token lasts for.
	TokenUses int
}

// Cloud is safe for concurrent use.
type Cloud struct {
	secret string
	mux    *http.ServeMux
	// These kinds are also made by other services.
	networks, ports, volumes *kind

	mu         sync.Mutex
	conditions Conditions
	items      []*item
	work       []*work
	// tokens counts the requests of each.
	tokens   map[string]int
	floating int
}

// work is what a service goes on with after it has answered.
type work struct {
	service string
	left    int
	finish  func()
}

// New returns an empty project. The secret is that of [ApplicationCredential], and [User]'s password.
func New(secret string) *Cloud {
	c := &Cloud{secret: secret, mux: http.NewServeMux(), tokens: map[string]int{}}
	c.mux.HandleFunc("POST "+Keystone+"/auth/tokens", c.login)
	for _, kinds := range [][]*kind{c.neutron(), c.nova(), c.octavia(), c.cinder()} {
		for _, k := range kinds {
			c.route(k)
		}
	}
	c.stock()
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if service := serviceOf(r.URL.Path); service != Keystone && !c.admits(r) {
		Refuse(w, Keystone, http.StatusUnauthorized, unauthorized)
	} else if service == Nova && r.Header.Get("OpenStack-API-Version") != "compute "+Microversion {
		Refuse(w, Nova, http.StatusNotAcceptable, "That version is not supported by the API.")
	} else {
		c.advance(service)
		c.mux.ServeHTTP(w, r)
	}
}

func serviceOf(path string) string {
	for _, service := range []string{Nova, Neutron, Glance, Octavia, Cinder} {
		if strings.HasPrefix(path, service+"/") {
			return service
		}
	}
	return Keystone
}

// later has a service finish something once a request has found it at work.
func (c *Cloud) later(service string, finish func()) {
	c.work = append(c.work, &work{service, 1 + c.conditions.Slowness, finish})
}

// advance counts a request to a service. With none it ends all work.
func (c *Cloud) advance(service string) {
	was := c.work
	c.work = nil
	for _, w := range was {
		if w.service == service {
			w.left--
		}
		if w.left < 0 || service == "" {
			w.finish()
		} else {
			c.work = append(c.work, w)
		}
	}
	if service == "" && len(c.work) > 0 {
		c.advance("") // one piece of work has begun another
	}
}

// Change alters the cloud's conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.conditions)
}

// Do makes a request as someone else in the project, and waits for its effect.
// It returns the reply, and the ID of the resource in it if there is one.
func (c *Cloud) Do(method, path, body string) (id string, reply []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance("")
	w := httptest.NewRecorder()
	c.mux.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
	c.advance("")
	if w.Code >= http.StatusBadRequest {
		return "", nil, fmt.Errorf("%s %s: status %d: %s", method, path, w.Code, w.Body)
	}
	var members map[string]struct{ ID string }
	_ = json.Unmarshal(w.Body.Bytes(), &members) // a list has no ID
	for _, member := range members {
		id = member.ID
	}
	return id, w.Body.Bytes(), nil
}

// Set changes members of a resource as no request could, such as its status.
func (c *Cloud) Set(id, members string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance("")
	for _, it := range c.items {
		if it.id() == id {
			var changes doc
			err := json.Unmarshal([]byte(members), &changes)
			maps.Copy(it.doc, changes)
			return err
		}
	}
	return errors.New("nothing has the ID " + id)
}

// Resource is something that exists.
type Resource struct {
	// Kind is the API's word for it, such as "loadbalancer".
	Kind, ID, Name, Description string
	// Path is where it is served.
	Path string
	Tags []string
	JSON json.RawMessage
	// UserData is a server's, decoded.
	UserData string
}

// Resources ends all work, and returns what exists, whatever the lag. A security
// group's rules are a part of it.
func (c *Cloud) Resources() (all []Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance("")
	for _, it := range c.items {
		if it.kind.stock || it.kind.one == "security_group_rule" {
			continue
		}
		text, _ := json.Marshal(it.view()) // it came from JSON
		all = append(all, Resource{
			Kind: it.kind.one, ID: it.id(), Name: it.text("name"), Description: it.text("description"), Tags: it.texts("tags"),
			Path: it.kind.service + strings.Replace(it.kind.path, "{parent}", it.parent, 1) + "/" + it.id(), JSON: text, UserData: it.userData,
		})
	}
	return all
}

// fault is a refusal. Neutron's message starts with its type and ": ".
type fault struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) *fault {
	return &fault{status, fmt.Sprintf(format, args...)}
}

// Refuse answers with an error, in the shape of the service that has the path.
func Refuse(w http.ResponseWriter, path string, status int, message string) {
	switch serviceOf(path + "/") {
	case Neutron:
		name, rest, typed := strings.Cut(message, ": ")
		if !typed {
			name, rest = "NeutronError", message
		}
		send(w, status, doc{"NeutronError": doc{"type": name, "message": rest, "detail": ""}})
	case Octavia:
		send(w, status, doc{"faultcode": "Client", "faultstring": message, "debuginfo": nil})
	case Keystone:
		send(w, status, doc{"error": doc{"code": status, "title": http.StatusText(status), "message": message}})
	default:
		names := map[int]string{400: "badRequest", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest", 429: "overLimit"}
		name, known := names[status]
		if !known {
			name = "computeFault"
		}
		send(w, status, doc{name: doc{"code": status, "message": message}})
	}
}

func send(w http.ResponseWriter, status int, body doc) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may have left
}

// handle serves a request whose body, if it has one, is a JSON object.
func (c *Cloud) handle(pattern string, status int, handler func(r *http.Request, body doc) (doc, *fault)) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body doc
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			Refuse(w, r.URL.Path, http.StatusBadRequest, "BadRequest: the body is no JSON object")
		} else if reply, f := handler(r, body); f != nil {
			Refuse(w, r.URL.Path, f.status, f.message)
		} else {
			send(w, status, reply)
		}
	})
}
