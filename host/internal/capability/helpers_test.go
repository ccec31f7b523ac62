package capability

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSet(t *testing.T, config Config) *Set {
	t.Helper()
	config.World = outside.Computer()
	s, err := New(config)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

// manifestOf declares one endpoint, "api".
func manifestOf(e abi.Endpoint) abi.Manifest {
	e.Name = "api"
	if e.Rules == nil {
		e.Rules = []abi.Rule{{Methods: methods, Path: "/**"}}
	}
	return abi.Manifest{Name: "test", Permissions: abi.Permissions{Endpoints: []abi.Endpoint{e}}}
}

// invoke plays the guest. Its error is a Breach, or the *abi.Error in the answer.
func invoke[T any](t *testing.T, c *Call, function string, req any, body string) (result T, content string, err error) {
	t.Helper()
	return invokeUnder[T](t.Context(), t, c, function, req, body)
}

func invokeUnder[T any](ctx context.Context, t *testing.T, c *Call, function string, req any, body string) (result T, content string, err error) {
	t.Helper()
	head, err := json.Marshal(req)
	must(t, err)
	block, err := c.Invoke(ctx, function, append(head, "\n"+body...))
	if err != nil {
		return result, "", err
	}
	head, rest, _ := bytes.Cut(block, []byte("\n"))
	var envelope abi.Envelope
	must(t, json.Unmarshal(head, &envelope))
	if envelope.Error != nil {
		return result, "", envelope.Error
	}
	must(t, json.Unmarshal(envelope.Result, &result))
	return result, string(rest), nil
}

func ask(t *testing.T, s *Set, export, method, url string) (abi.HTTPResponse, string, error) {
	t.Helper()
	return invoke[abi.HTTPResponse](t, s.Begin(export), abi.ImportHTTP, abi.HTTPRequest{Endpoint: "api", Method: method, URL: url}, "")
}

func wantBreach(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[Breach](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v (%[1]T), want a breach with %q", err, want)
	}
}

func wantClass(t *testing.T, err error, class abi.ErrorClass) {
	t.Helper()
	if e, ok := errors.AsType[*abi.Error](err); !ok || e.Class != class {
		t.Errorf("got %v (%[1]T), want class %s", err, class)
	}
}

// wantUnready requires a fatal error that the plugin does not get to see, with its
// cause and its mend.
func wantUnready(t *testing.T, err error, cause, mend string) {
	t.Helper()
	if e, ok := errors.AsType[Unready](err); !ok || e.Class != abi.ErrorFatal || !strings.Contains(e.Message, cause) || !strings.Contains(e.Mend, mend) {
		t.Errorf("got %v (%[1]T), want %q and then %q", err, cause, mend)
	}
}

// listen serves on loopback until the test ends.
func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// inProcess needs no socket, so it works on the clock of a synctest bubble.
func inProcess(t *testing.T, e abi.Endpoint, handler http.HandlerFunc) *Set {
	t.Helper()
	e.Service = "test"
	return newSet(t, Config{Manifest: manifestOf(e), Services: map[abi.Feature]http.Handler{"test": handler}})
}

func send(ctx context.Context, t *testing.T, c *Call, method, url string) (abi.HTTPResponse, string, error) {
	t.Helper()
	return invokeUnder[abi.HTTPResponse](ctx, t, c, abi.ImportHTTP, abi.HTTPRequest{Endpoint: "api", Method: method, URL: url}, "")
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
