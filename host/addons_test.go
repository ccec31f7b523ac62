package host

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/redact"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/bundle"
)

func TestAProvidersPodsGetTheProxyAndTheCAs(t *testing.T) {
	s := &state.State{Cluster: abi.Cluster{Network: abi.Network{Services: []string{"10.96.0.0/16"}, Domain: "cluster.local"}}}
	r := &resolver{Cluster: &Cluster{spec: &spec.Cluster{Pools: make([]spec.Pool, 1)}, secrets: &redact.Set{}}, state: s}
	offer := abi.AddonsResponse{Manifests: []json.RawMessage{
		[]byte(`{"kind": "Deployment", "metadata": {"namespace": "storage"}}`), []byte(`{"kind": "DaemonSet", "metadata": {"namespace": "storage"}}`),
		[]byte(`{"kind": "Role", "metadata": {"namespace": "other"}}`),
	}}
	if around := r.surroundings(offer); around.pods != nil || around.secrets != nil {
		t.Errorf("with neither they get %+v", around)
	}

	s.Setup.Nodes = map[string]state.Node{"": {TrustedCAs: []string{"first\n", "second\n"}}}
	annotations := map[string]bool{}
	for _, password := range []string{"sesame 'a' \"b\" @:/?#%d $(touch /ran) {{.c}}\nsecond line", "another"} {
		s.Setup.Proxy = state.Proxy{URL: "http://proxy.example.com:3128", Login: state.Login{User: s.Keep("user", "me@corp"), Password: s.Keep("password", password)}}
		around := r.surroundings(offer)
		annotations[around.pods.Annotations["slipway/environment"]] = true
		documents, _, err := r.providerSecrets(t.Context(), ccm.AddonSecrets{Secrets: around.secrets})
		if err != nil || len(documents) != 3 || !strings.Contains(string(documents[0]), `"kind":"Namespace","metadata":{"name":"storage"}`) {
			t.Fatalf("got %s and %v, want a namespace and two Secrets", documents, err)
		}
		data := map[string]map[string][]byte{}
		for _, document := range documents[1:] {
			var secret struct {
				Metadata struct{ Name string }
				Data     map[string][]byte
			}
			if err := json.Unmarshal(document, &secret); err != nil {
				t.Fatal(err)
			}
			data[secret.Metadata.Name] = secret.Data
		}

		env := data[around.pods.EnvFrom[0].SecretRef.Name]
		choose := (&httpproxy.Config{HTTPProxy: string(env["HTTP_PROXY"]), HTTPSProxy: string(env["HTTPS_PROXY"]), NoProxy: string(env["NO_PROXY"])}).ProxyFunc()
		proxy, err := choose(&url.URL{Scheme: "https", Host: "api.example.com"})
		if err != nil || proxy == nil || proxy.Host != "proxy.example.com:3128" || proxy.User.Username() != "me@corp" {
			t.Fatalf("the cloud is reached through %v (%v)", proxy, err)
		}
		if got, _ := proxy.User.Password(); got != password {
			t.Errorf("the password is %q", got)
		}
		for _, host := range []string{"10.96.0.1:443", "169.254.169.254"} {
			if proxy, _ := choose(&url.URL{Scheme: "http", Host: host}); proxy != nil {
				t.Errorf("%s is reached through the proxy", host)
			}
		}
		cas := data[around.pods.Volumes[0].Secret.SecretName]["trusted-cas.pem"]
		if folders := string(env["SSL_CERT_DIR"]); string(cas) != "first\nsecond\n" || !strings.HasPrefix(folders, around.pods.VolumeMounts[0].MountPath+":") {
			t.Errorf("the CAs are %q, and are looked for in %q", cas, folders)
		}
	}
	if len(annotations) != 2 {
		t.Error("a new password restarts no pod")
	}
}

func TestAnApplyBringsWhatABundleHasGained(t *testing.T) {
	dir := t.TempDir()
	o := &operation{Cluster: &Cluster{spec: &spec.Cluster{}}, scope: &PlanOptions{}}
	o.state = &state.State{Initialised: true, Cluster: abi.Cluster{Kubernetes: "1.34.3"}}
	manifest := bundle.Manifest{Format: bundle.Format}
	gain := func(name string) {
		manifest.Files = append(manifest.Files, bundle.File{Kind: bundle.Image, Image: name, Arch: "amd64", Path: name, SHA256: strings.Repeat("0", 64)})
		data, err := json.Marshal(manifest)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, bundle.ManifestName), data, 0o600)
		}
		if err == nil {
			o.source, err = assets.Open(assets.Options{Bundle: dir})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	gain("first")
	if o.state.Addons.Images = o.bundledImages(); o.bringsImages() {
		t.Error("it brings what the nodes have")
	}
	if gain("second"); !o.bringsImages() {
		t.Error("with no add-on to change, it brings nothing")
	}
	for _, o.scope = range []*PlanOptions{nil, {Until: PhaseInfra}} {
		if o.bringsImages() {
			t.Errorf("it brings images within %+v", o.scope)
		}
	}
}
