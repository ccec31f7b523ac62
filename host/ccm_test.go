package host

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/builtin/gobuild"
)

const (
	nimbusToken = `first\token-$(HOME)`
	hostedCCM   = "[ccm]\nplacement = 'hosted'\n[ccm.hosted]\nnamespace = 'tenant'\nagent_image = 'agent:v1'\n"
)

// nimbus is a site for testdata/nimbus. Nothing listens at its server's address at first.
type nimbus struct {
	*site
	server string
}

func newNimbus(t *testing.T) nimbus {
	t.Setenv("NIMBUS_TOKEN", nimbusToken)
	s := newSite(t)
	t.Setenv("KUBECONFIG", filepath.Join(s.dir, "kubeconfig"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.check(listener.Close())
	return nimbus{s, listener.Addr().String()}
}

// open is given more keys of [cloud], and then other tables.
func (n nimbus) open(text string) *Cluster {
	n.Helper()
	wasm, err := gobuild.Wasm("./host/testdata/nimbus").Build()
	n.check(err)
	return n.openFile(fmt.Sprintf("name = 'demo'\nprovider = 'nimbus'\n[endpoints]\napi = %q\n[cloud]\nserver = %q\n%s", n.url, n.server, text), wasm)
}

func (s *site) openFile(text string, wasm []byte) *Cluster {
	s.Helper()
	path := filepath.Join(s.dir, "cluster.toml")
	s.check(os.WriteFile(path, []byte(text), 0o600))
	cluster, err := Open(s.Context(), path, Options{OnEvent: func(event Event) { s.events = append(s.events, event) }, module: wasm})
	s.check(err)
	s.Cleanup(cluster.Close)
	return cluster
}

// edit changes the unsealed state.
func (s *site) edit(c *Cluster, change func(*state.State)) *state.State {
	s.Helper()
	lock, err := c.store.Lock(s.Context(), "test")
	s.check(err)
	defer lock.Release()
	stored, err := c.existing(s.Context())
	s.check(err)
	s.check(errors.Join(stored.Unseal(c.keyring()), lock.Writer(stored).Update(change)))
	return stored
}

// skipNodes makes the cloud's resources, and records their machines as working nodes.
func (s *site) skipNodes(c *Cluster) *state.State {
	s.Helper()
	s.apply(c)
	return s.edit(c, func(stored *state.State) {
		for _, change := range provision.Changes(stored, nil, func(*state.Machine) bool { return true }) {
			change.Machine.Stage, change.Machine.Marks = state.Checked, change.Marks
		}
		stored.Initialised = true
	})
}

// planned returns a whole plan's changes to components, a field a line.
func (s *site) planned(c *Cluster) string {
	s.Helper()
	plan, err := c.Plan(s.Context(), PlanOptions{})
	s.check(err)
	var lines []string
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			if change.Kind == componentKind {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", change.Action, change.Name, field.Name, field.New)))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// told returns the messages since it was last called.
func (s *site) told(kinds ...EventKind) (text string) {
	for _, event := range s.events {
		if slices.Contains(kinds, event.Kind) {
			text += event.Message + "\n"
		}
	}
	s.events = nil
	return text
}

func (s *site) holds(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (s *site) lacks(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (s *site) destroy(c *Cluster) {
	s.Helper()
	_, err := c.Destroy(s.Context(), DestroyOptions{})
	s.check(err)
	if _, err := c.store.Load(s.Context()); !errors.Is(err, state.ErrNone) {
		s.Errorf("the state is still there: %v", err)
	}
	s.locked(func() {
		if left := len(s.things["vault"]) + len(s.things["server"]); left > 0 {
			s.Errorf("the cloud still has %v", s.things)
		}
	})
}

func TestAPlanShowsComponentsAndWhoGetsTheCredential(t *testing.T) {
	n := newNimbus(t)
	c := n.open("")
	n.holds(n.planned(c), `create ccm image "registry.k8s.io/nimbus/ccm:v1"`, `create ccm placement "cluster"`, "create ccm credential\n",
		"DaemonSet kube-system/nimbus-ccm", "create flannel version")
	plan, err := c.Plan(t.Context(), PlanOptions{})
	n.check(err)
	n.holds(n.json(plan), `the image registry.k8s.io/nimbus/ccm:v1 is given the token of the credential \"token\"`)
	n.lacks(n.json(plan), "first")

	n.holds(n.planned(n.open("[assets]\nimage_registry = 'mirror.test/k8s'")), `"mirror.test/k8s/nimbus/ccm:v1"`)
	n.holds(n.planned(n.open("[ccm]\nimage = 'registry.k8s.io/own:v2'\n[assets]\nimage_registry = 'mirror.test/k8s'")), `"registry.k8s.io/own:v2"`)
	n.lacks(n.planned(n.open("[ccm]\nenabled = false")), "ccm")
	n.lacks(n.planned(n.open("[network]\ncni = 'routes'")), "flannel")
}

func TestWhatWouldStopTheCCMIsFoundBeforeAnythingIsMade(t *testing.T) {
	n := newNimbus(t)
	refuses := func(text string, words ...string) {
		t.Helper()
		c, before := n.open(text), n.snapshot()
		_, err := c.Apply(t.Context(), ApplyOptions{})
		n.says(err, words...)
		if after := n.snapshot(); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	}
	refuses(hostedCCM, "ccm.hosted.kubeconfig", "no current context")
	refuses(`companion = '{"kind": "ConfigMap"}'`, "companion 1", "plugin's author")
	t.Setenv("NIMBUS_TOKEN", "")
	refuses("", "needs a credential", "NIMBUS_TOKEN")
}

func TestRenderingShowsNoSecretOfALiveCluster(t *testing.T) {
	n := newNimbus(t)
	c := n.open(hostedCCM)
	stored := n.skipNodes(c)
	t.Setenv("SLIPWAY_KEY", "not a key")
	text, err := c.RenderCCM(t.Context())
	n.check(err)
	n.holds(string(text), "slipway-id: "+stored.Cluster.ID, "https://"+n.server, "(secret: token of token)")
	n.lacks(string(text), "first", "BEGIN", "\ndata:")
}

func TestDestroyGoesOnWithoutTheCluster(t *testing.T) {
	for cause, key := range map[string]string{"the API server does not answer": os.Getenv("SLIPWAY_KEY"), "SLIPWAY_KEY": "not a key"} {
		t.Run(cause, func(t *testing.T) {
			n := newNimbus(t)
			c := n.open("")
			n.skipNodes(c)
			t.Setenv("SLIPWAY_KEY", key)
			n.destroy(c)
			n.holds(n.told(EventNotice), "LoadBalancer Services were not all deleted", cause)
		})
	}
}

func TestDestroyNamesWhatItLeavesInAManagementClusterThatIsGone(t *testing.T) {
	n := newNimbus(t)
	c := n.open("")
	n.skipNodes(c)
	home := state.Home{Server: n.url, Kubeconfig: filepath.Join(n.dir, "empty"), Context: "gone"}
	n.check(os.WriteFile(home.Kubeconfig, nil, 0o600))
	n.edit(c, func(s *state.State) {
		secret := state.Object{Ref: state.Ref{APIVersion: "v1", Kind: "Secret", Namespace: "ops", Name: "ccm"}, Home: home}
		s.Components = map[string]state.Component{ccmName: {Objects: []state.Object{secret}}}
	})
	n.destroy(c)
	n.holds(n.told(EventNotice), "The management cluster "+n.url+" may still have Secret ops/ccm: ", ". Delete them there, since ")
}

func TestAPlanGoesOnWithoutTheCluster(t *testing.T) {
	n := newNimbus(t)
	c := n.open("[ccm]\nenabled = false")
	n.skipNodes(c)
	n.edit(c, func(s *state.State) {
		s.Components = map[string]state.Component{flannelName: {Facts: map[string]string{"version": "v0"}}}
	})
	n.holds(n.planned(c), "update flannel version")
	n.holds(n.told(EventNotice), "cannot tell whether someone has changed", "the API server does not answer")
}
