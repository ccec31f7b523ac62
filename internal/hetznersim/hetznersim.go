// Package hetznersim simulates the part of Hetzner Cloud's API that Slipway and
// a cloud controller manager use.
//
// It follows the API as hcloud-go v2.52.0 knows it. The tests under the
// build tag conformance hold it and its callers to the API's OpenAPI description.
package hetznersim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

// BasePath is where the API lies: HCLOUD_ENDPOINT is the server's URL and this.
const BasePath = "/v1"

const requestsPerHour = 3600

// Options configure a [Cloud].
type Options struct {
	// Token is the project's token for reading and writing, and ReadOnlyToken,
	// if set, one for reading alone.
	Token, ReadOnlyToken string
	// Backend may be nil. Public addresses then come from a range that is
	// reserved for benchmarks.
	Backend Backend
}

// Conditions make a project harder to work with. The zero value is a kind one.
type Conditions struct {
	// PageSize caps every page below the API's own 50.
	PageSize int
	// Shuffle reorders the lists in the reply to a read, but for one that is sorted.
	Shuffle bool
	// Lag is how long a new resource is missing from lists.
	Lag time.Duration
	// MaxServers, if not nil, is the project's limit.
	MaxServers *int
	// SoldOut names a server type whose creation is accepted, and then fails.
	SoldOut string
	// Withdrawn names server types and images that only existing servers still have.
	Withdrawn []string
}

// Cloud is one project.
type Cloud struct {
	options Options
	mux     *http.ServeMux

	mu         sync.Mutex
	conditions Conditions
	lastID     int64
	actions    map[int64]*action
	running    []*action
	told       told
	exposed    []string

	servers       collection[*server]
	networks      collection[*network]
	firewalls     collection[*firewall]
	loadBalancers collection[*loadBalancer]
	sshKeys       collection[*sshKey]
	groups        collection[*placementGroup]
	volumes       collection[*volume]
}

// New returns an empty project.
func New(options Options) *Cloud {
	// IDs start beyond 32 bits, as Hetzner's may.
	c := &Cloud{options: options, mux: http.NewServeMux(), lastID: 1 << 33, actions: map[int64]*action{}}
	c.handle("/", func(*http.Request) (reply, error) { return reply{}, notFound("route") })
	c.routeCatalog()
	c.routeActions()
	c.routeServers()
	c.routeNetworks()
	c.routeFirewalls()
	c.routeLoadBalancers()
	c.routeSSHKeys()
	c.routePlacementGroups()
	c.routeVolumes()
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// Change alters the project's conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.conditions)
}

// Inventory lists all that exists as "KIND NAME", sorted, whatever the lag.
func (c *Cloud) Inventory() []string {
	var lines []string
	for _, r := range c.Resources() {
		lines = append(lines, r.Kind+" "+r.Name)
	}
	slices.Sort(lines)
	return lines
}

// Resource is something that exists.
type Resource struct {
	// Kind is the API's word for it, such as "load_balancer".
	Kind   string
	ID     int64
	Name   string
	Labels map[string]string
	// JSON is the resource as the API shows it.
	JSON json.RawMessage
	// UserData is a server's.
	UserData string
}

// Resources ends the running actions, and returns all that exists, whatever the lag.
func (c *Cloud) Resources() []Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(true)
	servers := c.servers.resources()
	for i, s := range c.servers.items {
		servers[i].UserData = s.userData
	}
	return slices.Concat(servers, c.networks.resources(), c.firewalls.resources(), c.loadBalancers.resources(),
		c.sshKeys.resources(), c.groups.resources(), c.volumes.resources())
}

// Exposed names the servers that were started with a public address and no firewall.
func (c *Cloud) Exposed() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.exposed)
}

// Do sends a request as another user of the project would, with no action left
// running before or after it. The body is JSON, and the path lies below [BasePath].
func (c *Cloud) Do(method, path, body string) (json.RawMessage, error) {
	c.settle()
	defer c.settle()
	r := httptest.NewRequest(method, BasePath+path, bytes.NewBufferString(body))
	r.Header.Set("Authorization", "Bearer "+c.options.Token)
	w := httptest.NewRecorder()
	c.ServeHTTP(w, r)
	if w.Code/100 != 2 {
		return nil, fmt.Errorf("%s %s: status %d: %s", method, path, w.Code, w.Body)
	}
	return w.Body.Bytes(), nil
}

func (c *Cloud) settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(true)
}

// members is a JSON object.
type members = map[string]any

type reply struct {
	status int
	body   members
}

type handler func(*http.Request) (reply, error)

func (c *Cloud) route(method, path string, h handler) { c.handle(method+" "+BasePath+path, h) }

func (c *Cloud) handle(pattern string, h handler) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		// A caller that stalls in mid-request must not hold the project's lock.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		status, body := c.answer(r, h)
		w.Header().Set("RateLimit-Limit", strconv.Itoa(requestsPerHour))
		w.Header().Set("RateLimit-Remaining", strconv.Itoa(requestsPerHour-1))
		if body != nil {
			w.Header().Set("Content-Type", "application/json")
		}
		w.WriteHeader(status)
		_, _ = w.Write(body) // the caller may have left
	})
}

func (c *Cloud) answer(r *http.Request, h handler) (int, []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out, err := c.call(r, h)
	if err != nil {
		failure, ok := errors.AsType[*apiError](err)
		if !ok {
			failure = fail(http.StatusInternalServerError, "server_error", "%v", err)
		}
		out = reply{failure.status, members{"error": failure}}
	}
	if out.body == nil {
		return out.status, nil
	}
	if c.conditions.Shuffle && r.Method == http.MethodGet {
		return out.status, shuffled(encode(out.body), r.URL.Query().Has("sort"))
	}
	return out.status, encode(out.body)
}

func (c *Cloud) call(r *http.Request, h handler) (reply, error) {
	switch token := r.Header.Get("Authorization"); {
	case token == "Bearer "+c.options.Token:
	case c.options.ReadOnlyToken == "" || token != "Bearer "+c.options.ReadOnlyToken:
		return reply{}, fail(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	case r.Method != http.MethodGet:
		return reply{}, fail(http.StatusForbidden, "forbidden", "not allowed because token is readonly")
	}
	c.advance(false)
	if err := c.tellBackend(); err != nil {
		return reply{}, err
	}
	out, err := h(r)
	if err != nil {
		return out, err
	}
	return out, c.tellBackend()
}

func (c *Cloud) newID() int64 {
	c.lastID++
	return c.lastID
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func decode[T any](r *http.Request) (in T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil && !errors.Is(err, io.EOF) {
		return in, fail(http.StatusBadRequest, "json_error", "invalid JSON: %v", err)
	}
	return in, nil
}

// with decodes the request's body for h.
func with[In any](h func(In) (reply, error)) handler {
	return func(r *http.Request) (reply, error) {
		in, err := decode[In](r)
		if err != nil {
			return reply{}, err
		}
		return h(in)
	}
}

// orEmpty makes JSON's [] of nil.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
