package credential

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// googleMock is Google's token services and the metadata server, on loopback.
type googleMock struct {
	*httptest.Server
	t   *testing.T
	key *rsa.PrivateKey

	mu       sync.Mutex
	paths    []string
	secrets  []string
	status   int
	lifetime int
}

var googleTestKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// newGoogleMock leaves the test with no credentials, and no way to any other metadata server.
func newGoogleMock(t *testing.T) *googleMock {
	key, err := googleTestKey()
	if err != nil {
		t.Fatal(err)
	}
	m := &googleMock{t: t, key: key, lifetime: 3600}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	t.Setenv("GCE_METADATA_HOST", m.Listener.Addr().String())
	t.Setenv("CLOUDSDK_CONFIG", t.TempDir())
	for _, name := range []string{googleFileVariable, googleMetadataSwitch, "GOOGLE_CLOUD_QUOTA_PROJECT"} {
		t.Setenv(name, "")
	}
	return m
}

func (m *googleMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paths = append(m.paths, r.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	var who string
	switch {
	case m.status != 0:
		http.Error(w, "not now", m.status)
		return
	case r.URL.Path == "/impersonate" && strings.HasPrefix(r.Header.Get("Authorization"), "Bearer user-"):
		fmt.Fprintf(w, `{"accessToken": "impersonated-token", "expireTime": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
		return
	case r.Header.Get("Metadata-Flavor") == "Google":
		who = "machine"
	case r.FormValue("refresh_token") == "the-refresh-token":
		who = "user"
	case r.FormValue("subject_token") == "the-oidc-token":
		who = "federated"
	case m.signed(r.FormValue("assertion")):
		who = "account"
	default:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant", "error_description": "Token has been expired or revoked."}`)
		return
	}
	fmt.Fprintf(w, `{"access_token": "%s-token-%d", "token_type": "Bearer", "expires_in": %d}`, who, len(m.paths), m.lifetime)
}

// signed reports whether the mock's key has signed a JWT.
func (m *googleMock) signed(token string) bool {
	dot := strings.LastIndexByte(token, '.')
	signature, err := base64.RawURLEncoding.DecodeString(token[dot+1:])
	hash := sha256.Sum256([]byte(token[:max(dot, 0)]))
	return err == nil && rsa.VerifyPKCS1v15(&m.key.PublicKey, crypto.SHA256, hash[:], signature) == nil
}

func (m *googleMock) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *googleMock) requests() (n int) {
	m.locked(func() { n = len(m.paths) })
	return n
}

func (m *googleMock) user(refreshToken string) map[string]any {
	return map[string]any{
		"type": "authorized_user", "client_id": "gcloud", "client_secret": "the-client-secret", "refresh_token": refreshToken,
		"token_uri": m.URL + "/token", "quota_project_id": "who-pays",
	}
}

func (m *googleMock) account() map[string]any {
	return map[string]any{
		"type": "service_account", "client_email": "ci@demo.iam.gserviceaccount.com", "token_uri": m.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(m.key)})),
	}
}

func (m *googleMock) write(path string, content any) string {
	if path == "" {
		path = filepath.Join(m.t.TempDir(), "file")
	}
	text, err := json.MarshalIndent(content, "", "  ")
	if plain, ok := content.(string); ok {
		text = []byte(plain)
	}
	if err := errors.Join(err, os.WriteFile(path, text, 0o600)); err != nil {
		m.t.Fatal(err)
	}
	return path
}

func (m *googleMock) credential(file string) Credential {
	return New(abi.Credential{Name: "google", Scheme: abi.SchemeGoogle, FileKey: "credentials_file"}, Options{
		World:  outside.Computer(),
		File:   file,
		Client: func(*tls.Config) *http.Client { return m.Client() },
		Found:  func(secrets ...string) { m.locked(func() { m.secrets = append(m.secrets, secrets...) }) },
	})
}

func (m *googleMock) authorized(c Credential) *http.Request {
	m.t.Helper()
	req := httptest.NewRequest("GET", m.URL, nil)
	req.Header.Set(quotaProjectHeader, "the-plugins-choice")
	if _, err := c.Authorize(m.t.Context(), req, nil, abi.Signing{}); err != nil {
		m.t.Error(err)
	}
	return req
}

func (m *googleMock) requireToken(c Credential, want string) *http.Request {
	m.t.Helper()
	req := m.authorized(c)
	if got := req.Header.Get("Authorization"); !strings.HasPrefix(got, "Bearer "+want) {
		m.t.Errorf("got %q, want %s", got, want)
	}
	return req
}

func requireGoogleError(t *testing.T, err error, class abi.ErrorClass, words ...string) {
	t.Helper()
	failure, ok := errors.AsType[*abi.Error](err)
	if !ok || failure.Class != class || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got %v, want an error of class %s with %q", err, class, words)
	}
}

func TestGoogleLogsInWithEachKindOfFile(t *testing.T) {
	m := newGoogleMock(t)
	for token, file := range map[string]map[string]any{
		"user-token":    m.user("the-refresh-token"),
		"account-token": m.account(),
		"impersonated-token": {
			"type": "impersonated_service_account", "service_account_impersonation_url": m.URL + "/impersonate", "source_credentials": m.user("the-refresh-token"),
		},
		"federated-token": {
			"type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "token_url": m.URL + "/sts",
			"credential_source": map[string]string{"file": m.write("", "the-oidc-token")},
		},
	} {
		req := m.requireToken(m.credential(m.write("", file)), token)
		if got, want := req.Header.Get(quotaProjectHeader), file["quota_project_id"]; got != want && (got != "" || want != nil) {
			t.Errorf("with the %s, the quota project is %q", token, got)
		}
		if !slices.Contains(m.secrets, strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")) {
			t.Errorf("the %s is not known as a secret", token)
		}
	}
	for secret, want := range map[string]bool{
		"the-refresh-token": true, "the-client-secret": true, m.account()["private_key"].(string): true, "ci@demo.iam.gserviceaccount.com": false,
	} {
		if slices.Contains(m.secrets, secret) != want {
			t.Errorf("%.30q is known as a secret: %v", secret, !want)
		}
	}
}

func TestGoogleLooksInOrderAndAsksTheMetadataServerOnlyIfTold(t *testing.T) {
	m := newGoogleMock(t)
	requireGoogleError(t, m.credential("").Find(t.Context()), abi.ErrorFatal,
		"cloud.credentials_file", googleFileVariable, "application_default_credentials.json", googleMetadataSwitch, "; run `gcloud")
	if m.requests() > 0 {
		t.Fatalf("with no credentials, it asked for %q", m.paths)
	}
	t.Setenv(googleMetadataSwitch, "true")
	m.requireToken(m.credential(""), "machine-token")
	m.write(filepath.Join(os.Getenv("CLOUDSDK_CONFIG"), "application_default_credentials.json"), m.user("the-refresh-token"))
	m.requireToken(m.credential(""), "user-token")
	t.Setenv(googleFileVariable, m.write("", m.account()))
	m.requireToken(m.credential(""), "account-token")
	m.requireToken(m.credential(m.write("", m.user("the-refresh-token"))), "user-token")

	// A file that is named and faulty does not give way to another identity.
	t.Setenv(googleFileVariable, filepath.Join(t.TempDir(), "absent"))
	requireGoogleError(t, m.credential("").Find(t.Context()), abi.ErrorFatal, "absent", "; correct "+googleFileVariable)
	for _, content := range []string{"", "a-bare-token", `{"installed": {"client_id": "x"}}`} {
		requireGoogleError(t, m.credential(m.write("", content)).Find(t.Context()), abi.ErrorFatal, "is not JSON whose type", "; correct cloud.credentials_file")
	}
}

func TestGoogleSharesATokenUntilItLapses(t *testing.T) {
	m := newGoogleMock(t)
	c := m.credential(m.write("", m.user("the-refresh-token")))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { m.requireToken(c, "user-token-1") })
	}
	group.Wait()
	first := m.authorized(c)
	c.(Session).Lapsed(first)
	second := m.requireToken(c, "user-token-2")
	c.(Session).Lapsed(first)
	m.requireToken(c, "user-token-2")

	m.locked(func() { m.lifetime = 1 }) // which the library counts as over
	c.(Session).Lapsed(second)
	m.requireToken(c, "user-token-3")
	m.requireToken(c, "user-token-4")
}

func TestGoogleKeepsARefusalButNotAnOutage(t *testing.T) {
	m := newGoogleMock(t)
	revoked := m.credential(m.write("", m.user("a-revoked-token")))
	for range 2 {
		requireGoogleError(t, revoked.Find(t.Context()), abi.ErrorFatal, "Token has been expired or revoked. (invalid_grant); run `gcloud")
	}
	if m.requests() != 1 {
		t.Errorf("a refused login was tried %d times", m.requests())
	}
	m.locked(func() { m.status = http.StatusServiceUnavailable })
	c := m.credential(m.write("", m.account()))
	requireGoogleError(t, c.Find(t.Context()), abi.ErrorRetry, "503")
	m.locked(func() { m.status = 0 })
	c.(*googleLogin).retryAt = time.Now().Add(-time.Second)
	m.requireToken(c, "account-token")
}

func TestGoogleGivesAClusterOnlyAServiceAccountsKey(t *testing.T) {
	m := newGoogleMock(t)
	account := m.account()
	account["client_id"] = `quote " and \ backslash`
	line, err := m.credential(m.write("", account)).Part(t.Context(), abi.PartKeyFile)
	var got map[string]string
	if err != nil || strings.Contains(line, "\n") || json.Unmarshal([]byte(line), &got) != nil ||
		got["private_key"] != account["private_key"] || got["client_id"] != account["client_id"] {
		t.Errorf("got %.60q, %v", line, err)
	}
	_, err = m.credential(m.write("", m.user("the-refresh-token"))).Part(t.Context(), abi.PartKeyFile)
	requireGoogleError(t, err, abi.ErrorFatal, "not a key that a Secret can hold")
}

func TestGoogleTellsARateLimitFromOtherRefusals(t *testing.T) {
	for body, want := range map[string]bool{
		`{"error": {"errors": [{"reason": "rateLimitExceeded"}]}}`:                         true,
		`{"error": {"details": [{"@type": "help"}, {"reason": "RATE_LIMIT_EXCEEDED"}]}}`:   true,
		`{"error": {"errors": [{"reason": "quotaExceeded"}]}}`:                             false,
		`{"error": {"message": "rateLimitExceeded", "errors": [{"reason": "forbidden"}]}}`: false,
		`<html>`: false,
	} {
		if got := new(googleLogin).Throttled(http.StatusForbidden, []byte(body)); got != want {
			t.Errorf("%s gives %v", body, got)
		}
	}
}
