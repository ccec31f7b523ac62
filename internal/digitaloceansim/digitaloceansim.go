// Package digitaloceansim simulates the part of DigitalOcean's API that Slipway uses.
//
// It refuses members that it does not know. The tests under the build tag
// conformance also hold it and its callers to the API's OpenAPI description.
package digitaloceansim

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

// Options configure a [Cloud].
type Options struct {
	// Token has full access, and ReadOnlyToken, if set, may only read.
	Token, ReadOnlyToken string
}

// Conditions make a team harder to work with. The zero value is a kind one.
type Conditions struct {
	// PageSize caps every page below the API's own 200.
	PageSize int
	// Shuffle reorders the lists inside each resource that is read.
	Shuffle bool
	// Lag is how long a new resource is missing from lists.
	Lag time.Duration
	// LimitKeyLists allows ten lists of SSH keys a minute, as DigitalOcean does.
	LimitKeyLists bool
	// MaxDroplets, unless zero, is the team's limit.
	MaxDroplets int
	// Failing names a size whose creation is accepted, and then fails.
	Failing string
	// Withdrawn names sizes and images that only existing droplets still have.
	Withdrawn []string
	// Team is added to the team's ID, to make it another.
	Team string
}

// Cloud is one team.
type Cloud struct {
	options Options
	mux     *http.ServeMux

	mu         sync.Mutex
	conditions Conditions
	serial     int64
	requests   int
	waiting    []work
	keyLists   []time.Time
	mishaps    []string
	actions    map[string]*action

	vpcs      collection[*vpc]
	gateways  collection[*gateway]
	tags      collection[*tag]
	keys      collection[*sshKey]
	firewalls collection[*firewall]
	balancers collection[*balancer]
	droplets  collection[*droplet]
	volumes   collection[*volume]
}

// New returns a team that has nothing, not even a default VPC.
func New(options Options) *Cloud {
	c := &Cloud{options: options, mux: http.NewServeMux(), serial: 400_000_000, actions: map[string]*action{}}
	c.route("/", func(*http.Request) (reply, error) { return reply{}, errNotFound })
	c.routeCatalog()
	c.routeVPCs()
	c.routeGateways()
	c.routeTags()
	c.routeKeys()
	c.routeFirewalls()
	c.routeBalancers()
	c.routeDroplets()
	c.routeVolumes()
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// Change alters the team's conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.conditions)
}

// Resource is something that exists.
type Resource struct {
	// Kind is the API's word for it, such as "load_balancer".
	Kind, ID, Name string
	// Tags are a droplet's or a volume's, and UserData is a droplet's.
	Tags     []string
	UserData string
	// JSON is the resource as the API shows it, less what follows from other resources.
	JSON json.RawMessage
}

// Resources ends the work in hand, and returns all that exists, whatever the lag.
func (c *Cloud) Resources() []Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(true)
	droplets, volumes := c.droplets.resources(), c.volumes.resources()
	for i, d := range c.droplets.items {
		droplets[i].Tags, droplets[i].UserData = slices.Clone(d.Tags), d.userData
	}
	for i, v := range c.volumes.items {
		volumes[i].Tags = slices.Clone(v.Tags)
	}
	return slices.Concat(droplets, volumes, c.vpcs.resources(), c.gateways.resources(), c.tags.resources(),
		c.keys.resources(), c.firewalls.resources(), c.balancers.resources())
}

// Mishaps tells of the droplets that were made with no firewall, with no SSH key, or
// with no way out. The API allows all three.
func (c *Cloud) Mishaps() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.mishaps)
}

// Do sends a request as another member of the team would, with no work left in hand
// before or after it. The body is JSON.
func (c *Cloud) Do(method, path, body string) (json.RawMessage, error) {
	c.Resources()
	defer c.Resources()
	r := httptest.NewRequest(method, path, bytes.NewBufferString(body))
	r.Header.Set("Authorization", "Bearer "+c.options.Token)
	w := httptest.NewRecorder()
	c.ServeHTTP(w, r)
	if w.Code/100 != 2 {
		return nil, fmt.Errorf("%s %s: status %d: %s", method, path, w.Code, w.Body)
	}
	return w.Body.Bytes(), nil
}

// work takes requests and not time, so that a slow computer sees it all the same.
type work struct {
	due int
	do  func()
}

func (c *Cloud) later(do func()) { c.waiting = append(c.waiting, work{c.requests + 3, do}) }

func (c *Cloud) advance(all bool) {
	for len(c.waiting) > 0 && (all || c.waiting[0].due <= c.requests) {
		next := c.waiting[0]
		c.waiting = c.waiting[1:]
		next.do()
	}
}

// members is a JSON object.
type members = map[string]any

type reply struct {
	status int
	body   members
}

var noContent = reply{status: http.StatusNoContent}

type handler func(*http.Request) (reply, error)

func (c *Cloud) route(pattern string, h handler) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		// A caller that stalls in mid-request must not hold the team's lock.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set("RateLimit-Limit", "5000")
		w.Header().Set("RateLimit-Remaining", "4999")
		w.Header().Set("Content-Type", "application/json")
		status, body := c.answer(w.Header(), r, h)
		w.WriteHeader(status)
		_, _ = w.Write(body) // the caller may have left
	})
}

func (c *Cloud) answer(header http.Header, r *http.Request, h handler) (int, []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	c.advance(false)
	var out reply
	err := c.authorize(r)
	if err == nil {
		out, err = h(r)
	}
	if err != nil {
		failure, ok := errors.AsType[*apiError](err)
		if !ok {
			failure = &apiError{status: http.StatusInternalServerError, ID: "server_error", Message: err.Error()}
		}
		if failure.retryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int(failure.retryAfter.Seconds())+1))
		}
		return failure.status, encode(failure)
	}
	switch {
	case out.body == nil:
		return out.status, nil
	case c.conditions.Shuffle && r.Method == http.MethodGet:
		return out.status, shuffled(encode(out.body))
	}
	return out.status, encode(out.body)
}

func (c *Cloud) authorize(r *http.Request) error {
	switch token := r.Header.Get("Authorization"); {
	case token == "Bearer "+c.options.Token:
	case c.options.ReadOnlyToken == "" || token != "Bearer "+c.options.ReadOnlyToken:
		return &apiError{status: http.StatusUnauthorized, ID: "unauthorized", Message: "Unable to authenticate you."}
	case r.Method != http.MethodGet:
		return forbidden("You are not authorized to perform this operation")
	}
	return nil
}

func (c *Cloud) newNumber() int64 {
	c.serial++
	return c.serial
}

func (c *Cloud) newUUID() string { return fmt.Sprintf("5a4981aa-9653-4bd1-bef5-%012d", c.newNumber()) }

// newPublicAddress is from a range that is reserved for benchmarks.
func (c *Cloud) newPublicAddress() string {
	n := c.newNumber()
	return fmt.Sprintf("198.18.%d.%d", n/250%250, n%250+1)
}
