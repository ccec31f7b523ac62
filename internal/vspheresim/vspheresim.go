// Package vspheresim is a vCenter for tests. govmomi's simulator does the work. This
// package adds what that lacks: a strict reading of requests, clones that take time,
// guests that report addresses, small pages, and logins that expire.
package vspheresim

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	cnssim "github.com/vmware/govmomi/cns/simulator"
	"github.com/vmware/govmomi/simulator"
	vapisim "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// What a new vCenter has.
const (
	User = "slipway@vsphere.local"

	Datacenter = "DC0"
	Cluster    = "DC0_C0"
	// Pool is below the cluster's own.
	Pool           = Cluster + "/Resources/DC0_C0_RP1"
	Datastore      = "LocalDS_0"
	OtherDatastore = "LocalDS_1"
	// Network is of a standard switch, and PortGroup of a distributed one.
	Network   = "VM Network"
	PortGroup = "DC0_DVPG0"
	// Folder holds the templates. Each has one disk of TemplateGB, and one interface on Network.
	Folder      = "kubernetes"
	Template    = Folder + "/ubuntu-24.04"
	OldTemplate = Folder + "/ubuntu-22.04"
	TemplateGB  = 10

	// Nodes is the range that DHCP hands out.
	Nodes = "10.0.0.0/16"
	// Every guest reports these before its own address, as one with kube-vip and pods may.
	VirtualAddress = "10.0.0.5"
	PodAddress     = "10.244.0.1"

	// NoSpace is what a clone over [Conditions.MaxVMs] fails with.
	NoSpace = "Insufficient disk space on datastore"
)

// Conditions say how the vCenter behaves.
type Conditions struct {
	// PageSize, unless zero, is the most objects or volumes in a reply.
	PageSize int
	// Shuffle reorders the children of folders.
	Shuffle bool
	// CloneTime is how long a clone runs, with nothing to be seen in its folder.
	CloneTime time.Duration
	// GuestReads is how often properties are read before a new guest reports its own address.
	GuestReads int
	// Uptime is what a guest with no address has.
	Uptime time.Duration
	// MaxVMs, unless zero, is how many clones there is room for.
	MaxVMs int
	// NoMemory makes powering on fail.
	NoMemory bool
	// Forbidden is a SOAP method that the user may not call.
	Forbidden string
}

// VCenter is an [http.Handler]. It does one thing at a time, and a task that does not
// take [Conditions.CloneTime] has ended when the request that started it is answered.
type VCenter struct {
	model *simulator.Model
	ctx   *simulator.Context
	mux   http.Handler

	mu         sync.Mutex
	conditions Conditions
	violations []string
	// logins has every token that was given out, and whether that still holds.
	logins map[string]bool
	// cursors are the tokens of pages that can still be read.
	cursors map[string]bool
	clones  []*clone
	// guests counts the reads since a VM was powered on, until it has its address.
	guests map[types.ManagedObjectReference]int
	leases int
	// awaited is the last task that is known to have ended.
	awaited ref
}

// New returns a vCenter at which [User] logs in with password. It keeps its datastores in a temporary folder.
func New(password string) (*VCenter, error) {
	model := simulator.VPX()
	model.Host, model.ClusterHost, model.Machine, model.Pool, model.Datastore = 0, 1, 0, 1, 2
	// Models share a session while they are made.
	making.Lock()
	err := model.Create()
	making.Unlock()
	if err != nil {
		return nil, err
	}
	service := model.Service
	v := &VCenter{
		model: model, ctx: service.Context,
		logins: map[string]bool{}, cursors: map[string]bool{}, guests: map[types.ManagedObjectReference]int{},
	}
	service.Listen = &url.URL{User: url.UserPassword(User, password)}
	service.RegisterSDK(v.ctx.Map)
	service.RegisterSDK(cnssim.New())
	service.ServeMux.HandleFunc("/sdk/vsanServiceVersions.xml", service.ServiceVersionsVsan)
	paths, tags := vapisim.New(service.Listen, v.ctx.Map)
	for _, path := range paths {
		service.Handle(path, tags)
	}
	v.mux = service.ServeMux
	v.ctx.Map.Put(&overrides{v: v})
	v.ctx.Map.Handler = v.intercept
	return v, v.furnish()
}

var making sync.Mutex

// Close removes the datastores.
func (v *VCenter) Close() { v.locked(v.model.Remove) }

func (v *VCenter) locked(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// Change changes the conditions.
func (v *VCenter) Change(change func(*Conditions)) { v.locked(func() { change(&v.conditions) }) }

// Violations lists the requests that govmomi would not have sent.
func (v *VCenter) Violations() (all []string) {
	v.locked(func() { all = slices.Clone(v.violations) })
	return all
}

// Issued returns the token of every login, to SOAP and to REST.
func (v *VCenter) Issued() (all []string) {
	v.locked(func() { all = slices.Collect(maps.Keys(v.logins)) })
	return all
}

// ExpireLogins ends every session, and with it the lists that were being read.
func (v *VCenter) ExpireLogins() {
	v.locked(func() {
		for token := range v.logins {
			v.logins[token] = false
		}
		clear(v.cursors)
	})
}

const restToken = "vmware-api-session-id"

var (
	uuid   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	cursor = regexp.MustCompile(`<token>([^<]+)</token>`)
)

func (v *VCenter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender has gone
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := check(r, body); err != nil {
		v.violations = append(v.violations, r.Method+" "+r.URL.RequestURI()+": "+err.Error())
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, name := range []string{"Cookie", restToken} {
		if !v.logins[uuid.FindString(r.Header.Get(name))] {
			r.Header.Del(name)
		}
	}
	v.finishClones()
	reply := httptest.NewRecorder()
	v.mux.ServeHTTP(reply, r)
	v.awaitTasks()

	text := reply.Body.String()
	if cookie := reply.Header().Get("Set-Cookie"); strings.HasPrefix(cookie, soap.SessionCookieName) {
		v.logins[uuid.FindString(cookie)] = true
	} else if strings.HasSuffix(r.URL.Path, "/session") && r.Method == http.MethodPost && uuid.MatchString(text) {
		v.logins[uuid.FindString(text)] = true
	}
	if match := cursor.FindStringSubmatch(text); match != nil {
		v.cursors[match[1]] = true
	}
	if Call(r, body) == "CnsQueryVolume" && reply.Code == http.StatusOK {
		text = v.pageOfVolumes(body, text)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = io.WriteString(w, text) // fails only if the sender has gone
}

var soapMethod = regexp.MustCompile(`Body[^>]*>\s*<(?:\w+:)?(\w+)`)

// Call names what a request asks for: a SOAP method, a REST action, or else its method and path.
func Call(r *http.Request, body []byte) string {
	if match := soapMethod.FindSubmatch(body); match != nil {
		return string(match[1])
	} else if action := r.URL.Query().Get("~action"); action != "" {
		return action
	}
	return r.Method + " " + r.URL.Path
}
