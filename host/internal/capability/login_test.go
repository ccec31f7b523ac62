package capability

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/abi"
)

func TestTheHeaderScheme(t *testing.T) {
	var sent atomic.Value
	url := listen(t, func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.Header.Clone()) })
	for header, prefix := range map[string]string{"Authorization": "Token ", "X-Api-Key": ""} {
		config := bearerConfig(t, url)
		declared := &config.Manifest.Permissions.Credentials[0]
		declared.Scheme, declared.Header, declared.Prefix = abi.SchemeHeader, header, prefix
		request := abi.HTTPRequest{Endpoint: "api", Method: "GET", URL: "/", Header: map[string]string{"x-api-key": "the plugin's"}}
		_, _, err := invoke[abi.HTTPResponse](t, newSet(t, config).Begin("model"), abi.ImportHTTP, request, "")
		must(t, err)
		if got := sent.Load().(http.Header)[header]; len(got) != 1 || got[0] != prefix+token {
			t.Errorf("%s was %q", header, got)
		}
	}
}

func TestAPrivateCAFromTheClusterFile(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoURL))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	config := bearerConfig(t, server.URL)
	config.Manifest.Permissions.Credentials[0].CAKey = "ca_file"
	if _, _, err := ask(t, newSet(t, config), "model", "GET", "/a"); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("without the CA: %v", err)
	}

	path := filepath.Join(t.TempDir(), "ca.pem")
	config.Cloud, config.Files = abi.Values{"ca_file": json.RawMessage(`"handle"`)}, map[string]string{"handle": path}
	writeFile(t, path, "no PEM")
	_, _, err := ask(t, newSet(t, config), "model", "GET", "/a")
	wantUnready(t, err, "holds no certificate", "cloud.ca_file")

	writeFile(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	if _, got, err := ask(t, newSet(t, config), "model", "GET", "/a"); got != "/a" {
		t.Errorf("with the CA: %q, %v", got, err)
	}
}

// session has a new token after each lapse.
type session struct{ logins atomic.Int32 }

func (*session) Find(context.Context) error                           { return nil }
func (*session) Part(context.Context, abi.SecretPart) (string, error) { return "", nil }
func (s *session) Lapsed(*http.Request)                               { s.logins.Add(1) }

func (s *session) Authorize(_ context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	req.Header.Set("Authorization", fmt.Sprint(s.logins.Load()))
	return "", nil
}

func TestALapsedLoginIsMadeAgainOnce(t *testing.T) {
	for accepted, want := range map[string]string{"0": "200 [0:x]", "1": "200 [0:x 1:x]", "none": "401 [0:x 1:x]"} {
		var seen []string
		s := inProcess(t, abi.Endpoint{}, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if seen = append(seen, r.Header.Get("Authorization")+":"+string(body)); r.Header.Get("Authorization") != accepted {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		s.endpoints["api"].credential = new(session)
		reply, _, err := invoke[abi.HTTPResponse](t, s.Begin("create"), abi.ImportHTTP, abi.HTTPRequest{Endpoint: "api", Method: "POST", URL: "/"}, "x")
		if got := fmt.Sprint(reply.Status, " ", seen); got != want || err != nil {
			t.Errorf("a cloud that accepts %s: got %s (%v), want %s", accepted, got, err, want)
		}
	}
}

func TestASerialRuleHasOneRequestInFlight(t *testing.T) {
	for serial, want := range map[bool]time.Duration{false: time.Second, true: 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			rules := []abi.Rule{{Methods: methods, Path: "/**", Serial: serial}}
			s := inProcess(t, abi.Endpoint{Rules: rules}, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
			began := time.Now()
			var group sync.WaitGroup
			for range 5 {
				group.Go(func() {
					call := s.Begin("create")
					ctx, end := call.Limit(t.Context(), 2*time.Second) // waiting is off the clock
					defer end()
					if _, _, err := send(ctx, t, call, "POST", "/"); err != nil || ctx.Err() != nil {
						t.Errorf("got %v, %v", err, ctx.Err())
					}
				})
			}
			group.Wait()
			if took := time.Since(began); took != want {
				t.Errorf("serial = %v took %s on the fake clock, want %s", serial, took, want)
			}
		})
	}
}

func TestGooglesVerbsNeedRulesOfTheirOwn(t *testing.T) {
	post := []string{"POST"}
	s := inProcess(t, abi.Endpoint{Rules: []abi.Rule{
		{Methods: post, Path: "/projects/*:getIamPolicy", Read: true}, {Methods: post, Path: "/projects/*"}, {Methods: post, Path: "/projects/*/serviceAccounts/**"},
	}}, echoURL)
	s.endpoints["api"].scheme = abi.SchemeGoogle
	for _, c := range []struct{ export, url, refusal string }{
		{"model", "/projects/p:getIamPolicy", ""},
		{"model", "/projects/example.com:p:getIamPolicy", ""},
		{"create", "/projects/p", ""},
		{"model", "/projects/p:getIamPolicy?%24httpMethod=DELETE", "may not override"},
		{"model", "/projects/p:getIamPolicy?a=b;$httpMethod=DELETE", "malformed"},
		{"create", "/batch", "a credential"},
		{"create", "/projects/p/locations/global/oauthClients/c/credentials", "a credential"},
		{"model", "/projects/:getIamPolicy", "no rule"},
		{"create", "/projects/p:setIamPolicy", "no rule"},
		{"create", "/projects/p%3AsetIamPolicy", "no rule"},
		{"create", "/projects/p/serviceAccounts/a/keys", "a credential"},
		{"create", "/projects/p/serviceAccounts/a:signJwt", "a credential"},
	} {
		if _, _, err := ask(t, s, c.export, "POST", c.url); c.refusal != "" {
			wantBreach(t, err, c.refusal)
		} else if err != nil {
			t.Errorf("%s: %v", c.url, err)
		}
	}
}
