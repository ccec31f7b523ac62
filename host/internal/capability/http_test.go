package capability

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

func serve(t *testing.T, handler http.HandlerFunc, rules ...abi.Rule) (*Set, string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newSet(t, Config{Manifest: manifestOf(abi.Endpoint{URL: server.URL + "/v1/", Rules: rules})}), server.URL
}

func echoURL(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }

func TestEachExportMayUseItsShare(t *testing.T) {
	s, _ := serve(t, echoURL,
		abi.Rule{Methods: []string{"GET", "POST"}, Path: "/servers"},
		abi.Rule{Methods: []string{"POST"}, Path: "/search", Read: true})
	s.folder = &folder{dir: t.TempDir()}
	const reads, writes = "file GET search", "file GET search POST write remove"
	for export, want := range map[string]string{
		"describe": "", "validate": "", "endpoint": "", "unheard of": "", "bootstrap": "file",
		"model": reads, "observe": reads, "poll": reads, "create": writes, "update": writes, "delete": writes,
	} {
		var allowed []string
		note := func(what string, err error) {
			if err == nil {
				allowed = append(allowed, what)
			} else {
				wantBreach(t, err, "refused")
			}
		}
		web := func(method, url string) error { _, _, err := ask(t, s, export, method, url); return err }
		file := func(op abi.FSOp) error {
			_, _, err := invoke[abi.FSResponse](t, s.Begin(export), abi.ImportFS, abi.FSRequest{Op: op, Path: "a"}, "")
			return err
		}
		note("file", file(abi.FSRead))
		note("GET", web("GET", "/servers"))
		note("search", web("POST", "/search"))
		note("POST", web("POST", "/servers"))
		note("write", file(abi.FSWrite))
		note("remove", file(abi.FSRemove))
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%s may use %q, want %q", export, got, want)
		}
	}
	_, _, err := ask(t, nil, "create", "GET", "/servers")
	wantBreach(t, err, "may make no requests")
}

func TestURLs(t *testing.T) {
	get := []string{"GET"}
	s, base := serve(t, echoURL, abi.Rule{Methods: get, Path: "/"}, abi.Rule{Methods: get, Path: "/a/*"}, abi.Rule{Methods: get, Path: "/b/**"})
	for url, want := range map[string]string{
		"/": "/v1/", "/?x=1": "/v1/?x=1", "/a/1?q=a%2Fb&r=..": "/v1/a/1?q=a%2Fb&r=..", "/a/x%20y": "/v1/a/x%20y",
		"/b": "/v1/b", "/b/": "/v1/b/", "/b/1/2": "/v1/b/1/2", base + "/v1/a/1?page=2": "/v1/a/1?page=2",
	} {
		if _, got, err := ask(t, s, "model", "GET", url); got != want || err != nil {
			t.Errorf("%s reached %q (%v), want %q", url, got, err, want)
		}
	}
	host := strings.TrimPrefix(base, "http://")
	for want, urls := range map[string][]string{
		"no rule":              {"/a", "/a/", "/a/1/2", "/A/1", "/bb"},
		"could lead elsewhere": {"/b/..", "/b/./x", "/b/%2e%2E/c", "/b/x%2fy", "/b/x%5Cy", `/b/x\y`, "/b/%252e%252e", "/b/..;/c", "/b//c", "/b/%00", "//" + host + "/b", base + "/v1/../b"},
		"must be escaped":      {"/b/x y", "/b/x\r\nHost: y", "/b#x", "/b/é"},
		"neither":              {"", "b", "/b/%zz"},
		"outside":              {base + "/v2/b", base + "/v1x/b", base, "https://" + host + "/v1/b", "http://user@" + host + "/v1/b", "http:b"},
		"override the method":  {"/b?_method=DELETE"},
	} {
		for _, url := range urls {
			_, _, err := ask(t, s, "create", "GET", url)
			wantBreach(t, err, want)
		}
	}
}

// However leniently a server reads a path that was allowed, it stays in the rule.
func TestNoAllowedPathLeavesItsRule(t *testing.T) {
	var seen string
	s := newSet(t, Config{
		Manifest: manifestOf(abi.Endpoint{Service: "test", Rules: []abi.Rule{{Methods: []string{"GET"}, Path: "/open/**"}}}),
		Services: map[abi.Feature]http.Handler{"test": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = r.URL.Path })},
	})
	pieces := []string{"/", "/", "a", "open", ".", "..", "%2e", "%2f", "%5c", "%25", "2e", "2f", `\`, "?", `"`, "@"}
	random, allowed := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		text := "/open"
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		if _, _, err := ask(t, s, "model", "GET", text); err != nil {
			continue
		}
		allowed++
		again, err := url.PathUnescape(seen)
		if lenient := path.Clean(strings.ReplaceAll(again, `\`, "/")); err != nil || !strings.HasPrefix(lenient+"/", "/open/") {
			t.Fatalf("%s may be read as %s (%v)", text, lenient, err)
		}
	}
	if allowed < 500 {
		t.Errorf("only %d paths were allowed", allowed)
	}
}

func TestHeadersAndBodies(t *testing.T) {
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X-Seen"] = []string{r.Header.Get("X-Mine"), r.UserAgent()}
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
		w.Header().Set("Retry-After", r.Header.Get("X-Mine"))
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.Copy(w, r.Body)
	})
	send := func(method, name, value, body string) (abi.HTTPResponse, string, error) {
		s := newSet(t, Config{Manifest: manifestOf(abi.Endpoint{URL: url})}) // with a budget that no reply has paused
		return invoke[abi.HTTPResponse](t, s.Begin("create"), abi.ImportHTTP,
			abi.HTTPRequest{Endpoint: "api", Method: method, URL: "/", Header: map[string]string{name: value}}, body)
	}
	for value, delay := range map[string]int64{
		"3": 3000, "Mon, 01 Jan 2001 00:01:00 GMT": 60_000, "Sat, 01 Jan 2000 00:00:00 GMT": 0, "soon": 0, "-1": 0, "99999999999999": 86_400_000,
	} {
		reply, body, err := send("PUT", "x-mine", value, "\n\x00\xff\n")
		must(t, err)
		if reply.Status != 503 || body != "\n\x00\xff\n" || reply.RetryAfterMS != delay || reply.Header["x-seen"] != value+", slipway" || reply.Header["set-cookie"] != "" {
			t.Errorf("with %q the reply is %+v, %q", value, reply, body)
		}
	}
	for _, name := range []string{"Host", "AUTHORIZATION", "cookie", "Proxy-Authorization", "Transfer-Encoding", "X_HTTP_Method_Override", "X-Forwarded-Host"} {
		_, _, err := send("PUT", name, "x", "")
		wantBreach(t, err, "only the host may set")
	}
	_, _, err := send("PUT", "X-Mine", "a\r\nHost: b", "")
	wantBreach(t, err, "malformed")
	_, _, err = send("GET", "X-Mine", "", "body")
	wantBreach(t, err, "a read may have no body")
}

func TestRedirects(t *testing.T) {
	s, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("to") {
			w.Header().Set("Location", strings.Replace(r.URL.Query().Get("to"), "self", r.RequestURI, 1))
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
		echoURL(w, r)
	}, abi.Rule{Methods: []string{"GET", "POST"}, Path: "/a/*"})
	if _, body, err := ask(t, s, "model", "GET", "/a/1?to=2"); body != "/v1/a/2" || err != nil {
		t.Errorf("a read ended at %q, %v", body, err)
	}
	if reply, _, err := ask(t, s, "create", "POST", "/a/1?to=2"); reply.Status != 307 || err != nil {
		t.Errorf("a write was followed: %+v, %v", reply, err)
	}
	for _, c := range []struct{ method, to, want string }{
		{"GET", "/v1/b?signature=s", "/v1/b, and no rule"}, {"GET", "/v2/a/1", "outside"}, {"POST", "/v2/a/1", "outside"}, {"GET", "self", "more than 5 times"},
	} {
		_, _, err := ask(t, s, "create", c.method, "/a/1?to="+c.to)
		wantBreach(t, err, c.want)
	}
}

func TestAWriteIsSentOnce(t *testing.T) {
	var writes atomic.Int32
	s, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
	})
	for _, body := range []string{"", "{}"} {
		// Go repeats a request with this header when a connection that it reused drops.
		_, _, err := ask(t, s, "create", "GET", "/")
		must(t, err)
		_, _, err = invoke[abi.HTTPResponse](t, s.Begin("create"), abi.ImportHTTP,
			abi.HTTPRequest{Endpoint: "api", Method: "POST", URL: "/", Header: map[string]string{"Idempotency-Key": "1"}}, body)
		wantClass(t, err, abi.ErrorRetry)
		if n := writes.Swap(0); n != 1 {
			t.Errorf("a write with the body %q was sent %d times", body, n)
		}
	}
}

func TestCutOffReplyIsRetried(t *testing.T) {
	s, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		echoURL(w, r)
	})
	_, _, err := ask(t, s, "observe", "GET", "/")
	wantClass(t, err, abi.ErrorRetry)
}

func TestServices(t *testing.T) {
	config := Config{
		Manifest: manifestOf(abi.Endpoint{Service: "test"}),
		Services: map[abi.Feature]http.Handler{"test": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/panic":
				panic("oops")
			case "/endless":
				for err := error(nil); err == nil; {
					_, err = w.Write(make([]byte, 1<<20))
				}
			}
			_, _ = io.WriteString(w, "in-process "+r.RequestURI)
		})},
	}
	s := newSet(t, config)
	_, _, err := ask(t, s, "model", "GET", "/panic")
	wantClass(t, err, abi.ErrorRetry)
	_, _, err = ask(t, s, "model", "GET", "/endless")
	wantBreach(t, err, "over the limit of 32 MiB")
	if reply, body, err := ask(t, s, "model", "GET", "/a?b=c"); reply.Status != 200 || body != "in-process /a?b=c" {
		t.Errorf("got %+v, %q, %v", reply, body, err)
	}

	server := httptest.NewServer(http.HandlerFunc(echoURL))
	defer server.Close()
	config.Endpoints = map[string]string{"api": server.URL + "/mine"}
	if _, body, err := ask(t, newSet(t, config), "model", "GET", "/a"); body != "/mine/a" {
		t.Errorf("the override gave %q, %v", body, err)
	}

	for want, overrides := range map[string]map[string]string{
		`needs the service "test"`:            nil,
		`endpoints.ap names no endpoint`:      {"api": server.URL, "ap": server.URL},
		`endpoints.api: the URL is not`:       {"api": "api.invalid"},
		`endpoints.api: the URL may have no `: {"api": "https://me:hunter2@api.invalid"},
	} {
		_, err := New(Config{World: outside.Computer(), Manifest: config.Manifest, Endpoints: overrides})
		if err == nil || !strings.Contains(err.Error(), "plugin test: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestConfigCannotReshapeAURL(t *testing.T) {
	const label, host, segment = "https://api.{k}.invalid/v1", "https://{k}/v1", "https://api.invalid/{k}/v1"
	for _, c := range []struct{ template, value, want string }{
		{label, "eu-1", "https://api.eu-1.invalid/v1"},
		{label, "a.b", ""}, {label, "a/", ""}, {label, "a#", ""}, {label, "a@b", ""}, {label, "", ""}, {label, "a\n", ""},
		{host, "vc.invalid:8443", "https://vc.invalid:8443/v1"},
		{host, "a/b", ""}, {host, "a@b", ""}, {host, "a?", ""},
		{segment, "a b?c#{k}", "https://api.invalid/a%20b%3Fc%23%7Bk%7D/v1"},
		{segment, "..", ""}, {segment, "a/b", ""}, {segment, "", ""}, {segment, "%2e", ""},
	} {
		value, err := json.Marshal(c.value)
		must(t, err)
		s, err := New(Config{World: outside.Computer(), Manifest: manifestOf(abi.Endpoint{URL: c.template}), Cloud: abi.Values{"k": value}})
		switch {
		case err != nil && (c.want != "" || !strings.Contains(err.Error(), "cloud.k is ")):
			t.Errorf("%s with %q: %v", c.template, c.value, err)
		case err == nil && s.endpoints["api"].base.String() != c.want:
			t.Errorf("%s with %q gave %s, want %q", c.template, c.value, s.endpoints["api"].base, c.want)
		}
	}
}
