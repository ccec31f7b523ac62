package capability

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

const (
	azureGroup = "/subscriptions/s/resourceGroups/g"
	azureVM    = azureGroup + "/providers/Microsoft.Compute/virtualMachines/vm"
)

// azureSet has a login and a Resource Manager on loopback, behind a private CA.
func azureSet(t *testing.T, manager http.HandlerFunc, rules ...abi.Rule) *Set {
	config := schemeConfig(t, abi.Credential{Scheme: abi.SchemeAzure, CAKey: "ca_file"}, abi.CatalogResourceManager, rules...)
	server, ca := listenTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/tenant/v2.0/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"authorization_endpoint": "%s/authorize", "token_endpoint": "%[1]s/token", "issuer": "%[1]s/v2.0"}`, "https://"+r.Host+"/tenant")
		case "/tenant/token":
			fmt.Fprint(w, `{"access_token": "the-access-token", "token_type": "Bearer", "expires_in": 3600}`)
		default:
			manager(w, r)
		}
	})
	for name, value := range map[string]string{"AUTHORITY_HOST": server.URL, "TENANT_ID": "tenant", "CLIENT_ID": "client", "CLIENT_SECRET": "the-client-secret"} {
		t.Setenv("AZURE_"+name, value)
	}
	config.Endpoints, config.Cloud["ca_file"], config.Files = map[string]string{"api": server.URL}, jsonText("ca"), map[string]string{"ca": ca}
	return newSet(t, config)
}

func TestAzureRefusesWhatMints(t *testing.T) {
	s := azureSet(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) })
	for _, line := range []string{
		"PUT " + azureVM, "POST " + azureVM + "/start", "GET " + azureVM + "/extensions", "GET " + azureVM + "?$expand=instanceView",
		"PUT /subscriptions/s/resourceGroups/batch", "PUT " + azureGroup + "/providers/Microsoft.Network/virtualNetworks/vpn-1",
		"PUT " + azureGroup + "/providers/Microsoft.Authorization/roleAssignments/id", "POST /providers/Microsoft.ResourceGraph/resources",
	} {
		if _, got, err := do(t, s.Begin("create"), line, ""); got != "Bearer [redacted]" {
			t.Errorf("%s: %q, %v", line, got, err)
		}
	}
	for _, line := range []string{
		"POST " + azureGroup + "/providers/Microsoft.Storage/storageAccounts/a/listKeys", "POST " + azureVM + "/RUNCOMMAND/", "PUT " + azureVM + "/runCommands/c",
		"POST " + azureGroup + "/providers/Microsoft.Compute/disks/d/beginGetAccess", "PUT " + azureVM + "/Extensions/script", "POST /batch", "POST /",
		"PUT " + azureGroup + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/i/federatedIdentityCredentials/f",
		"PUT " + azureGroup + "/providers/Microsoft.Resources/deployments/d", "GET " + azureGroup + "/providers/microsoft.web/sites/s",
		"GET " + azureVM + "?%24Expand=instanceView,UserData",
	} {
		_, _, err := do(t, s.Begin("create"), line, "")
		wantBreach(t, err, "reveal a credential")
	}
	_, _, err := do(t, s.Begin("create"), "PUT "+azureVM+"/runCommands;x/c", "")
	wantBreach(t, err, "could lead elsewhere")
	_, _, err = do(t, s.Begin("create"), "GET "+azureVM, "", "x-ms-authorization-auxiliary", "Bearer other")
	wantBreach(t, err, "only the host")
}

func TestNoRuleMakesAReadOfAKnownWrite(t *testing.T) {
	claim := abi.Rule{Methods: []string{"POST"}, Path: "/**", Read: true}
	check := func(s *Set, read, write string) {
		t.Helper()
		_, _, err := do(t, s.Begin("observe"), "POST "+read, "{}")
		must(t, err)
		_, _, err = do(t, s.Begin("observe"), "POST "+write, "{}")
		wantBreach(t, err, onlyInWrites)
		call := s.Begin("create")
		if _, _, err = do(t, call, "POST "+write, "{}"); err != nil || hadNoEffect(call) {
			t.Errorf("%s was not sent as a write: %v", write, err)
		}
	}
	check(azureSet(t, echoURL, claim), "/providers/Microsoft.ResourceGraph/resources", azureVM+"/deallocate")

	config := schemeConfig(t, abi.Credential{Scheme: abi.SchemeKubeconfig}, abi.CatalogKubernetes, claim)
	t.Setenv("KUBEVIRT_KUBECONFIG", kubeconfigText(fmt.Sprintf("server: %q", listen(t, echoURL)), ""))
	check(newSet(t, config), "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "/api/v1/namespaces/vms/pods")
}

func TestAzurePathsMatchInAnyCase(t *testing.T) {
	s := azureSet(t, echoURL, abi.Rule{Methods: []string{"GET"}, Path: "/subscriptions/*/resourceGroups/*"})
	if _, got, err := do(t, s.Begin("observe"), "GET /subscriptions/s/resourcegroups/G", ""); got != "/subscriptions/s/resourcegroups/G" {
		t.Errorf("%q, %v", got, err)
	}
	_, _, err := do(t, s.Begin("observe"), "GET "+azureVM, "")
	wantBreach(t, err, "no rule")
}

func TestAzureALockedResourceSlowsNoOther(t *testing.T) {
	for body, pauses := range map[string]bool{
		`{"error": {"code": "RetryableErrorDueToAnotherOperation"}}`:                                          false,
		`{"error": {"code": "RetryableError", "details": [{"code": "RetryableErrorDueToAnotherOperation"}]}}`: false,
		`{"error": {"code": "SubscriptionRequestsThrottled"}}`:                                                true,
	} {
		s := azureSet(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			http.Error(w, body, http.StatusTooManyRequests)
		})
		call := s.Begin("create")
		got, text, err := do(t, call, "PUT "+azureVM, "{}")
		if err != nil || got.RetryAfterMS != 3600_000 || strings.TrimSpace(text) != body || !hadNoEffect(call) {
			t.Errorf("%s: %+v, %v", body, got, err)
		}
		if paused := s.endpoints["api"].rules[0].budget.paused() > 0; paused != pauses || errors.Is(call.Fail(io.EOF), ErrThrottled) != pauses {
			t.Errorf("%s: paused is %v", body, paused)
		}
	}
}
