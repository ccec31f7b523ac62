package credential

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// entraMock is Entra ID and a managed identity's endpoint, on loopback.
type entraMock struct {
	*httptest.Server

	mu      sync.Mutex
	forms   []url.Values
	secrets []string
	status  int
}

func (m *entraMock) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// newEntraMock leaves the test with no credentials, and no way to any other server.
func newEntraMock(t *testing.T) *entraMock {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AZURE_") || strings.HasPrefix(name, "ARM_") || name == azureMetadataSwitch {
			t.Setenv(name, "")
		}
	}
	m := new(entraMock)
	m.Server = httptest.NewTLSServer(http.HandlerFunc(m.serve))
	t.Cleanup(m.Close)
	t.Setenv("AZURE_AUTHORITY_HOST", m.URL)
	t.Setenv("IDENTITY_ENDPOINT", m.URL+"/identity")
	t.Setenv("IDENTITY_HEADER", "the-identity-header")
	t.Setenv("AZURE_CONFIG_DIR", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	return m
}

func (m *entraMock) serve(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if strings.HasSuffix(r.URL.Path, "/openid-configuration") {
		fmt.Fprintf(w, `{"authorization_endpoint": "%s/authorize", "token_endpoint": "%[1]s/token", "issuer": "%[1]s/v2.0"}`, m.URL+"/the-tenant")
		return
	}
	_ = r.ParseForm()
	m.forms = append(m.forms, r.Form)
	var who string
	switch {
	case m.status != 0:
		http.Error(w, "not now", m.status)
		return
	case r.Header.Get("X-Identity-Header") == "the-identity-header":
		who = "machine"
	case r.FormValue("client_id") != "the-client" || !strings.Contains(r.FormValue("scope"), "https://management.core.windows.net//.default"):
	case r.FormValue("client_secret") == "the-client-secret":
		who = "secret"
	case r.FormValue("client_assertion") == "the-oidc-token":
		who = "federated"
	case r.FormValue("client_assertion") != "":
		who = "certificate"
	}
	if who == "" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}`)
		return
	}
	fmt.Fprintf(w, `{"access_token": "%s-token-%d", "token_type": "Bearer", "expires_in": 3600}`, who, len(m.forms))
}

func (m *entraMock) credential(profile string) Credential {
	found := func(secrets ...string) { m.locked(func() { m.secrets = append(m.secrets, secrets...) }) }
	return New(abi.Credential{Name: "azure", Scheme: abi.SchemeAzure}, Options{World: outside.Computer(), Profile: profile, Found: found, Hide: found, Client: func(*tls.Config) *http.Client {
		return &http.Client{Transport: onlyTo{m.Server}}
	}})
}

type onlyTo struct{ server *httptest.Server }

func (o onlyTo) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host != o.server.Listener.Addr().String() {
		return nil, errors.New("the test may not reach " + req.URL.Host)
	}
	return o.server.Client().Transport.RoundTrip(req)
}

func setAll(t *testing.T, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		t.Setenv(pairs[i], pairs[i+1])
	}
}

func putFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func authorized(t *testing.T, c Credential) (*http.Request, error) {
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	_, err := c.Authorize(t.Context(), req, nil, abi.Signing{})
	return req, err
}

func wantBearer(t *testing.T, c Credential, want string) *http.Request {
	t.Helper()
	req, err := authorized(t, c)
	if got := req.Header.Get("Authorization"); err != nil || got != "Bearer "+want {
		t.Errorf("got %q, %v; want the token %q", got, err, want)
	}
	return req
}

func wantFailure(t *testing.T, err error, class abi.ErrorClass, words ...string) {
	t.Helper()
	failure, ok := errors.AsType[*abi.Error](err)
	if !ok || failure.Class != class {
		t.Fatalf("got %v, want the class %s", err, class)
	}
	for _, word := range words {
		if !strings.Contains(failure.Message+"; "+failure.Mend, word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func TestAzureServicePrincipals(t *testing.T) {
	key, _ := googleTestKey()
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	certificate := putFile(t, t.TempDir(), "sp.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	oidc := putFile(t, t.TempDir(), "token", "the-oidc-token\n")
	for _, c := range []struct{ variable, value, who string }{
		{"AZURE_CLIENT_SECRET", "the-client-secret", "secret"}, {"ARM_CLIENT_SECRET", "the-client-secret", "secret"},
		{"AZURE_CLIENT_CERTIFICATE_PATH", certificate, "certificate"}, {"ARM_CLIENT_CERTIFICATE_PATH", certificate, "certificate"},
		{"AZURE_FEDERATED_TOKEN_FILE", oidc, "federated"}, {"ARM_OIDC_TOKEN_FILE_PATH", oidc, "federated"}, {"ARM_OIDC_TOKEN", "the-oidc-token", "federated"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			m := newEntraMock(t)
			family, _, _ := strings.Cut(c.variable, "_")
			setAll(t, c.variable, c.value, family+"_TENANT_ID", "the-tenant")
			wantFailure(t, m.credential("").Find(t.Context()), abi.ErrorFatal, family+"_CLIENT_ID")

			t.Setenv(family+"_CLIENT_ID", "the-client")
			login := m.credential("")
			var all sync.WaitGroup
			for range 4 {
				all.Go(func() { wantBearer(t, login, c.who+"-token-1") })
			}
			all.Wait()
			login.(Session).Lapsed(wantBearer(t, login, c.who+"-token-1"))
			wantBearer(t, login, c.who+"-token-2")
			if !strings.Contains(fmt.Sprint(m.secrets), c.who+"-token-2") {
				t.Errorf("the secrets told are %q", m.secrets)
			}

			secret, err := login.Part(t.Context(), abi.PartPassword)
			if c.who != "secret" {
				wantFailure(t, err, abi.ErrorFatal, "no client secret", "ccm.placement")
			} else if client, _ := login.Part(t.Context(), abi.PartUserID); secret != c.value || client != "the-client" {
				t.Errorf("the parts are %q and %q, %v", client, secret, err)
			}
		})
	}
}

func TestAzureRefusalsAndOutages(t *testing.T) {
	m := newEntraMock(t)
	setAll(t, "AZURE_TENANT_ID", "the-tenant", "AZURE_CLIENT_ID", "the-client", "AZURE_CLIENT_SECRET", "a-wrong-secret")
	login := m.credential("")
	for range 2 {
		wantFailure(t, login.Find(t.Context()), abi.ErrorFatal, "AADSTS7000215: Invalid client secret provided. (invalid_client)", "not its ID")
	}
	if len(m.forms) != 1 {
		t.Errorf("a wrong secret was tried %d times", len(m.forms))
	}
	m.locked(func() { m.status = http.StatusServiceUnavailable })
	wantFailure(t, m.credential("").Find(t.Context()), abi.ErrorRetry, "503")
	m.Client().CloseIdleConnections()
	m.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs = x509.NewCertPool()
	wantFailure(t, m.credential("").Find(t.Context()), abi.ErrorFatal, "certificate", "trust its CA")
}

func TestAzureManagedIdentityIsOptIn(t *testing.T) {
	m := newEntraMock(t)
	wantFailure(t, m.credential("").Find(t.Context()), abi.ErrorFatal, "AZURE_CLIENT_SECRET", "azureProfile.json", azureMetadataSwitch+"=true", "az login")
	if len(m.forms) != 0 {
		t.Errorf("it asked for %v", m.forms)
	}
	// The library keeps tokens by client for the life of the process.
	client := rand.Text()
	setAll(t, azureMetadataSwitch, "true", "AZURE_CLIENT_ID", client)
	if wantBearer(t, m.credential(""), "machine-token-1"); m.forms[0].Get("client_id") != client {
		t.Errorf("it asked for %v", m.forms)
	}
}

func TestAzureByAz(t *testing.T) {
	m := newEntraMock(t)
	putFile(t, os.Getenv("AZURE_CONFIG_DIR"), "azureProfile.json", "{}")
	wantFailure(t, m.credential("").Find(t.Context()), abi.ErrorFatal, "not on the PATH")

	token := "head." + base64.RawURLEncoding.EncodeToString([]byte(`{"tid": "its-tenant"}`)) + ".signature"
	putFile(t, os.Getenv("PATH"), "az", `#!/bin/sh
case "$*" in
*--tenant*--subscription*) exit 2 ;;
*"--subscription mine") echo '{"accessToken": "`+token+`", "expires_on": 99999999999}' ;;
*) echo "Please run 'az login' to setup account." >&2; exit 1 ;;
esac`)
	t.Setenv("AZURE_TENANT_ID", "another-tenant")
	login := m.credential("mine")
	wantBearer(t, login, token)
	if tenant, err := login.Part(t.Context(), abi.PartTenantID); tenant != "its-tenant" {
		t.Errorf("the tenant is %q, %v", tenant, err)
	}
	wantFailure(t, m.credential("other").Find(t.Context()), abi.ErrorFatal, "Please run 'az login'")
}

func TestAzureClouds(t *testing.T) {
	const settings = "[core]\nname = other\n\n[cloud]\n# set by az\nname = AzureUSGovernment\n"
	for _, c := range []struct{ variable, value, settings, want string }{
		{"AZURE_ENVIRONMENT", "", "", "AzurePublicCloud https://login.microsoftonline.com https://management.azure.com"},
		{"AZURE_ENVIRONMENT", "", settings, "AzureUSGovernmentCloud https://login.microsoftonline.us https://management.usgovcloudapi.net"},
		{"ARM_ENVIRONMENT", "china", settings, "AzureChinaCloud https://login.chinacloudapi.cn https://management.chinacloudapi.cn"},
		{"AZURE_AUTHORITY_HOST", "login.chinacloudapi.cn/", settings, "AzureChinaCloud https://login.chinacloudapi.cn https://management.chinacloudapi.cn"},
		{"AZURE_AUTHORITY_HOST", "http://login.example", "", "not an https:// URL"},
		{"AZURE_ENVIRONMENT", "mars", "", `AZURE_ENVIRONMENT names the unknown cloud "mars"`},
	} {
		newEntraMock(t)
		setAll(t, "AZURE_AUTHORITY_HOST", "", c.variable, c.value)
		putFile(t, os.Getenv("AZURE_CONFIG_DIR"), "config", c.settings)
		found, err := findAzureCloud(outside.Computer()) // which sends nothing
		if got := fmt.Sprintln(found.name, found.authority, found.manager, err); !strings.Contains(got, c.want) {
			t.Errorf("%s=%s gives %s", c.variable, c.value, got)
		}
	}
}
