// Package capability is all that a plugin can reach: the http, fs and log host
// functions, and the rules that they enforce. It knows nothing of WebAssembly.
package capability

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/credential"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/redact"
	"github.com/slipway/slipway/host/internal/state"
)

// Config says what one plugin may reach on behalf of one cluster.
type Config struct {
	Manifest abi.Manifest
	// World has the variables, the user's files and the network.
	World outside.World
	// OnRequest, unless it is nil, is called for each request that is sent.
	OnRequest func()
	// Cloud is the [cloud] table, for "{key}" in an endpoint's URL.
	Cloud abi.Values
	// Endpoints is the user's [endpoints] table. It overrides services too.
	Endpoints map[string]string
	// Services are served in-process, with no socket.
	Services map[abi.Feature]http.Handler
	// Dir is the plugin's own folder, made on the first write. If Dir is empty,
	// reads find nothing and writes fail.
	Dir string
	// Kept, if set, takes the place of Dir.
	Kept state.KeptFiles
	// Fence, if set, is asked at the last moment before each request, and stops it with an error.
	Fence func() error
	// Files maps the handles of the keys of type file to their paths.
	Files map[string]string
	// SecretFiles does the same for the keys of type secret_file.
	SecretFiles map[string]string
	// Secrets is told of each secret that is found. What it holds is kept out of
	// the log, the trace and the plugin's errors. It may be nil.
	Secrets *redact.Set
	// Trace, unless it is nil, gets a line of JSON for each request and message.
	Trace io.Writer
	// Log gets one printable line at a time, and is never called concurrently.
	// The level is an [abi.LogLevel]. Log may be nil.
	Log func(level, message string)
}

// Set is a plugin's capabilities. It is safe for concurrent use. A nil Set
// grants nothing.
type Set struct {
	endpoints map[string]*endpoint
	network   *network
	folder    ownFolder
	fence     func() error
	world     outside.World
	onRequest func()
	files     map[string]string

	byName map[string]credential.Credential
	// credentials are kept from the plugin. They are among the secrets, which are
	// kept from whoever reads a message or the trace.
	credentials, secrets *redact.Set

	traceMu     sync.Mutex
	trace       io.Writer
	traceFailed sync.Once

	logMu sync.Mutex
	log   func(level, message string)
}

// New resolves the plugin's endpoints. It touches neither disk nor network.
func New(config Config) (*Set, error) {
	world := config.World.Allowing(publicHosts(config)...)
	s := &Set{
		network: newNetwork(world, nil, nil), folder: newFolder(config), fence: config.Fence, files: maps.Clone(config.Files),
		world: world, onRequest: config.OnRequest,
		credentials: new(redact.Set), secrets: cmp.Or(config.Secrets, new(redact.Set)), trace: config.Trace, log: config.Log,
	}
	err := s.declareCredentials(config)
	if err == nil {
		s.endpoints, err = s.resolveEndpoints(config)
	}
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", config.Manifest.Name, err)
	}
	return s, nil
}

// Close logs out and ends the connections.
func (s *Set) Close() {
	if s == nil {
		return
	}
	for _, each := range s.byName {
		if login, ok := each.(credential.Closer); ok {
			login.Close()
		}
	}
	s.network.close()
}

// access is how much an export may use. Each level includes those before it.
type access int

const (
	useNothing access = iota
	useFiles
	useReads
	useWrites
)

var accessOf = map[string]access{
	abi.ExportBootstrap: useFiles,
	abi.ExportCCM:       useFiles,
	abi.ExportAddons:    useFiles,
	abi.ExportModel:     useReads,
	abi.ExportObserve:   useReads,
	abi.ExportPoll:      useReads,
	abi.ExportCreate:    useWrites,
	abi.ExportUpdate:    useWrites,
	abi.ExportDelete:    useWrites,
}

// Call is the use of a [Set] by one call of one export.
type Call struct {
	// Sensitive keeps bodies out of the trace. It is for a plugin with sensitive
	// fields, whose values in the cloud are not known beforehand, and which a call
	// about any kind may read.
	Sensitive bool

	set          *Set
	export       string
	access       access
	clock        clock
	logged       int
	retryAfterMS int64
	// landed says that a write may have had an effect.
	landed bool
	// throttled says that the last reply paused its budget.
	throttled bool
	// forget drops the shared reads that the call has used.
	forget []func()
}

// Begin opens what the export may use.
func (s *Set) Begin(export string) *Call {
	if s == nil {
		return &Call{set: &Set{}, export: export}
	}
	return &Call{set: s, export: export, access: accessOf[export]}
}

// Writes reports whether the call is a create, an update or a delete.
func (c *Call) Writes() bool { return accessOf[c.export] == useWrites }

// RetryAfterMS is the longest delay that any reply asked for, so that it holds
// even if the plugin does not pass it on.
func (c *Call) RetryAfterMS() int64 { return c.retryAfterMS }

// Invoke serves a host function, with blocks as [abi.ImportHTTP] describes them.
// A failure that the plugin may handle is inside the answer. An error is a
// [Breach], [Unready] or the end of a wait, and the plugin must run no further.
func (c *Call) Invoke(ctx context.Context, function string, block []byte) ([]byte, error) {
	result, body, err := c.dispatch(ctx, function, block)
	if failure, ok := errors.AsType[*abi.Error](err); ok {
		return json.Marshal(abi.Envelope{Error: failure})
	}
	if err != nil {
		return nil, err
	}
	answer, err := json.Marshal(struct {
		Result any `json:"result"`
	}{result})
	if len(body) > 0 {
		answer = bytes.Join([][]byte{answer, body}, []byte{'\n'})
	}
	return answer, err
}

func (c *Call) dispatch(ctx context.Context, function string, block []byte) (any, []byte, error) {
	head, body, _ := bytes.Cut(block, []byte{'\n'})
	switch function {
	case abi.ImportHTTP:
		var req abi.HTTPRequest
		if err := decode(function, head, &req); err != nil {
			return nil, nil, err
		}
		return c.http(ctx, req, body)
	case abi.ImportFS:
		var req abi.FSRequest
		if err := decode(function, head, &req); err != nil {
			return nil, nil, err
		}
		return c.fs(ctx, req, body)
	case abi.ImportLog:
		var req abi.LogRequest
		if err := decode(function, head, &req); err != nil {
			return nil, nil, err
		}
		c.log(req)
		return struct{}{}, nil, nil
	}
	return nil, nil, breach("there is no host function %q", function)
}

func decode(function string, head []byte, req any) error {
	if err := json.Unmarshal(head, req); err != nil {
		return breach("the request to the host's %s function is malformed: %v", function, err)
	}
	return nil
}
