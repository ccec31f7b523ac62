// Package localapi is the HTTP API of the local cloud: its wire types, and the
// rules that hold whoever serves it.
//
//	GET    /v1/KIND?label=KEY=VALUE&cursor=C   a [Page], in order of name
//	POST   /v1/KIND                            [Request] → [Resource]
//	GET    /v1/KIND/NAME                       [Resource]
//	PATCH  /v1/KIND/NAME                       [Patch] → [Resource]
//	DELETE /v1/KIND/NAME                       succeeds also if there is none
//	GET    /v1/image                           [Image]
//
// A write that needs the machine image before it is ready answers 202 and
// changes nothing: follow /v1/image, then send it again. A failure is an [Error].
package localapi

import (
	"fmt"
	"maps"
	"net/netip"
)

// Kind is a kind of resource, as it appears in a path.
type Kind string

// The kinds of resource.
const (
	Networks      Kind = "networks"
	Machines      Kind = "machines"
	LoadBalancers Kind = "load_balancers"
)

// Kinds lists every kind.
var Kinds = []Kind{Networks, Machines, LoadBalancers}

// BalancerPort is where a load balancer listens on its network, and where it
// expects its targets to.
const BalancerPort = 6443

// Labels are a resource's labels, or a selector of them.
type Labels map[string]string

// Match reports whether l has every entry of selector.
func (l Labels) Match(selector Labels) bool {
	for key, want := range selector {
		if got, ok := l[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// Spec is what the caller chooses about a resource.
type Spec struct {
	// Name is a DNS label, unique within the kind.
	Name   string `json:"name"`
	Labels Labels `json:"labels,omitempty"`

	// Range holds a network's addresses.
	Range netip.Prefix `json:"range,omitzero"`
	// Internet lets a network's machines out, except to the Blocked ranges.
	Internet bool           `json:"internet,omitempty"`
	Blocked  []netip.Prefix `json:"blocked,omitempty"`

	// Network is the one that a machine or a load balancer is on.
	Network string `json:"network,omitempty"`
	// Background makes a machine yield the processors to others.
	Background bool `json:"background,omitempty"`
	// MemoryGB, if set, caps a machine's memory, in units of 2^30 bytes.
	MemoryGB int `json:"memory_gb,omitempty"`
	// Selector picks a load balancer's targets among that network's machines.
	Selector Labels `json:"selector,omitempty"`
}

// Resource is a network, a machine or a load balancer that exists.
type Resource struct {
	Spec
	Running bool `json:"running"`
	// Address is the resource's own on the network; a network's is its gateway.
	Address netip.Addr `json:"address"`
	// Published is where the host reaches a load balancer, or a machine's SSH.
	Published string `json:"published,omitempty"`
}

// Request asks for a new resource, which starts at once.
type Request struct {
	Spec
	// AuthorizedKeys are root's on a machine.
	AuthorizedKeys []string `json:"authorized_keys,omitempty"`
	// HostKey is a machine's Ed25519 host key, in OpenSSH's format.
	HostKey string `json:"host_key,omitempty"`
}

// Patch changes what it names and leaves the rest.
type Patch struct {
	SetLabels    Labels   `json:"set_labels,omitempty"`
	RemoveLabels []string `json:"remove_labels,omitempty"`
	// Running starts the resource, or cuts its power.
	Running  *bool           `json:"running,omitempty"`
	Internet *bool           `json:"internet,omitempty"`
	Blocked  *[]netip.Prefix `json:"blocked,omitempty"`
}

// Apply returns spec as patched, or an error if that would not be valid.
func (p Patch) Apply(kind Kind, spec Spec) (Spec, error) {
	labels := Labels{}
	maps.Copy(labels, spec.Labels)
	for _, key := range p.RemoveLabels {
		delete(labels, key)
	}
	maps.Copy(labels, p.SetLabels)
	spec.Labels = labels
	if p.Internet != nil {
		spec.Internet = *p.Internet
	}
	if p.Blocked != nil {
		spec.Blocked = *p.Blocked
	}
	return spec, spec.validate(kind)
}

// Page is part of a list.
type Page struct {
	Items []Resource `json:"items"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// ImageState is how far the machine image has come.
type ImageState string

// The states of the image.
const (
	ImageIdle      ImageState = "idle" // no write has asked for it yet
	ImagePreparing ImageState = "preparing"
	ImageReady     ImageState = "ready"
	ImageFailed    ImageState = "failed"
)

// Image is the state of the machine image.
type Image struct {
	State ImageState `json:"state"`
	Error string     `json:"error,omitempty"`
}

// Error is a failure, with the HTTP status that it is sent with.
type Error struct {
	Status int `json:"-"`
	// Message gives the cause and then the mend.
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [Error].
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}
