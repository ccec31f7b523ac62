package capability

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// schemeConfig declares the endpoint "api" with a credential that finds its own way, and leaves
// the test with none of the user's logins.
func schemeConfig(t *testing.T, declared abi.Credential, catalog string, rules ...abi.Rule) Config {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if listed([]string{"AZURE_*", "ARM_*", "GOVC_*", "VSPHERE_*", "KUBE*", "SLIPWAY_AZURE_METADATA"}, name) {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	declared.Name = "login"
	manifest := manifestOf(abi.Endpoint{Catalog: []string{catalog}, Credential: "login", Rules: rules})
	manifest.Permissions.Credentials = []abi.Credential{declared}
	must(t, CheckEndpoint(manifest, manifest.Permissions.Endpoints[0]))
	return Config{Manifest: manifest, Cloud: abi.Values{}}
}

func jsonText(text string) json.RawMessage {
	quoted, _ := json.Marshal(text)
	return quoted
}

// listenTLS returns a server on loopback, and a file that holds its certificate.
func listenTLS(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// do sends "METHOD URL", and any headers as names and values in turn.
func do(t *testing.T, c *Call, line, body string, header ...string) (abi.HTTPResponse, string, error) {
	t.Helper()
	req := abi.HTTPRequest{Endpoint: "api", Header: map[string]string{}}
	req.Method, req.URL, _ = strings.Cut(line, " ")
	for i := 0; i < len(header); i += 2 {
		req.Header[header[i]] = header[i+1]
	}
	return invoke[abi.HTTPResponse](t, c, abi.ImportHTTP, req, body)
}

func hadNoEffect(c *Call) bool { return errors.Is(c.Fail(io.EOF), ErrNoEffect) }

func TestOwnSchemesGoOnlyWhereTheirLoginSays(t *testing.T) {
	for _, scheme := range []abi.Scheme{abi.SchemeAzure, abi.SchemeVSphere, abi.SchemeKubeconfig} {
		for _, e := range []abi.Endpoint{{URL: "https://api.example"}, {Catalog: []string{"compute"}}} {
			e.Credential = "login"
			manifest := manifestOf(e)
			manifest.Permissions.Credentials = []abi.Credential{{Name: "login", Scheme: scheme}}
			if err := CheckEndpoint(manifest, manifest.Permissions.Endpoints[0]); !strings.Contains(fmt.Sprint(err), "needs a catalog") {
				t.Errorf("%s to %+v: %v", scheme, e, err)
			}
		}
	}
}

func TestOnlyDistinctivePasswordsAreMaskedInSuccesses(t *testing.T) {
	cloud := abi.Values{"network": jsonText("Acme Net 1")}
	for password, want := range map[string]bool{
		"openstack": false, "Password": false, "prod-cluster1": false, "12345678": false, "10.0.0.1": false, "AVAILABLE": false, "Acme Net": false,
		"Tr0ub4dor&3": true, "s3cr3t!pass": true, "correct horse battery": true, "hJ8kL2mN9pQ": true, strings.Repeat("0a", 32): true,
	} {
		if distinctive(password, cloud) != want {
			t.Errorf("%q: want %v", password, want)
		}
	}
}
