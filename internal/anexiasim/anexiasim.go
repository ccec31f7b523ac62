// Package anexiasim simulates the part of the Anexia Engine that Slipway uses.
//
// No schema of Anexia's API was found, so the types of its Go client stand
// in for one: a request must decode into them exactly. Paths, parameters and the
// shapes of replies are those that Anexia's clients, CCM and CSI driver use. The
// words of errors are the simulator's own, and where the Engine's behaviour is not
// known it takes the least convenient.
package anexiasim

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/vm"
)

// BasePath begins every path of the API.
const BasePath = "/api"

// The kinds of [Resource].
const (
	KindVM       = "vm"
	KindBackend  = "backend"
	KindFrontend = "frontend"
	KindBind     = "bind"
	KindServer   = "server"
	KindVolume   = "volume"
)

// Resource is something that can be made and deleted. An address reservation is
// none: it only lapses.
type Resource struct {
	Kind, ID, Name string
	Tags           []string
	Part           Part          `json:",omitzero"`
	VM             vm.Definition `json:",omitzero"`
	// Off says that a VM is not running, and that no address of it is told.
	Off bool `json:",omitempty"`

	born time.Time
	// making is a VM's task, and deploying a part's state until it is next read.
	making    *task
	deploying string
}

// Conditions say how the Engine behaves. The zero value is an easy one.
type Conditions struct {
	// PageSize, unless zero, caps every page.
	PageSize int
	// Shape, unless empty, is that of every list.
	Shape Shape
	// Shuffle takes lists and tags out of the order in which they were made.
	Shuffle bool
	// Lag is how long a new resource stays out of lists.
	Lag time.Duration
	// Speed is how many times as fast as the computer's the Engine's clock runs,
	// and Ahead how far it has been put forward.
	Speed int
	Ahead time.Duration
	// NoCustomerPrefix leaves the names of new VMs as they were asked for.
	NoCustomerPrefix bool
	// MaxVMs, unless zero, is the quota.
	MaxVMs int
	// Withdrawn are the IDs or names of templates, and disk types, that are not on offer.
	Withdrawn []string
	// Stalled keeps VMs from being finished, and VMFailure makes new ones fail with those words.
	Stalled   bool
	VMFailure string
	// FailDeployments makes new and changed parts of load balancers fail.
	FailDeployments bool
	// NoVolumes says that the account may not use that module.
	NoVolumes bool
	// Reserving, if set, is called between choosing an address and marking it.
	Reserving func()
}

// Cloud is one account. All its methods may be called at once.
type Cloud struct {
	token   string
	mux     *http.ServeMux
	started time.Time

	mu sync.Mutex
	Conditions
	resources  []*Resource
	tasks      map[string]*task
	reserved   map[string]bool
	violations []string
	serial     int
}

// New returns an account that takes one token, and has the VLANs, prefixes and load
// balancers that this package's constants name.
func New(token string) *Cloud {
	c := &Cloud{token: token, mux: http.NewServeMux(), started: time.Now(), tasks: map[string]*task{}, reserved: map[string]bool{}}
	c.serveAccount()
	c.serveVMs()
	c.serveParts()
	c.serveResources()
	return c
}

// Change changes the conditions.
func (c *Cloud) Change(change func(*Conditions)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.Conditions)
}

// Resources returns all that exists, with the VMs that are still being made.
func (c *Cloud) Resources() (all []Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.resources {
		all = append(all, *r)
		all[len(all)-1].Tags = slices.Clone(r.Tags)
	}
	return all
}

// Add puts in a finished resource, and returns its identifier.
func (c *Cloud) Add(r Resource) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	added := c.add(r)
	added.born = time.Time{}
	return added.ID
}

// Edit calls change with each resource, and deletes those for which it returns false.
func (c *Cloud) Edit(change func(*Resource) (keep bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resources = slices.DeleteFunc(c.resources, func(r *Resource) bool { return !change(r) })
}

// Violations lists the requests that Anexia's clients give no ground for.
func (c *Cloud) Violations() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.violations)
}

func (c *Cloud) newID() string {
	c.serial++
	sum := sha256.Sum256(fmt.Append(nil, c.serial))
	return hex.EncodeToString(sum[:16])
}

func (c *Cloud) add(r Resource) *Resource {
	r.ID, r.born = c.newID(), time.Now()
	c.resources = append(c.resources, &r)
	return &r
}

// find takes any kind if that is empty.
func (c *Cloud) find(kind, id string) (*Resource, error) {
	for _, r := range c.resources {
		if r.ID == id && (kind == "" || r.Kind == kind) && c.finished(r.making) {
			return r, nil
		}
	}
	return nil, errNotFound
}

func (c *Cloud) remove(r *Resource) {
	c.resources = slices.DeleteFunc(c.resources, func(other *Resource) bool { return other == r })
}
