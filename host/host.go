// Package host is Slipway's engine: it reads a cluster file, and plans, applies
// and destroys the cluster that the file describes.
//
//	cluster, err := host.Open(ctx, "cluster.toml", host.Options{})
//	if err != nil {
//		return err
//	}
//	defer cluster.Close()
//	_, err = cluster.Apply(ctx, host.ApplyOptions{})
//
// Any call may be killed at any moment, and is finished by calling it again.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/redact"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/xdg"
)

// Options are optional settings for [Open].
type Options struct {
	// OnEvent is told of progress. It is never called concurrently.
	OnEvent func(Event)
	// Trace gets one line of JSON, in one Write, for each request to the cloud and
	// each message of the plugin, with secrets removed.
	Trace io.Writer
	// Offline makes it an error that the plugin would have to be downloaded.
	Offline bool

	// module stands in for the built-in plugins, in tests.
	module []byte
}

// Event is a piece of progress.
type Event struct {
	// Task names the work that it is about. It is empty for an [EventNotice].
	Task    string
	Kind    EventKind
	Message string
	// Elapsed is the time that the task took, once it has ended.
	Elapsed time.Duration
}

// EventKind says what an [Event] tells. Later versions may add more.
type EventKind string

// The kinds of event.
const (
	EventStarted EventKind = "started"
	// EventWorking says what a task is doing, or waiting for.
	EventWorking EventKind = "working"
	EventDone    EventKind = "done"
	EventFailed  EventKind = "failed"
	// EventStopped ends a task that was interrupted.
	EventStopped EventKind = "stopped"
	// EventNotice is something that the user should read.
	EventNotice EventKind = "notice"
)

// Cluster is a cluster file that has no problems, with its plugin loaded.
type Cluster struct {
	spec    *spec.Cluster
	module  *loaded
	store   state.Store
	s3      storage.Access
	onEvent func(Event)
	eventMu sync.Mutex
	trace   io.Writer
	// secrets are kept out of events, errors and the trace.
	secrets *redact.Set
	// world has its variables, files and network. tenant is nil unless a controller runs it.
	world  outside.World
	tenant *tenant.Tenant
}

// Open reads and checks a cluster file. It needs no credentials. A plugin that is not built in must
// have been granted its permissions with [InstallPlugin], and is downloaded again if the cache lacks it.
// If the file has problems, the error has them all: see [ProblemsOf].
func Open(ctx context.Context, path string, options Options) (*Cluster, error) {
	return open(ctx, path, options, true)
}

// Validate checks a cluster file as [Open] does, but needs neither the network nor a grant.
func Validate(ctx context.Context, path string) error {
	c, err := open(ctx, path, Options{Offline: true}, false)
	if err == nil {
		c.Close()
	}
	return err
}

func newCluster(options Options) *Cluster {
	return &Cluster{onEvent: options.OnEvent, trace: options.Trace, secrets: new(redact.Set), world: outside.Computer()}
}

func open(ctx context.Context, path string, options Options, needsGrant bool) (*Cluster, error) {
	c := newCluster(options)
	var err error
	c.spec, err = spec.Load(ctx, path, func(ctx context.Context, provider string) (_ spec.Plugin, err error) {
		if options.module != nil || registry.IsName(provider) {
			c.module, err = new(finder).loadBuiltIn(ctx, provider, options.module)
		} else {
			c.module, err = loadLocked(ctx, path, options, needsGrant)
		}
		return validator{c.module}, err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	if c.store, err = c.openStore(c.spec.State); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the plugin.
func (c *Cluster) Close() {
	if c.module != nil && c.tenant == nil { // a tenant's is shared
		_ = c.module.Close(context.Background()) // it only frees memory
	}
}

// Name is the cluster's name.
func (c *Cluster) Name() string { return c.spec.Name }

// Problem is one fault in a cluster file.
type Problem struct {
	File string `json:"file"`
	// Line is 0 for a fault of the whole file.
	Line    int    `json:"line"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	Mend    string `json:"mend,omitempty"`
}

// ProblemsOf returns the faults in a cluster file that err reports, if any.
func ProblemsOf(err error) (problems []Problem) {
	all, _ := errors.AsType[spec.Problems](err)
	for _, problem := range all {
		problems = append(problems, Problem(problem))
	}
	return problems
}

func (c *Cluster) emit(event Event) {
	if c.onEvent != nil {
		event.Message = printable(c.secrets.String(event.Message))
		c.eventMu.Lock()
		defer c.eventMu.Unlock()
		c.onEvent(event)
	}
}

func (c *Cluster) notice(format string, args ...any) {
	c.emit(Event{Kind: EventNotice, Message: fmt.Sprintf(format, args...)})
}

func cachePath(name string) string { return xdg.Cache(name) }

func (c *Cluster) keyring() state.Keyring {
	if c.tenant != nil {
		return state.Keyring{Text: cmp.Or(c.tenant.Key, c.world.Getenv(state.KeyVariable))}
	}
	return state.UserKeys()
}
