// Package plugintest runs a plugin natively under go test, for debuggers and coverage.
//
//	host := plugintest.New(t, map[string]http.Handler{"api": fake.New(plugintest.Token)})
//	result, err := host.Apply()
//
// The plugin is the one that the test's own package gives to sdk.Register. Its requests go
// straight to the handlers, so no socket is opened and no cloud can be reached.
//
// The diff, select and the matching of paths are Slipway's own code, and each export may do only
// what it may in the sandbox. Left to `slipway plugin test` are the checks of the manifest,
// signatures and logins, rules that list actions, a scheme's own limits, redirects, and retries:
// here an error of the class retry is returned like any other.
//
// The package needs no module besides Slipway's.
package plugintest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/internal/native"
)

// Token is every credential. It is sent in the header that the scheme "header" names, as both
// user and password under "basic", and as a bearer token under any other scheme.
const Token = "plugintest-token"

// Host stands in for Slipway, for one cluster. Change its fields between calls, as a user
// edits a cluster file. Tests may run in parallel, each with a Host of its own.
type Host struct {
	// Cluster starts as "demo", with the manifest's defaults. Apply adds to its pins.
	Cluster abi.Cluster
	// Pools start as one control plane and two workers in the pool "general".
	Pools []abi.Pool
	// Files holds the plugin's folder by path, and the user's files by handle.
	Files map[string][]byte

	t        testing.TB
	manifest abi.Manifest
	handlers map[string]http.Handler
	owned    plan.Owned
}

// New returns a host whose endpoints are the handlers, by their names in the manifest. A handler
// sees the manifest's URL, with its host and path. An endpoint that has a catalog and no handler is
// one that the cloud lacks. The plugin's log goes to t.
func New(t testing.TB, endpoints map[string]http.Handler) *Host {
	t.Helper()
	h := &Host{
		Pools: []abi.Pool{{Name: "cp", Role: abi.RoleControlPlane, Count: 1}, {Name: "general", Role: abi.RoleWorker, Count: 2}},
		Files: map[string][]byte{},
		t:     t, handlers: endpoints, owned: plan.Owned{},
	}
	if err := h.Call(abi.ExportDescribe, nil, &h.manifest); err != nil {
		t.Fatal(err)
	}
	for name := range endpoints {
		if _, ok := h.endpoint(name); !ok {
			t.Fatalf("the manifest declares no endpoint %q", name)
		}
	}
	h.Cluster = defaultCluster(h.manifest)
	return h
}

// calling guards [native.Exchange].
var calling sync.Mutex

// Call calls one export, such as [abi.ExportCCM], and decodes its result into response unless that
// is nil. The plugin's own error is an [abi.Error]. If the plugin breaks a rule, all its further
// requests fail, and so does the call.
func (h *Host) Call(export string, request, response any) error {
	if native.Serve == nil {
		return errors.New("no plugin is linked in; put the test in the package that calls sdk.Register")
	}
	input, err := json.Marshal(request)
	if err != nil {
		return err
	}
	c := &call{Host: h, export: export}
	calling.Lock()
	native.Exchange = c.exchange
	defer func() { native.Exchange = nil; calling.Unlock() }()

	var answer abi.Envelope
	switch err := json.Unmarshal(native.Serve(export, input), &answer); {
	case c.broken != nil:
		return c.broken
	case err != nil:
		return err
	case answer.Error != nil:
		return answer.Error
	case response == nil:
		return nil
	}
	return json.Unmarshal(answer.Result, response)
}

// call is the use of the host functions by one call of one export.
type call struct {
	*Host
	export string

	mu sync.Mutex
	// broken is the first rule that the plugin broke.
	broken error
}

func (c *call) mayWrite() bool {
	return slices.Contains([]string{abi.ExportCreate, abi.ExportUpdate, abi.ExportDelete}, c.export)
}

func (c *call) mayRead() bool {
	return c.mayWrite() || slices.Contains([]string{abi.ExportModel, abi.ExportObserve, abi.ExportPoll}, c.export)
}

func (c *call) mayUseFiles() bool {
	return c.mayRead() || slices.Contains([]string{abi.ExportBootstrap, abi.ExportCCM, abi.ExportAddons}, c.export)
}

const onlyInWrites = "writes are allowed only in create, update and delete"

// exchange serves a host function. An [abi.Error] is for the plugin to handle, and any other is a broken rule.
func (c *call) exchange(function string, block []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	var answer struct {
		Result any        `json:"result,omitempty"`
		Error  *abi.Error `json:"error,omitempty"`
	}
	var body []byte
	if c.broken == nil {
		var err error
		answer.Result, body, err = c.dispatch(function, block)
		if err != nil && !errors.As(err, &answer.Error) {
			c.broken = fmt.Errorf("%s broke a rule: %w", c.export, err)
		}
	}
	if c.broken != nil {
		answer.Error = &abi.Error{Class: abi.ErrorFatal, Message: c.broken.Error()}
	}
	head, _ := json.Marshal(answer) // it holds only types of package abi
	return slices.Concat(head, []byte{'\n'}, body)
}

func (c *call) dispatch(function string, block []byte) (any, []byte, error) {
	head, body, _ := bytes.Cut(block, []byte{'\n'})
	switch function {
	case abi.ImportHTTP:
		return serve(c.http, head, body)
	case abi.ImportFS:
		return serve(c.fs, head, body)
	}
	return serve(c.log, head, body)
}

func serve[In, Out any](function func(In, []byte) (Out, []byte, error), head, body []byte) (any, []byte, error) {
	var req In
	if err := json.Unmarshal(head, &req); err != nil {
		return nil, nil, err
	}
	return function(req, body)
}

func (c *call) log(req abi.LogRequest, _ []byte) (struct{}, []byte, error) {
	c.t.Logf("%s: %s", req.Level, req.Message)
	return struct{}{}, nil, nil
}
