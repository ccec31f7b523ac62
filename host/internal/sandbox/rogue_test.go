package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
)

func TestMisbehaviourFailsOneCall(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/things/moved":
			http.Redirect(w, r, elsewhere.URL+"/v1/things", http.StatusFound)
		case "/v1/things/huge":
			_, _ = w.Write(make([]byte, 32<<20+1))
		default:
			strayed.Add(1)
		}
	}))
	defer cloud.Close()

	outside := t.TempDir()
	dir := filepath.Join(outside, "own")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("secret"), 0o600))
	must(t, os.Symlink("../secret", filepath.Join(dir, "link")))
	must(t, os.Symlink(outside, filepath.Join(dir, "door")))

	m := load(t, "rogue", Options{MaxMemoryBytes: 64 << 20})
	get := func(url string) string { return `{"endpoint":"api","method":"GET","url":"` + url + `"}` }
	for _, c := range []struct{ name, export, do, with, want string }{
		{"loop", "model", "loop", "", "ran past the limit of 200ms"},
		{"sleep", "create", "sleep", "", "slept past the limit of 200ms"},
		{"panic", "observe", "panic", "no \x1b[31mluck", `crashed: panic: no \x1b[31mluck`},
		{"exit 0", "model", "exit", "0", "ended without an answer"},
		{"exit 3", "model", "exit", "3", "exit_code(3)"},
		{"status", "model", "status", "", "returned status 7"},
		{"recursion", "model", "recurse", "", "ran past the limit of 200ms"},
		{"eat memory", "model", "eat", "", "out of memory, of which the limit is 64 MiB"},
		{"eat memory at once", "model", "gulp", "", "out of memory, of which the limit is 64 MiB"},
		{"eat Extism's memory", "model", "eat extism", "", "out of memory, of which the limit is 64 MiB"},
		{"huge answer", "model", "flood", "", "answer is over the limit of 32 MiB"},
		{"garbage", "model", "say", "\x00\x1b<html>", "not a JSON envelope"},
		{"no envelope", "model", "say", `{"tasks":[]}`, "either a result or an error"},
		{"null result", "model", "say", `{"result":null}`, "either a result or an error"},
		{"result and error", "model", "say", `{"result":{},"error":{}}`, "either a result or an error"},
		{"wrong shape", "model", "say", `{"result":[1]}`, "wrong shape"},
		{"garbage to the host", "model", "http", "GET /", "request to the host's http function is malformed"},
		{"wild pointer", "model", "wild pointer", "", "host's http function"},

		{"write in a plan", "observe", "http", `{"endpoint":"api","method":"DELETE","url":"/things/1"}`, `DELETE /things/1 at endpoint "api": writes are allowed only in`},
		{"file write in a plan", "model", "fs", `{"op":"write","path":"new"}`, `write "new": writes are allowed only in`},
		{"request in validate", "validate", "http", get("/things"), "may make no requests"},
		{"undeclared endpoint", "create", "http", `{"endpoint":"other","method":"GET","url":"/things"}`, `"other": the manifest declares no such endpoint`},
		{"undeclared path", "create", "http", get("/users"), "no rule of the manifest allows it"},
		{"dot segments", "create", "http", get("/things/../users"), `".." could lead elsewhere`},
		{"encoded slash", "create", "http", get("/things/..%2Fusers"), "could lead elsewhere"},
		{"absolute URL", "create", "http", get(elsewhere.URL + "/v1/things"), "it is outside " + cloud.URL},
		{"redirect", "observe", "http", get("/things/moved"), "redirected to " + elsewhere.URL},
		{"huge reply", "observe", "http", get("/things/huge"), "reply is over the limit of 32 MiB"},
		{"own credentials", "create", "http", `{"endpoint":"api","method":"GET","url":"/things","header":{"authorization":"x"}}`, "only the host may set the header Authorization"},
		{"Extism's HTTP", "create", "extism http", `{"url":"` + elsewhere.URL + `"}`, "is not allowed"},
		{"Extism's variables", "create", "extism var", "", "Vars are disabled"},

		{"read by ..", "create", "fs", `{"op":"read","path":"../secret"}`, "inside the plugin's folder"},
		{"write by ..", "create", "fs", `{"op":"write","path":"a/../../secret"}`, "inside the plugin's folder"},
		{"read by symlink", "create", "fs", `{"op":"read","path":"link"}`, `"link" is a symbolic link`},
		{"write by symlink", "create", "fs", `{"op":"write","path":"door/secret"}`, `"door" is a symbolic link`},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := bind(t, m, capability.Config{Dir: dir, Endpoints: map[string]string{"api": cloud.URL + "/v1"}})
			wantCalls(t, p, "1")
			usual := m.options.Timeout
			if strings.Contains(c.want, "200ms") {
				m.options.Timeout = 200 * time.Millisecond
			}
			_, err := steer(t.Context(), p, c.export, c.do, c.with)
			m.options.Timeout = usual
			_ = wantError(t, err, abi.ErrorFatal, "plugin rogue: "+c.export+": ", c.want)
			if strings.ContainsAny(err.Error(), "\x00\x1b\n") {
				t.Errorf("the error is not printable: %q", err)
			}
			wantCalls(t, p, "1")
			must(t, p.Close(t.Context()))
		})
	}
	if n := strayed.Load(); n != 0 {
		t.Errorf("%d refused requests were sent", n)
	}
	if secret, err := os.ReadFile(filepath.Join(outside, "secret")); string(secret) != "secret" {
		t.Errorf("the file outside is now %q, %v", secret, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "new")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a refused write left a file: %v", err)
	}
}

func TestPluginsOwnErrors(t *testing.T) {
	p := load(t, "rogue", Options{}).Open(nil)
	fail := func(failure string) error {
		_, err := p.Create(t.Context(), abi.WriteRequest{Cluster: orders("say", `{"error":`+failure+`}`)})
		return err
	}
	e := wantError(t, fail(`{"class":"retry","message":"busy\n\u001b[2J\u202e","mend":"wait\r","retry_after_ms":1500}`),
		abi.ErrorRetry, `plugin rogue: create: busy\n\x1b[2J\u202e; wait\r`)
	if e.RetryAfterMS != 1500 {
		t.Errorf("the delay is %d", e.RetryAfterMS)
	}
	e = wantError(t, fail(`{"class":"novel","retry_after_ms":-5,"message":"`+strings.Repeat("x", 5000)+`"}`), abi.ErrorFatal, "x…")
	if len(e.Message) > 2100 || e.RetryAfterMS != 0 {
		t.Errorf("the message has %d bytes, and the delay is %d", len(e.Message), e.RetryAfterMS)
	}
	_ = wantError(t, fail(`{"class":"capacity"}`), abi.ErrorCapacity, "without saying why")
	wantCalls(t, p, "4") // an honest failure costs no instance

	poll := func(results string) (abi.PollResponse, error) {
		return p.Poll(t.Context(), abi.PollRequest{Cluster: orders("say", `{"result":{"results":[`+results+`]}}`), Operations: make([]abi.Operation, 1)})
	}
	for results, want := range map[string]string{``: "0 results for 1 operations", `{"state":"odd"}`: `state "odd"`, `{"state":"failed"}`: "must have an error"} {
		_, err := poll(results)
		_ = wantError(t, err, abi.ErrorFatal, "plugin rogue: poll: ", want)
		wantCalls(t, p, "1")
	}
	resp, err := poll(`{"state":"failed","error":{"message":"a\tb"}}`)
	must(t, err)
	_ = wantError(t, resp.Results[0].Error, abi.ErrorFatal, `a\tb`)
}

func TestGuestSeesNothingOfTheHost(t *testing.T) {
	t.Setenv("EXTISM_ENABLE_WASI_OUTPUT", "1")
	terminal, err := os.Create(filepath.Join(t.TempDir(), "terminal"))
	must(t, err)
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = terminal, terminal
	defer func() { os.Stdout, os.Stderr = stdout, stderr }()

	m := load(t, "rogue", Options{})
	randoms := map[string]bool{}
	for range 2 {
		p := m.Open(nil)
		before := time.Now().Unix()
		said, err := steer(t.Context(), p, "create", "look around", terminal.Name())
		must(t, err)
		var seen struct {
			Env, Args []string
			CanRead   bool
			Now       int64
			Random    string
		}
		must(t, json.Unmarshal([]byte(said), &seen))
		if len(seen.Env) > 0 || len(seen.Args) != 1 || seen.CanRead || seen.Now < before || randoms[seen.Random] {
			t.Errorf("the guest saw %s", said)
		}
		randoms[seen.Random] = true
		_, err = steer(t.Context(), p, "create", "nap", "")
		must(t, err)
		_, err = steer(t.Context(), p, "create", "panic", "quietly")
		_ = wantError(t, err, abi.ErrorFatal, "panic: quietly")
	}
	if written, err := terminal.Seek(0, io.SeekEnd); written != 0 || err != nil {
		t.Errorf("the guest wrote %d bytes to the terminal (%v)", written, err)
	}
	must(t, terminal.Close())
}

// gate is a cloud that holds each request until it is let through or given up.
func gate(t *testing.T) (config capability.Config, arrived, pass chan struct{}) {
	arrived, pass = make(chan struct{}, 100), make(chan struct{})
	cloud := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-pass:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(cloud.Close)
	return capability.Config{Endpoints: map[string]string{"api": cloud.URL}}, arrived, pass
}

func listThings(ctx context.Context, p *Plugin, errs chan<- error) {
	_, err := steer(ctx, p, "observe", "http", `{"endpoint":"api","method":"GET","url":"/things"}`)
	errs <- err
}

func TestInstancesAreBoundedAndNotShared(t *testing.T) {
	m := load(t, "rogue", Options{MaxInstances: 3, MaxMemoryBytes: 64 << 20})
	config, arrived, pass := gate(t)
	p, errs := bind(t, m, config), make(chan error)
	for range 12 {
		go listThings(t.Context(), p, errs)
	}
	for range 3 {
		<-arrived // so three run at once
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := steer(ctx, p, "model", "count", ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a fourth call did not wait: %v", err)
	}
	close(pass)
	for range 12 {
		must(t, <-errs)
	}
	if len(p.idle) != 3 {
		t.Errorf("there are %d instances", len(p.idle))
	}

	other := m.Open(nil)
	wantCalls(t, other, "1")
	wantCalls(t, other, "2")
	_, err := steer(t.Context(), other, "model", "grow", "")
	must(t, err)
	wantCalls(t, other, "1")
}

func TestAPluginThatSpinsHoldsNothingOfAnothers(t *testing.T) {
	m := load(t, "rogue", Options{MaxInstances: 2, Timeout: time.Hour})
	m.Rest(t.Context())
	spinning, errs := m.Open(nil), make(chan error, 2)
	for range 2 {
		go func() {
			_, err := steer(t.Context(), spinning, "model", "loop", "")
			errs <- err
		}()
	}
	for m.Instances() < 2 {
		time.Sleep(time.Millisecond)
	}
	other := m.Open(nil)
	wantCalls(t, other, "1")
	runtime.GC() // which stops every goroutine
	wantCalls(t, other, "2")
	if len(errs) > 0 {
		t.Fatalf("a loop ended by itself: %v", <-errs)
	}
	must(t, errors.Join(spinning.Close(t.Context()), other.Close(t.Context())))
	if n := m.Instances(); n != 0 {
		t.Errorf("%d instances are left", n)
	}
}

func TestInterruptions(t *testing.T) {
	m := load(t, "rogue", Options{})
	config, arrived, _ := gate(t)
	p, errs := bind(t, m, config), make(chan error)

	for _, do := range []string{"loop", "sleep"} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := steer(ctx, p, "model", do, ""); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "plugin rogue: model") {
			t.Errorf("a cancelled %s gave %v", do, err)
		}
		wantCalls(t, p, "1")
	}

	// A cloud that is slow is no fault of the plugin's.
	m.options.Timeout = time.Second
	go listThings(t.Context(), p, errs)
	_ = wantError(t, <-errs, abi.ErrorRetry, `limit of 1s for one call while waiting for GET /things at endpoint "api"`)
	<-arrived
	m.options.Timeout = time.Minute

	go listThings(t.Context(), p, errs)
	<-arrived
	must(t, m.Close(t.Context()))
	_ = wantError(t, <-errs, abi.ErrorFatal, "plugin rogue: observe: ", "closed")
	for _, p := range []*Plugin{p, m.Open(nil)} {
		_, err := steer(t.Context(), p, "model", "count", "")
		_ = wantError(t, err, abi.ErrorFatal, "closed")
		must(t, p.Close(t.Context()))
	}
}

func TestRetryAfterHoldsEvenIfThePluginDropsIt(t *testing.T) {
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer cloud.Close()
	p := bind(t, load(t, "rogue", Options{}), capability.Config{Endpoints: map[string]string{"api": cloud.URL}})
	_, err := steer(t.Context(), p, "observe", "http and fail", `{"endpoint":"api","method":"GET","url":"/things"}`)
	if e := wantError(t, err, abi.ErrorRetry); e.RetryAfterMS != 7000 {
		t.Errorf("the delay is %d", e.RetryAfterMS)
	}
}
