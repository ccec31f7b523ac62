package tenant_test

import (
	"encoding/pem"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/tenant/opening"
	"github.com/slipway/slipway/internal/gcpsim"
	"github.com/slipway/slipway/internal/openstacksim"
)

// plugins serves the tests that do not count compilations.
var plugins tenant.Plugins

// serverCA is the certificate of every TLS server that the tests start.
var serverCA string

func TestMain(m *testing.M) {
	server := httptest.NewTLSServer(nil)
	serverCA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	server.Close()
	dir, noDir := os.MkdirTemp("", "tenant")
	defer os.RemoveAll(dir)
	cache, noCache := os.UserCacheDir()
	roots := filepath.Join(dir, "roots.pem")
	// The cache stays where it is when a test moves the home folder.
	if err := errors.Join(noDir, noCache, os.WriteFile(roots, []byte(serverCA), 0o600), os.Setenv("SSL_CERT_FILE", roots),
		os.Setenv("XDG_CACHE_HOME", cache), os.Setenv("AWS_EC2_METADATA_DISABLED", "true"), os.Unsetenv("SLIPWAY_BUNDLE")); err != nil {
		log.Fatal(err)
	}
	defer plugins.Close()
	m.Run()
}

var infra = host.PlanOptions{Until: host.PhaseInfra}

type keys = map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// required has the keys that a provider cannot do without.
var required = keys{
	"hetzner":   "cloud.location = 'fsn1'\n",
	"aws":       "cloud.region = 'eu-west-1'\n",
	"gcp":       "cloud.project = '" + gcpsim.Project + "'\ncloud.region = '" + gcpsim.Region + "'\n",
	"openstack": "cloud.region = '" + openstacksim.Region + "'\n",
	"kubevirt":  "cloud.namespace = 'machines'\n",
}

// newTenant may use every built-in plugin, and reach the given endpoints.
func newTenant(t *testing.T, provider, text string, secret keys, endpoints ...string) *tenant.Tenant {
	key, err := age.GenerateX25519Identity()
	check(t, err)
	made := &tenant.Tenant{
		TOML: []byte("name = 'demo'\nprovider = '" + provider + "'\n" + required[provider] + text), Secret: map[string][]byte{},
		Store: state.InFolder(filepath.Join(t.TempDir(), "state")), Key: key.String(),
		Policy: tenant.Policy{Plugins: tenant.BuiltIn(), Endpoints: endpoints}, Plugins: &plugins,
	}
	for name, value := range secret {
		made.Secret[name] = []byte(value)
	}
	return made
}

func open(t *testing.T, given *tenant.Tenant) *host.Cluster {
	t.Helper()
	cluster, err := opening.Open(t.Context(), given, host.Options{})
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// plan returns the failure to open a tenant's cluster, or to plan it.
func plan(t *testing.T, given *tenant.Tenant) error {
	cluster, err := opening.Open(t.Context(), given, host.Options{})
	if err == nil {
		defer cluster.Close()
		_, err = cluster.Plan(t.Context(), infra)
	}
	return err
}

func refused(t *testing.T, err error, reason string, words ...string) {
	t.Helper()
	if refusal, ok := errors.AsType[*tenant.Refusal](err); !ok || string(refusal.Reason) != reason {
		t.Errorf("want a refusal for %s, got %#v in: %v", reason, refusal, err)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("want %q in: %v", word, err)
		}
	}
}

// tap is a server that keeps what it is sent.
type tap struct {
	*httptest.Server
	mu   sync.Mutex
	sent strings.Builder
}

// newTap forbids everything if it is given no handler.
func newTap(t *testing.T, start func(http.Handler) *httptest.Server, next http.Handler) *tap {
	s := new(tap)
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, _ := httputil.DumpRequest(r, true) // a request that broke off is of no interest
		s.mu.Lock()
		s.sent.Write(text)
		s.mu.Unlock()
		if next == nil {
			http.Error(w, "forbidden", http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// take returns the requests since the last call.
func (s *tap) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.sent.Reset()
	return s.sent.String()
}

func (s *tap) untouched(t *testing.T) {
	t.Helper()
	if sent := s.take(); sent != "" {
		t.Errorf("%s was sent:\n%.1000s", s.URL, sent)
	}
}

func plant(t *testing.T, path, content string) string {
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}
