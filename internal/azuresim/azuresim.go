// Package azuresim simulates a subscription of Azure Resource Manager, as far as Slipway's
// plugin and the controllers of a cluster use it. A PUT replaces a whole resource, references
// must hold, and what is in use cannot be deleted. Time plays no part but in the lag of
// lists: an operation ends once it has been seen under way.
package azuresim

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// What the simulated account has.
const (
	SubscriptionID = "5ab5c217-0000-4000-8000-00000000abcd"
	Subscription   = "/subscriptions/" + SubscriptionID
	// Location has three zones, and PlainLocation none.
	Location      = "westeurope"
	PlainLocation = "westcentralus"
	// QuotaMessage is in the refusal of a machine over [Conditions.MaxMachines].
	QuotaMessage = "exceeding approved Total Regional Cores quota"
)

// Object is a JSON object.
type Object = map[string]any

// Conditions say how the cloud behaves.
type Conditions struct {
	// PageSize is the most items in a page, or zero for 1,000.
	PageSize int
	// Shuffle reorders lists, those inside a resource too.
	Shuffle bool
	// Lag is how long a new resource stays out of lists.
	Lag time.Duration
	// MaxMachines, unless zero, is the quota.
	MaxMachines int
	// Withdrawn are sizes and images' offers that are no longer to be had.
	Withdrawn []string
	// OnlyLocation has every operation followed by the header Location, and none by Azure-AsyncOperation.
	OnlyLocation bool
	// Failures gives, for a method and a type such as "PUT virtualMachines", the codes with which
	// its next operations fail.
	Failures map[string][]string
}

// Cloud is one subscription.
type Cloud struct {
	secret string

	mu         sync.Mutex
	conditions Conditions
	tokens     []string
	// resources has IDs in lower case as its keys.
	resources  map[string]*resource
	operations map[string]*operation
	serial     int
}

// New returns an empty subscription, whose service principal has that secret.
func New(secret string) *Cloud {
	return &Cloud{secret: secret, resources: map[string]*resource{}, operations: map[string]*operation{}}
}

// Change changes the conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.conditions)
}

// Resource is something that exists.
type Resource struct {
	// Type is the last part of it, such as "virtualMachines".
	Type, ID, Name string
	// Group is the ID of the resource group that it is in, if any.
	Group string
	Tags  map[string]string
	// JSON is all of it, and UserData what a machine was made with.
	JSON, UserData string
}

// Resources lists all that exists, free of lag and by ID.
func (c *Cloud) Resources() (all []Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.resources)) {
		r := c.resources[key]
		found := Resource{Type: r.kind.name, ID: r.id, Name: r.name(), Tags: map[string]string{}, JSON: encode(r.body), UserData: r.userData}
		if r.kind != resourceGroups {
			found.Group = groupOf(r.id)
		}
		for name, value := range member(r.body, "tags") {
			found.Tags[name], _ = value.(string)
		}
		all = append(all, found)
	}
	return all
}

// refusal is an error as Azure words it.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.code + ": " + r.message }

func (r *refusal) body() Object { return Object{"code": r.code, "message": r.message} }

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

// call is a request, and the headers of its reply.
type call struct {
	*http.Request
	body  Object
	reply http.Header
	// backstage is set for a request that is none of the API's clients'.
	backstage bool
}

func respond(w http.ResponseWriter, status int, body any) {
	if body != nil {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	w.WriteHeader(status)
	if body != nil {
		_, _ = io.WriteString(w, encode(body)) // fails only if the client has gone
	}
}

// Throttle answers as Resource Manager does when a budget is used up.
func Throttle(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	respond(w, http.StatusTooManyRequests, Object{"error": Object{"code": "SubscriptionRequestsThrottled", "message": "Number of requests for the subscription exceeded the limit."}})
}

// Locked answers as Microsoft.Network does while another operation holds something that a write needs.
func Locked(w http.ResponseWriter) {
	respond(w, http.StatusTooManyRequests, Object{"error": Object{"code": "RetryableError", "message": "A retryable error occurred.", "details": []Object{
		{"code": "RetryableErrorDueToAnotherOperation", "message": "Another operation is updating the resource. The call can be retried."},
	}}})
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.serve(w, r, false) }

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request, backstage bool) {
	text, _ := io.ReadAll(r.Body) // what is cut short is no JSON
	c.mu.Lock()
	defer c.mu.Unlock()
	if IsLogin(r) {
		c.login(w, r, string(text))
		return
	}
	status, reply, err := 0, any(nil), (*refusal)(nil)
	request := call{Request: r, reply: w.Header(), backstage: backstage}
	switch {
	case !backstage && !slices.Contains(c.tokens, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		err = refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	case !backstage && r.URL.Query().Get("api-version") == "":
		err = refuse(http.StatusBadRequest, "MissingApiVersionParameter", "The api-version query parameter is required for all requests.")
	case len(text) > 0 && json.Unmarshal(text, &request.body) != nil:
		err = refuse(http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid and could not be deserialized.")
	default:
		status, reply, err = c.route(request)
	}
	switch {
	case err == errLocked:
		Locked(w)
	case err != nil:
		respond(w, err.status, Object{"error": err.body()})
	default:
		respond(w, status, reply)
	}
}

// Do makes a request behind the back of the API's clients, and has it take effect at once.
func (c *Cloud) Do(method, path string, body Object) (reply Object, err error) {
	w := httptest.NewRecorder()
	c.serve(w, httptest.NewRequest(method, path, strings.NewReader(encode(body))), true)
	if w.Code/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s", method, path, w.Body)
	}
	_ = json.Unmarshal(w.Body.Bytes(), &reply) // many replies have no body
	return reply, nil
}

// Edit reads a resource, changes it and puts it back, as the CCM or a person does.
func (c *Cloud) Edit(id string, change func(body Object)) error {
	body, err := c.Do("GET", id, nil)
	if err == nil {
		change(body)
		_, err = c.Do("PUT", id, body)
	}
	return err
}
