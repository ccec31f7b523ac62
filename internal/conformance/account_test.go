package conformance

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
)

// No request is sent here.
func TestOnlyAChosenLoopbackIsAFake(t *testing.T) {
	t.Setenv("ACME_ENDPOINT", "http://127.0.0.1:1/v1")
	t.Setenv("OTHER_ADDR", "http://127.0.0.1:2")
	const public = "https://{region}.acme.example/v1"
	for _, c := range []struct {
		url, env, flag string
		scheme         abi.Scheme
		tool           abi.Tool
		secret, user   string
		want           string
		fake           bool
	}{
		{url: public, want: "https://north.acme.example/v1"},
		{url: public, env: "ACME_ENDPOINT", want: "http://127.0.0.1:1/v1", fake: true},
		{url: public, env: "ACME_ENDPOINT", flag: "api=http://[::1]:3/", want: "http://[::1]:3", fake: true},
		{url: public, flag: "http://localhost:4", want: "http://localhost:4", fake: true},
		{url: public, flag: "http://localhost.acme.example", want: "http://localhost.acme.example"},
		{url: public, env: "OTHER_ADDR", want: "http://127.0.0.1:2"},
		{url: "https://127.0.0.1:5", want: "https://127.0.0.1:5"},
		{flag: "http://localhost:4", secret: "ACME_TOKEN", user: "ACME_USER", want: "http://localhost:4", fake: true},
		{flag: "http://localhost:4", secret: "GITHUB_TOKEN", want: "http://localhost:4"},
		{flag: "http://localhost:4", secret: "ACME_TOKEN", user: "GITHUB_TOKEN", want: "http://localhost:4"},
		{flag: "http://localhost:4", tool: abi.ToolHcloud, want: "http://localhost:4"},
		{flag: "http://localhost:4", scheme: abi.SchemeGoogle, want: "http://localhost:4"},
		{url: "https://{unset}.acme.example", want: "has no base URL"},
		{url: public, scheme: abi.SchemeAWS, want: "are signed for their host"},
		{flag: "http://localhost:4", scheme: abi.SchemeKubeconfig, want: "http://localhost:4"},
	} {
		manifest := abi.Manifest{Name: "acme", Config: []abi.ConfigKey{{Name: "region", Default: []byte(`"north"`)}}, Permissions: abi.Permissions{
			Credentials: []abi.Credential{{Name: "key", Scheme: cmp.Or(c.scheme, abi.SchemeBearer), Tool: c.tool, Env: strings.Fields(c.secret), UserEnv: strings.Fields(c.user)}},
			Endpoints:   []abi.Endpoint{{Name: "api", URL: c.url, URLEnv: c.env, Credential: "key"}},
		}}
		a := Account{Plugin: &host.PluginInfo{Manifest: manifest}}
		var err error
		if a.Endpoints, a.chosen, err = a.file.endpoints(manifest, strings.Fields(c.flag)); err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
		} else if got := a.Endpoints["api"].String(); got != c.want || a.IsFake() != c.fake {
			t.Errorf("%+v: got %s, and %v for a fake", c, got, a.IsFake())
		}
	}
}

func acmeRoute() *route {
	return &route{
		front: "http://127.0.0.1:1/v1", base: &url.URL{Scheme: "https", Host: "acme.example", Path: "/v1"},
		Endpoint: abi.Endpoint{Rules: []abi.Rule{
			{Methods: []string{"GET", "PUT", "POST", "DELETE"}, Path: "/servers/**"},
			{Methods: []string{"GET", "POST"}, Path: "/images/**"},
		}},
	}
}

// The suite deletes what is in the ledger, so nothing of another's may get there.
func TestTheLedgerHasOnlyWhatBearsTheName(t *testing.T) {
	for _, c := range []struct{ method, uri, body, reply, want string }{
		{"POST", "/v1/servers?zone=a", `"test-x"`, `{"id": "a/b", "name": "test-x-cp"}`, "/v1/servers/a%2Fb"},
		{"POST", "/v1/servers", `"test-x"`, `{"action": {"id": 1}, "server": {"id": 9007199254740993, "name": "test-x"}}`, "/v1/servers/9007199254740993"},
		{"PUT", "/v1/servers/test-x-cp", ``, ``, "/v1/servers/test-x-cp"},
		{"PUT", "/v1/servers/prod", `"test-x"`, ``, ""},
		{"POST", "/v1/servers", `"test-x"`, `{"id": 7, "name": "prod", "labels": {"by": "test-x"}}`, ""},
		{"POST", "/v1/servers", `"test-x"`, `{"id": "..", "name": "test-x"}`, ""},
		{"POST", "/v1/servers", `"test-x"`, `{"id": null, "name": "test-x"}`, ""},
		{"POST", "/v1/images", `"test-x"`, `{"id": 7, "name": "test-x"}`, ""},
	} {
		l := ledger{name: "test-x"}
		l.record(acmeRoute(), exchange{c.method, c.uri, []byte(c.body), true, http.StatusOK, []byte(c.reply)}, nil)
		got := ""
		for _, e := range l.entries {
			got += e.path
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheLedgerDeletesOnlyWhatTheCloudShowsWithTheName(t *testing.T) {
	servers := map[string]string{
		"/v1/servers/3": `{"server": {"id": 3, "name": "prod", "note": "beside test-x"}}`, // it has the network's ID
		"/v1/servers/8": `{"server": {"id": 8, "name": "prod-2"}}`,                        // it has been given the ID of one that is gone
		"/v1/servers/9": `{"server": {"id": 9, "name": "test-x-cp"}}`,
	}
	deleted := make(chan string, 10)
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			deleted <- r.URL.Path
		} else if servers[r.URL.Path] == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, servers[r.URL.Path])
	}))
	defer cloud.Close()
	way, l := acmeRoute(), ledger{name: "test-x"}
	way.base, way.transport = &url.URL{Scheme: "http", Host: cloud.Listener.Addr().String(), Path: "/v1"}, &http.Transport{DisableKeepAlives: true}
	for _, reply := range []string{
		`{"network": {"id": 3, "name": "test-x"}, "server": {"id": 9, "name": "test-x-cp"}}`, `{"id": 8, "name": "test-x-a"}`, `{"id": 7, "name": "test-x-b"}`,
	} {
		l.record(way, exchange{http.MethodPost, "/v1/servers", []byte("test-x"), true, http.StatusOK, []byte(reply)}, nil)
	}
	l.deleteAll(t.Context())
	if n := len(deleted); n != 1 || <-deleted != "/v1/servers/9" {
		t.Errorf("want only /v1/servers/9 deleted, and %d were", n)
	}
	if got, want := l.existing(t.Context()), []entry{{way, "/v1/servers/9"}, {way, "/v1/servers/7"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLedgerKnowsWhatItMissed(t *testing.T) {
	l := ledger{name: "test-x"}
	for _, c := range []struct {
		uri, reply string
		complete   bool
	}{
		{"/v1/servers", `{"id": 7, "name": "test-x"}`, true},
		{"/v1/servers/7/rename", `{}`, true},
		{"/v1/images", `{"id": 7, "name": "test-x"}`, false},
	} {
		l.record(acmeRoute(), exchange{http.MethodPost, c.uri, []byte("test-x"), true, http.StatusOK, []byte(c.reply)}, nil)
		if l.complete() != c.complete {
			t.Errorf("%+v: got %v", c, l.complete())
		}
	}
}

func TestOnlyTheModuleThatWasShownIsGranted(t *testing.T) {
	a := Account{module: []byte("rebuilt"), Plugin: &host.PluginInfo{Digest: "sha256:" + strings.Repeat("0", 64)}}
	if _, err := a.session(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "may not be those shown") {
		t.Errorf("got %v", err)
	}
}

func TestLinksLeadThroughTheProxy(t *testing.T) {
	got := acmeRoute().redirect([]byte(`https://acme.example/v1/a https:\/\/acme.example\/v1\/b https://acme.example/v10/c`))
	if want := `http://127.0.0.1:1/v1/a http://127.0.0.1:1/v1/b https://acme.example/v10/c`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
