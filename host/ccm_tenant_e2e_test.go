//go:build linux && e2e

package host

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
)

// lacksTheToken reads every object of every kind that the server lists.
func (k kubernetes) lacksTheToken() {
	k.site.Helper()
	all := k.do("get", "-A", "-o", "json", strings.Join(strings.Fields(k.do("api-resources", "--verbs=list", "-o", "name")), ","))
	k.site.holds(all, "slipway:cloud-controller-manager")
	k.site.lacks(all, "token-$(HOME)", base64.StdEncoding.EncodeToString([]byte(nimbusToken)), `"kind": "Secret"`)
}

func TestE2EATenantsHostedCCM(t *testing.T) {
	n := newNimbus(t)
	management := n.startManagement()
	cli := n.open(hostedCCM)
	k := n.startKubernetes(n.skipNodes(cli))
	n.applyAll(cli)
	k.lacksTheToken()

	// The controller has only its own rights, and another address for its cluster.
	management.feed(fmt.Sprintf(`{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "controller"}, "rules": %s}`, mustJSON(n.site, api.ClusterRules())), "create", "-f", "-")
	management.do("create", "clusterrolebinding", "controller", "--clusterrole=controller", "--serviceaccount=default:controller")
	management.do("create", "serviceaccount", "controller")
	config := &rest.Config{Host: management.URL + "/", BearerToken: management.do("create", "token", "controller"), TLSClientConfig: rest.TLSClientConfig{CAData: []byte(management.CA)}}
	plugins := &tenant.Plugins{}
	_, err := plugins.Module(t.Context(), "nimbus", func(context.Context) (*sandbox.Module, error) { return cli.module.Module, nil })
	n.check(err)
	open := func(keys string) (*Cluster, error) {
		return openTenant(t.Context(), &tenant.Tenant{
			TOML:   fmt.Appendf(nil, "name = 'demo'\nprovider = 'nimbus'\nendpoints.api = %q\ncloud.server = %q\n[ccm]\nplacement = 'hosted'\n%s", n.url, n.server, keys),
			Secret: map[string][]byte{"NIMBUS_TOKEN": []byte(nimbusToken)}, Store: cli.store, Key: os.Getenv(state.KeyVariable),
			Policy: tenant.Policy{Plugins: []string{"nimbus"}, Endpoints: []string{"127.0.0.1"}}, Plugins: plugins,
			Management: config, Namespace: "tenant", AgentImage: "agent:v1",
		}, Options{OnEvent: func(event Event) { n.events = append(n.events, event) }})
	}
	c, err := open("")
	n.check(err)

	t.Log("It takes over the CLI's CCM as it is, with no kubeconfig of this computer's.")
	t.Setenv("KUBECONFIG", os.DevNull)
	n.steady(c, k, management)

	t.Log("The tenant chooses no image, no place and no Secret.")
	for _, keys := range []string{"image = 'own:v1'", "hosted.agent_image = 'own:v1'", "hosted.namespace = 'default'", "hosted.kubeconfig = 'NIMBUS_TOKEN'", "hosted = {konnectivity = false, vpn_secret = 'other'}"} {
		if _, err := open(keys); !errors.As(err, new(*tenant.Refusal)) {
			t.Errorf("%s gives %v", keys, err)
		}
	}

	t.Log("Nor does a state do so, whose records are of other things, though those bear the cluster's ID.")
	var image string
	stored := n.edit(cli, func(s *state.State) {
		record := s.Components[ccmName]
		image = record.Facts["image"]
		for key, pinned := range s.Pins.Versions {
			if pinned == image {
				s.Pins.Versions[key] = "registry.example.com/own:v1"
			}
		}
		home := lastHome(record)
		record.Objects = append(record.Objects,
			state.Object{Home: home, Ref: state.Ref{APIVersion: "v1", Kind: "Secret", Namespace: "default", Name: "other"}},
			state.Object{Home: home, Ref: state.Ref{APIVersion: "v1", Kind: "Secret", Namespace: "tenant", Name: "other"}})
		s.Components[ccmName] = record
	})
	management.do("create", "secret", "generic", "other")
	management.do("annotate", "secret", "other", ccm.OwnerKey+"="+stored.Cluster.ID)
	management.do("-n", "tenant", "create", "secret", "generic", "other")
	management.do("-n", "tenant", "delete", "secret/nimbus-ccm", "deployment/nimbus-ccm")

	t.Log("A Secret that has the CCM's name, and is not its own, is neither overwritten nor mounted.")
	management.do("-n", "tenant", "create", "secret", "generic", "nimbus-ccm", "--from-literal=env.TOKEN=theirs")
	_, err = c.Apply(t.Context(), ApplyOptions{ChangeOptions: ChangeOptions{Wait: time.Hour}})
	n.says(err, "Secret tenant/nimbus-ccm exists, and is not this cluster's")
	n.same(string(management.secret("tenant", "nimbus-ccm")["env.TOKEN"])+management.do("get", "-A", "deployments", "-o", "name"), "theirs")
	management.do("-n", "tenant", "delete", "secret", "nimbus-ccm")

	n.applyAll(c)
	n.holds(n.told(EventNotice), "Secret default/other is left alone")
	management.do("label", "namespace", "tenant", "pod-security.kubernetes.io/enforce=restricted")
	pod := management.pod("tenant", "deployment/nimbus-ccm").Spec
	n.same(pod.InitContainers[0].Image+" "+pod.Containers[0].Image, "agent:v1 "+image)
	for _, volume := range pod.Volumes {
		if volume.EmptyDir == nil && (volume.Secret == nil || !strings.HasPrefix(volume.Secret.SecretName, "nimbus-ccm")) {
			t.Errorf("the pod has the volume %s", mustJSON(n.site, volume))
		}
	}
	n.steady(c, k, management)
	k.lacksTheToken()

	t.Log("With its records readdressed, the CLI can take it back.")
	t.Setenv("KUBECONFIG", management.Kubeconfig)
	n.edit(cli, func(s *state.State) { ccm.Rehome(s, state.Home{Server: "https://10.96.0.1"}) })
	_, err = cli.Plan(t.Context(), PlanOptions{})
	n.says(err, "the management cluster is https://10.96.0.1")
	n.edit(cli, func(s *state.State) { ccm.Rehome(s, state.Home{Server: management.URL}) })
	n.steady(cli, k, management)

	n.destroy(c)
	n.same(management.do("get", "-A", "secrets,deployments", "-o", "jsonpath={.items[*].metadata.name}"), "other other")
}

func mustJSON[T any](s *site, value T) []byte {
	text, err := json.Marshal(value)
	s.check(err)
	return text
}
