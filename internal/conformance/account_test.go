package conformance

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// No request is sent here.
func TestOnlyAChosenLoopbackIsAFake(t *testing.T) {
	t.Setenv("ACME_ENDPOINT", "http://127.0.0.1:1/v1")
	t.Setenv("OTHER_ADDR", "http://127.0.0.1:2")
	const public = "https://{region}.acme.example/v1"
	for _, c := range []struct {
		url, env, flag string
		scheme         abi.Scheme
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
		{url: "https://{unset}.acme.example", want: "has no base URL"},
		{url: public, scheme: abi.SchemeAWS, want: "are signed for their host"},
		{flag: "http://localhost:4", scheme: abi.SchemeKubeconfig, want: "cannot stand in the way"},
	} {
		manifest := abi.Manifest{Name: "acme", Config: []abi.ConfigKey{{Name: "region", Default: []byte(`"north"`)}}, Permissions: abi.Permissions{
			Credentials: []abi.Credential{{Name: "key", Scheme: c.scheme}},
			Endpoints:   []abi.Endpoint{{Name: "api", URL: c.url, URLEnv: c.env, Credential: "key"}},
		}}
		var a Account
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
		var l ledger
		l.record(acmeRoute(), exchange{c.method, c.uri, []byte(c.body), true, http.StatusOK, []byte(c.reply)}, nil, "test-x")
		got := ""
		for _, e := range l.entries {
			got += e.path
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestLinksLeadThroughTheProxy(t *testing.T) {
	got := acmeRoute().redirect([]byte(`https://acme.example/v1/a https:\/\/acme.example\/v1\/b https://acme.example/v10/c`))
	if want := `http://127.0.0.1:1/v1/a http://127.0.0.1:1/v1/b https://acme.example/v10/c`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
