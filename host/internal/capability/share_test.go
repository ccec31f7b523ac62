package capability

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/abi"
)

func TestWhichReadsAreShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMetered(t, abi.Endpoint{})
		shared := ShareReads(t.Context())
		sends := func(ctx context.Context, want int, export, url string) *Call {
			t.Helper()
			before, call := len(m.times), m.Begin(export)
			_, _, err := send(ctx, t, call, "GET", url)
			if must(t, err); len(m.times)-before != want {
				t.Errorf("%s of %s sent %d requests, want %d", export, url, len(m.times)-before, want)
			}
			return call
		}
		sends(shared, 1, "model", "/a")
		sends(shared, 0, "observe", "/a")
		sends(shared, 1, "observe", "/a?page=2")
		sends(shared, 1, "update", "/a")
		sends(t.Context(), 1, "observe", "/a")
		sends(ShareReads(t.Context()), 1, "observe", "/a")
		for range 2 {
			sends(shared, 1, "observe", "/a?status=500")
		}
		_ = sends(shared, 0, "observe", "/a").Fail(&abi.Error{Class: abi.ErrorFatal})
		_ = sends(shared, 0, "observe", "/a").Fail(&abi.Error{Class: abi.ErrorRetry})
		sends(shared, 1, "observe", "/a")

		// A list whose cursor is refused begins again with fresh pages.
		sends(shared, 1, "observe", "/b")
		for _, status := range []string{"400", "404", "410"} {
			sends(shared, 1, "observe", "/a?status="+status)
			sends(shared, 1, "observe", "/a")
			sends(shared, 0, "observe", "/b")
		}
	})
}

func TestCallsWaitForAReadInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMetered(t, abi.Endpoint{})
		shared := ShareReads(t.Context())
		// The first call's time runs out. One of the others then sends the read, and for
		// the rest the wait is off the clock.
		var calls sync.WaitGroup
		for _, limit := range []time.Duration{40 * time.Second, time.Minute, time.Minute, time.Minute} {
			calls.Go(func() {
				call := m.Begin("observe")
				ctx, cancel := call.Limit(shared, limit)
				defer cancel()
				if _, _, err := send(ctx, t, call, "GET", "/?delay=50s"); limit == time.Minute && err != nil || limit < time.Minute && !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("with %s: %v", limit, err)
				}
			})
			synctest.Wait()
		}
		calls.Wait()
		m.wantTimes("0s 40s")
	})
}

func picking(format abi.Format, path string) *abi.Select {
	return &abi.Select{Format: format, Fields: map[string]abi.Selector{"v": {Path: path}}}
}

func TestEachCallSelectsItsOwnFromASharedRead(t *testing.T) {
	requests := 0
	s := inProcess(t, abi.Endpoint{}, func(w http.ResponseWriter, _ *http.Request) {
		requests++
		_, _ = io.WriteString(w, `{"a": 1, "b": 2}`)
	})
	shared := ShareReads(t.Context())
	for want, selection := range map[string]*abi.Select{`{"v":1}`: picking("json", "a"), `{"v":2}`: picking("json", "b"), `{"a": 1, "b": 2}`: nil} {
		req := abi.HTTPRequest{Endpoint: "api", Method: "GET", URL: "/", Select: selection}
		if _, got, err := invokeUnder[abi.HTTPResponse](shared, t, s.Begin("observe"), abi.ImportHTTP, req, ""); got != want || requests != 1 {
			t.Errorf("got %s (%v) after %d requests, want %s", got, err, requests, want)
		}
	}
}

func TestSelectingFromOddReplies(t *testing.T) {
	var status int
	var body string
	s := inProcess(t, abi.Endpoint{}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	for _, c := range []struct {
		method string
		format abi.Format
		status int
		body   string
		want   string
	}{
		{"GET", "json", 404, "not here", "not here"},
		{"GET", "json", 204, "", "{}"},
		{"POST", "json", 200, "", "{}"},
		{"GET", "json", 200, "", "retry"},
		{"GET", "json", 200, `{"a": [`, "retry"},
		{"GET", "xml", 200, "<html><body>Log in</body></html>", "retry"},
		{"GET", "json", 200, strings.Repeat("[", 100), "breach"},
		{"GET", "yaml", 200, "{}", "breach"},
	} {
		status, body = c.status, c.body
		_, got, err := invoke[abi.HTTPResponse](t, s.Begin("create"), abi.ImportHTTP, abi.HTTPRequest{Endpoint: "api", Method: c.method, URL: "/", Select: picking(c.format, "a")}, "")
		if classed, ok := errors.AsType[*abi.Error](err); ok {
			got = string(classed.Class)
		} else if errors.As(err, new(Breach)) {
			got = "breach"
		}
		if got != c.want {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
