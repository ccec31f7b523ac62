package azuresim

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ClientID is the service principal's.
const ClientID = "c11e0000-0000-4000-8000-000000000001"

const tokenPath, discoveryPath = "/oauth2/v2.0/token", "/v2.0/.well-known/openid-configuration"

// IsLogin tells a request to Entra ID from one to Resource Manager.
func IsLogin(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, tokenPath) || strings.HasSuffix(r.URL.Path, discoveryPath)
}

// Issued returns every token that a login has been given.
func (c *Cloud) Issued() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.tokens)
}

func (c *Cloud) login(w http.ResponseWriter, r *http.Request, body string) {
	if tenant, ok := strings.CutSuffix(r.URL.Path, discoveryPath); ok {
		base := "https://" + r.Host + tenant
		respond(w, http.StatusOK, Object{"authorization_endpoint": base + "/oauth2/v2.0/authorize", "token_endpoint": base + tokenPath, "issuer": base + "/v2.0"})
		return
	}
	if form, _ := url.ParseQuery(body); form.Get("client_id") != ClientID || form.Get("client_secret") != c.secret {
		respond(w, http.StatusUnauthorized, Object{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."})
		return
	}
	c.tokens = append(c.tokens, "eyJ0"+rand.Text())
	respond(w, http.StatusOK, Object{"access_token": c.tokens[len(c.tokens)-1], "token_type": "Bearer", "expires_in": 3600})
}

// Authority takes logins over TLS, on which Azure's library insists, and hands each to its tenant's cloud.
type Authority struct {
	*httptest.Server
	certificate string

	mu      sync.Mutex
	tenants []*url.URL
}

const tenantFormat = "7e4a0000-0000-4000-8000-%012d"

// NewAuthority starts one on loopback, and keeps its certificate in dir.
func NewAuthority(dir string) (*Authority, error) {
	a := &Authority{certificate: filepath.Join(dir, "authority.pem")}
	a.Server = httptest.NewTLSServer(&httputil.ReverseProxy{Transport: &http.Transport{DisableKeepAlives: true}, Rewrite: func(r *httputil.ProxyRequest) {
		a.mu.Lock()
		defer a.mu.Unlock()
		var tenant int
		if _, err := fmt.Sscanf(r.In.URL.Path, "/"+tenantFormat, &tenant); err == nil && tenant < len(a.tenants) {
			r.SetURL(a.tenants[tenant])
			r.Out.Host = r.In.Host
		}
	}})
	return a, os.WriteFile(a.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw}), 0o600)
}

// Env makes a tenant of the cloud that is served at a URL. It returns the variables, but for
// AZURE_CLIENT_SECRET, with which the CLI logs in there.
func (a *Authority) Env(cloud string) (map[string]string, error) {
	target, err := url.Parse(cloud)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tenants = append(a.tenants, target)
	return map[string]string{
		"AZURE_AUTHORITY_HOST": a.URL, "SSL_CERT_FILE": a.certificate,
		"AZURE_TENANT_ID": fmt.Sprintf(tenantFormat, len(a.tenants)-1), "AZURE_CLIENT_ID": ClientID,
	}, err
}
