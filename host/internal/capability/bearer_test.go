package capability

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

const token = "jEheVytlAoFl7F8MqUQ7jAo2hOXASztXjEheVytlAoFl7F8MqUQ7jAo2hOXASztX"

// bearerConfig has its endpoint at url and its token in ACME_TOKEN.
func bearerConfig(t *testing.T, url string) Config {
	t.Setenv("ACME_ENDPOINT", url)
	t.Setenv("ACME_TOKEN", token)
	t.Setenv("ACME_OLD_TOKEN", "")
	manifest := manifestOf(abi.Endpoint{URL: "https://api.invalid", URLEnv: "ACME_ENDPOINT", Credential: "token"})
	manifest.Permissions.Credentials = []abi.Credential{{
		Name: "token", Scheme: abi.SchemeBearer, FileKey: "token_file", Env: []string{"ACME_TOKEN", "ACME_OLD_TOKEN"}, Help: "make one in the console",
	}}
	return Config{World: outside.Computer(), Manifest: manifest}
}

func withTokenFile(config Config, path string) Config {
	config.Cloud, config.SecretFiles = abi.Values{"token_file": json.RawMessage(`"handle"`)}, map[string]string{"handle": path}
	return config
}

func TestWhereATokenIsFound(t *testing.T) {
	var sent atomic.Value
	url := listen(t, func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.Header.Get("Authorization")) })
	for name, c := range map[string]struct{ first, second, file string }{
		"the first variable":     {first: token, second: "other"},
		"the second variable":    {second: token + "\n"},
		"the file before either": {first: "other", file: token + "\n"},
		"a file from Windows":    {file: "\ufeff" + token + "\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			config := bearerConfig(t, url)
			t.Setenv("ACME_TOKEN", c.first)
			t.Setenv("ACME_OLD_TOKEN", c.second)
			if c.file != "" {
				config = withTokenFile(config, writeFile(t, filepath.Join(t.TempDir(), "token"), c.file))
			}
			s := newSet(t, config)
			_, _, err := ask(t, s, "model", "GET", "/")
			must(t, err)
			if got := sent.Swap(""); got != "Bearer "+token {
				t.Errorf("the cloud got %q", got)
			}
			if got, err := s.Secret(t.Context(), abi.SecretRef{Credential: "token", Part: abi.PartToken}); got != token {
				t.Errorf("the Secret would hold %q (%v)", got, err)
			}
			_, _, err = invoke[abi.FSResponse](t, s.Begin("model"), abi.ImportFS, abi.FSRequest{Op: abi.FSRead, Handle: "handle"}, "")
			wantBreach(t, err, "not the handle of a key of type file")
		})
	}
}

func TestAMissingOrFaultyTokenStopsTheCall(t *testing.T) {
	config := bearerConfig(t, listen(t, func(http.ResponseWriter, *http.Request) { t.Error("the cloud was called") }))
	fails := func(config Config, cause, mend string) {
		t.Helper()
		_, _, err := ask(t, newSet(t, config), "model", "GET", "/")
		if wantUnready(t, err, cause, mend); err != nil && strings.Contains(err.Error(), token) {
			t.Errorf("the token is in %q", err)
		}
	}
	// With a good token in the environment, which may be another project's.
	path := filepath.Join(t.TempDir(), "token")
	fails(withTokenFile(config, path), path, "correct cloud.token_file")
	fails(withTokenFile(config, writeFile(t, path, " \n")), path+" holds no token", "make one in the console")
	for _, text := range []string{`"` + token + `"`, token + "\n" + token, "Bearer " + token, strings.Repeat(token, 300)} {
		fails(withTokenFile(config, writeFile(t, path, text)), "is not a token", "on one line and without quotes")
	}
	t.Setenv("ACME_TOKEN", "")
	fails(config, "no token was found (tried cloud.token_file in the cluster file and the variable ACME_TOKEN and the variable ACME_OLD_TOKEN)", "make one in the console")
}

func TestARefusalReachesThePluginWithoutTheToken(t *testing.T) {
	s := newSet(t, bearerConfig(t, listen(t, func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		w.Header().Set("WWW-Authenticate", given)
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, "unable to authenticate %s, or %.40s...", given, given)
	})))
	reply, body, err := ask(t, s, "model", "GET", "/")
	must(t, err)
	if reply.Status != 401 || reply.Header["www-authenticate"] != "Bearer [redacted]" || body != "unable to authenticate Bearer [redacted], or Bearer [redacted]..." {
		t.Errorf("got %+v, %q", reply, body)
	}
}

func TestAReplyInAnUnknownEncodingIsWithheld(t *testing.T) {
	s := newSet(t, bearerConfig(t, listen(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		_, _ = io.WriteString(w, "anything")
	})))
	_, _, err := ask(t, s, "model", "GET", "/")
	wantClass(t, err, abi.ErrorRetry)
}

func TestATokenGoesOnlyToItsEndpoint(t *testing.T) {
	var strangerGot atomic.Value
	stranger := listen(t, func(_ http.ResponseWriter, r *http.Request) { strangerGot.Store(r.Header.Get("Authorization")) })
	config := bearerConfig(t, listen(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	permissions := &config.Manifest.Permissions
	permissions.Endpoints = append(permissions.Endpoints, abi.Endpoint{Name: "open", URL: stranger, Rules: permissions.Endpoints[0].Rules})
	s := newSet(t, config)

	if reply, _, err := ask(t, s, "model", "GET", "/?to=/moved"); reply.Status != 200 {
		t.Errorf("a redirect within the endpoint gave %+v, %v", reply, err)
	}
	for _, url := range []string{"/?to=" + stranger, stranger + "/page/2"} {
		_, _, err := ask(t, s, "model", "GET", url)
		wantBreach(t, err, "outside")
	}
	if strangerGot.Load() != nil {
		t.Error("a request left the endpoint")
	}
	_, _, err := invoke[abi.HTTPResponse](t, s.Begin("model"), abi.ImportHTTP, abi.HTTPRequest{Endpoint: "open", Method: "GET", URL: "/"}, "")
	if got := strangerGot.Load(); got != "" {
		t.Errorf("an endpoint with no credential got %q (%v)", got, err)
	}
}

func TestTheFileOverridesTheVariableOfAURL(t *testing.T) {
	url := listen(t, echoURL)
	config := bearerConfig(t, url+"/variable")
	for want, endpoints := range map[string]map[string]string{"/variable/a": nil, "/file/a": {"api": url + "/file"}} {
		config.Endpoints = endpoints
		if _, got, err := ask(t, newSet(t, config), "model", "GET", "/a"); got != want {
			t.Errorf("reached %q (%v), want %q", got, err, want)
		}
	}
	_, err := New(bearerConfig(t, "api.invalid"))
	if err == nil || !strings.Contains(err.Error(), "ACME_ENDPOINT: the URL is not a valid https:// or http:// one; write it like") {
		t.Errorf("got %v", err)
	}
}
