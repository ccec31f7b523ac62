package capability

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/abi"
)

const password = ` a "pass\word": with all sorts `

func accountConfig(t *testing.T, scheme abi.Scheme, url string) Config {
	config := bearerConfig(t, url)
	t.Setenv("ACME_USER", "ada")
	t.Setenv("ACME_TOKEN", password)
	declared := &config.Manifest.Permissions.Credentials[0]
	if declared.Scheme, declared.UserEnv = scheme, []string{"ACME_USER"}; scheme == abi.SchemeOAuth2 {
		declared.Login, declared.Scopes = "login", []string{"read", "write"}
		config.Manifest.Permissions.Endpoints = append(config.Manifest.Permissions.Endpoints, abi.Endpoint{Name: "login", URL: "https://login.invalid/token"})
		config.Endpoints = map[string]string{"login": url + "/token"}
	}
	for _, e := range config.Manifest.Permissions.Endpoints {
		must(t, CheckEndpoint(config.Manifest, e))
	}
	return config
}

func TestTheBasicScheme(t *testing.T) {
	config := accountConfig(t, abi.SchemeBasic, listen(t, func(w http.ResponseWriter, r *http.Request) {
		user, given, _ := r.BasicAuth()
		_, _ = fmt.Fprintf(w, "%s %t %s", user, given == password, r.Header.Get("Authorization"))
	}))
	fromFile := withTokenFile(config, writeFile(t, filepath.Join(t.TempDir(), "password"), password+"\r\n"))
	for _, config := range []Config{config, fromFile} {
		s := newSet(t, config)
		if _, got, err := ask(t, s, "model", "GET", "/"); got != "ada true Basic [redacted]" {
			t.Errorf("got %q, %v", got, err)
		}
		if got, err := s.Secret(t.Context(), abi.SecretRef{Credential: "token", Part: abi.PartPassword}); got != password {
			t.Errorf("the Secret would hold %q (%v)", got, err)
		}
	}
	for user, cause := range map[string]string{"": "no user was found (tried the variable ACME_USER)", "a:b": "has a colon"} {
		t.Setenv("ACME_USER", user)
		_, _, err := ask(t, newSet(t, config), "model", "GET", "/")
		wantUnready(t, err, cause, "")
	}
}

func TestTheOAuth2Scheme(t *testing.T) {
	var asked, issued, loginStatus atomic.Int32
	var valid atomic.Value
	config := accountConfig(t, abi.SchemeOAuth2, listen(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/token" {
			if r.Header.Get("Authorization") != valid.Load() {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, r.Header.Get("Authorization"))
			return
		}
		asked.Add(1)
		id, secret, _ := r.BasicAuth()
		if status := loginStatus.Load(); status != 0 {
			w.WriteHeader(int(status))
		} else if id != "ada" || secret != url.QueryEscape(password) || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "read write" {
			http.Error(w, `{"error": "invalid_client", "error_description": "no such client"}`, http.StatusUnauthorized)
		} else {
			valid.Store(fmt.Sprint("Bearer access-token-", issued.Add(1)))
			_, _ = fmt.Fprintf(w, `{"access_token": "access-token-%d", "token_type": "Bearer", "expires_in": 3600}`, issued.Load())
		}
	}))
	s := newSet(t, config)
	for round := range int32(2) {
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				if reply, got, err := ask(t, s, "model", "GET", "/"); reply.Status != http.StatusOK || got != "Bearer [redacted]" {
					t.Errorf("got %d %q, %v", reply.Status, got, err)
				}
			})
		}
		if group.Wait(); issued.Load() != round+1 {
			t.Errorf("%d logins for %d tokens", issued.Load(), round+1)
		}
		valid.Store("revoked")
	}
	_, _, err := invoke[abi.HTTPResponse](t, s.Begin("create"), abi.ImportHTTP, abi.HTTPRequest{Endpoint: "login", Method: "POST", URL: "/"}, "")
	wantBreach(t, err, "no rule")

	loginStatus.Store(http.StatusServiceUnavailable)
	if _, _, err := ask(t, newSet(t, config), "model", "GET", "/"); err == nil || err.(Unready).Class != abi.ErrorRetry { //nolint:errorlint // it is never wrapped
		t.Errorf("a login that is down gave %v", err)
	}

	loginStatus.Store(0)
	t.Setenv("ACME_TOKEN", "a mistyped secret")
	s = newSet(t, config)
	_, _, err = ask(t, s, "model", "GET", "/")
	wantUnready(t, err, "no such client (invalid_client)", "make one in the console")
	before := asked.Load()
	if _, _, err = ask(t, s, "model", "GET", "/"); !strings.Contains(fmt.Sprint(err), "no such client") || asked.Load() != before {
		t.Errorf("a refused login was tried again, and gave %v", err)
	}
}
