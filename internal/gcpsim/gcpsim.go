// Package gcpsim simulates one Google Cloud project: the parts of Compute Engine, IAM and
// Resource Manager that Slipway, the CCM and the CSI driver use, and the token service.
// No instance boots.
package gcpsim

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// The project and its one region, whose zones end in -a, -b and -c.
const (
	Project = "demo-project"
	Region  = "europe-west3"
)

// The paths below which each service is served.
const (
	ComputePath         = "/compute/v1"
	IAMPath             = "/iam"
	ResourceManagerPath = "/cloudresourcemanager"
	TokenPath           = "/token"
)

// Object is a resource or a request, in the API's JSON.
type Object = map[string]any

// Conditions say how the cloud behaves.
type Conditions struct {
	// PageSize, unless zero, is the most items in a page.
	PageSize int
	// Shuffle reorders the sets inside a resource.
	Shuffle bool
	// Lag is how long a new resource stays out of lists, and a new service account out of policies.
	Lag time.Duration
	// MaxInstances, unless zero, is the quota. An operation finds it exceeded, and not the request.
	MaxInstances int
	// Withdrawn are the names of machine types, images and families that are no longer on offer.
	Withdrawn []string
	// Failures are the codes with which the next operations fail. A key is like "insert instances".
	Failures map[string][]string
}

// Cloud is an [http.Handler], and safe for concurrent use.
type Cloud struct {
	refreshToken string

	mu         sync.Mutex
	conditions Conditions
	tokens     []string
	serial     int
	// items are Compute's resources and IAM's accounts and roles, by path.
	items      map[string]*item
	operations map[string]*operation
	unfinished []*operation
	byRequest  map[string]*operation
	policy     policy
}

type item struct {
	Object
	listedFrom time.Time
	// busy says that an operation is at work on it, and unusable that this makes or deletes it.
	busy, unusable bool
	endpoints      []string // of an endpoint group: instances' names
	policy         policy   // of a service account
}

// New returns a project that has nothing but an owner, and admits who has the refresh token.
func New(refreshToken string) *Cloud {
	return &Cloud{
		refreshToken: refreshToken, items: map[string]*item{}, operations: map[string]*operation{}, byRequest: map[string]*operation{},
		policy: policy{Audited: true, Bindings: []binding{
			{Role: "roles/owner", Members: []string{"user:owner@example.com"}},
			{Role: "roles/compute.viewer", Members: []string{"group:audit@example.com"}},
			{Role: "roles/compute.viewer", Members: []string{"user:temp@example.com"}, Condition: &condition{"until 2030", `request.time < timestamp("2030-01-01T00:00:00Z")`}},
		}},
	}
}

// Env returns the variables that lead the CLI to a cloud that is served at url, and to no metadata server.
func Env(url string) map[string]string {
	const override = "CLOUDSDK_API_ENDPOINT_OVERRIDES_"
	return map[string]string{
		override + "COMPUTE": url + ComputePath + "/", override + "IAM": url + IAMPath + "/", override + "CLOUDRESOURCEMANAGER": url + ResourceManagerPath + "/",
		"GCE_METADATA_HOST": strings.TrimPrefix(url, "http://"),
	}
}

// CredentialsFile returns what gcloud would keep for a user of a cloud that is served at url.
func CredentialsFile(refreshToken, url string) string {
	return string(encode(Object{"type": "authorized_user", "client_id": "gcloud", "refresh_token": refreshToken, "token_uri": url + TokenPath}))
}

// Change changes the conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.conditions)
}

// Issued returns every access token so far.
func (c *Cloud) Issued() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.tokens)
}

type request struct {
	method, path string
	query        url.Values
	body         Object
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // what was cut short does not parse
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishOverdue()
	var reply any
	var err *refusal
	switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case r.URL.Path == TokenPath:
		c.login(w, string(body))
		return
	case !slices.Contains(c.tokens, token):
		err = refuse(http.StatusUnauthorized, "authError", "Request had invalid authentication credentials. Expected OAuth 2 access token.")
	default:
		reply, err = c.serve(r.Method, r.URL, body)
	}
	if err != nil {
		err.write(w)
		return
	}
	writeJSON(w, http.StatusOK, reply)
}

func (c *Cloud) login(w http.ResponseWriter, body string) {
	if form, _ := url.ParseQuery(body); form.Get("grant_type") != "refresh_token" || form.Get("refresh_token") != c.refreshToken {
		writeJSON(w, http.StatusBadRequest, Object{"error": "invalid_grant", "error_description": "Token has been expired or revoked."})
		return
	}
	c.tokens = append(c.tokens, "ya29."+rand.Text()+rand.Text())
	writeJSON(w, http.StatusOK, Object{"access_token": c.tokens[len(c.tokens)-1], "token_type": "Bearer", "expires_in": 3599})
}

func (c *Cloud) serve(method string, target *url.URL, body []byte) (reply any, err *refusal) {
	r := request{method: method, query: target.Query(), body: Object{}}
	if len(body) > 0 && (json.Unmarshal(body, &r.body) != nil || r.body == nil) {
		return nil, refuse(http.StatusBadRequest, "parseError", "Invalid JSON payload received.")
	}
	for prefix, service := range map[string]func(request) (any, *refusal){
		ComputePath: c.compute, IAMPath + "/v1": c.iam, ResourceManagerPath + "/v1": c.resourceManager,
	} {
		var ok bool
		if r.path, ok = strings.CutPrefix(target.Path, prefix+"/"); !ok {
			continue
		}
		if reply, err = service(r); err == nil && c.conditions.Shuffle {
			reply = shuffled(clone(reply), "")
		}
		return reply, err
	}
	return nil, notFound(target.Path)
}

// Do makes a request behind the client's back, and finishes any operation at once. Below
// [ComputePath], a path may start inside the project, as "global/networks" does.
func (c *Cloud) Do(method, path, body string) (Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !strings.HasPrefix(path, "/") {
		path = ComputePath + "/" + inProject + path
	}
	target, err := url.Parse(path)
	if err != nil {
		return nil, err
	}
	c.finishAll()
	reply, refused := c.serve(method, target, []byte(body))
	for _, op := range slices.Clone(c.unfinished) {
		refused = c.finish(op)
	}
	if refused != nil {
		return nil, fmt.Errorf("%s %s: %s", method, path, refused.message)
	}
	return clone(reply).(Object), nil
}

// Resource is something that exists.
type Resource struct {
	// Kind is its collection, "endpoints", "bindings" or "auditConfigs".
	Kind string
	// Path is unique. For Compute it starts inside the project.
	Path, Name, Description string
	JSON                    string
}

// Resources finishes every operation, and lists all that exists.
func (c *Cloud) Resources() []Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishAll()
	all := c.policy.resources("project")
	for _, at := range slices.Sorted(maps.Keys(c.items)) {
		it, inner := c.items[at], strings.TrimPrefix(at, inProject)
		if it.Object["deleted"] == true {
			continue
		}
		all = append(all, Resource{kindOf(at), inner, path.Base(at), text(it.Object, "description"), string(encode(it.Object))})
		for _, instance := range it.endpoints {
			all = append(all, Resource{Kind: "endpoints", Path: inner + "/" + instance, Name: instance, JSON: string(encode(instance))})
		}
		all = append(all, it.policy.resources(inner)...)
	}
	return all
}

// add stores a new resource, which lists show only after the lag.
func (c *Cloud) add(at string, o Object) *item {
	c.items[at] = &item{Object: o, listedFrom: time.Now().Add(c.conditions.Lag)}
	return c.items[at]
}

// listed returns the resources of a collection that a list shows, by name.
func (c *Cloud) listed(dir string) (all []Object) {
	for _, at := range slices.Sorted(maps.Keys(c.items)) {
		if path.Dir(at) == dir && !time.Now().Before(c.items[at].listedFrom) {
			all = append(all, c.items[at].Object)
		}
	}
	return all
}

// paged gives the page that a request asks for, of items that are in the order of their keys.
// As at Google, an empty one has no list at all.
func (c *Cloud) paged(r request, member string, all []Object, key func(Object) string) Object {
	all = slices.DeleteFunc(all, func(o Object) bool { return key(o) <= r.query.Get("pageToken") })
	reply, size := Object{}, c.conditions.PageSize
	if size == 0 {
		size = 500
	}
	if len(all) > size {
		all, reply["nextPageToken"] = all[:size], key(all[size-1])
	}
	if len(all) > 0 {
		reply[member] = all
	}
	return reply
}

func (c *Cloud) next() int {
	c.serial++
	return c.serial
}
