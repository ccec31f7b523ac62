package host

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

const nodeSecrets = `
[proxy]
url = "http://canary-user:canary-in-the-url@proxy.test:3128"
[registries."registry.test"]
user = "me"
password = { from_env = "REGISTRY_PASSWORD" }
[[node.files]]
path = "/etc/token"
content = { from_env = "NODE_TOKEN" }
`

// Failure mode: secrets reach the state and the logs.
func TestANodesSecretsAreSealedAndAPlanSeesThemChangeWithoutTheKey(t *testing.T) {
	n := newNimbus(t)
	text, err := n.open(nodeSecrets).RenderCCM(t.Context())
	n.check(err)
	_, err = n.open(nodeSecrets).Plan(t.Context(), PlanOptions{})
	n.holds(fmt.Sprint(err), "password: the variable REGISTRY_PASSWORD is not set", "node.files[0].content: the variable NODE_TOKEN is not set")

	t.Setenv("REGISTRY_PASSWORD", "canary-of-the-registry")
	t.Setenv("NODE_TOKEN", "canary-of-the-file")
	c := n.open(nodeSecrets)
	n.skipNodes(c)
	sealed := func() string {
		var texts []string
		n.edit(c, func(s *state.State) {
			for _, m := range s.Roster.Machines {
				provision.Entered(s, m)
			}
			for _, text := range s.Secrets.Texts {
				texts = append(texts, string(text))
			}
		})
		slices.Sort(texts)
		return strings.Join(texts, " ")
	}
	if got := sealed(); got != "canary-in-the-url canary-of-the-file canary-of-the-registry canary-user me" {
		t.Errorf("the secrets hold %s", got)
	}

	key := os.Getenv("SLIPWAY_KEY")
	t.Setenv("SLIPWAY_KEY", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	planned := func() string {
		plan, err := n.open(nodeSecrets).Plan(t.Context(), PlanOptions{})
		n.check(err)
		data, err := json.Marshal(plan)
		n.check(err)
		return string(data)
	}
	n.lacks(planned(), "/etc/token", "changed")
	t.Setenv("NODE_TOKEN", "canary-of-another-file")
	n.holds(planned(), "[node] changes the file /etc/token")
	stored, err := os.ReadFile(filepath.Join(c.store.String(), "state.json"))
	n.check(err)
	n.lacks(string(text)+planned()+string(stored), "canary", base64.StdEncoding.EncodeToString([]byte("canary")))

	// What is no longer used does not stay.
	t.Setenv("SLIPWAY_KEY", key)
	n.apply(n.open("[[node.files]]\npath = '/etc/motd'\ncontent = 'hello'"))
	if got := sealed(); got != "hello" {
		t.Errorf("the secrets hold %s", got)
	}
}

func TestACCMInTheClusterTrustsTheControlPlanesCAs(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	n := newNimbus(t)
	text, err := n.open(fmt.Sprintf("[control_plane.node]\ntrusted_cas = %q\n", ca)).RenderCCM(t.Context())
	n.check(err)
	n.holds(string(text), "name: SSL_CERT_DIR", "path: trusted-cas.pem", strings.Split(string(ca), "\n")[3])
}
