//go:build e2e && linux

// Package fleet runs its scripts against `slipway fleet run`, a real kube-apiserver and the simulator of Hetzner Cloud.
// The controller has only the rights that `slipway fleet install` grants.
package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/apiserver"
	"github.com/slipway/slipway/internal/testcli"
	"github.com/slipway/slipway/internal/testmodule"
	"github.com/slipway/slipway/internal/testregistry"
)

// patience is for a loaded machine. No wait that succeeds takes nearly so long.
const patience = 4 * time.Minute

// rig is what all scripts share.
type rig struct {
	server       *apiserver.Server
	slipway, dir string
	// clouds are served at allowed, and also at forbidden, which no controller allows.
	clouds             *clouds
	allowed, forbidden string
	// env is a controller's. It has a token that would work, if it were used.
	env []string
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func newRig(t testing.TB) *rig {
	r := &rig{slipway: testcli.Path(t), server: apiserver.Start(t, apiserver.Options{}), dir: t.TempDir(), clouds: &clouds{}}
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	r.allowed, r.forbidden = serve(r.clouds), serve(r.clouds)
	// Whatever is not on loopback goes to this proxy.
	wall := serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	r.env = []string{"HOME=" + r.dir, "HTTPS_PROXY=" + wall, "HTTP_PROXY=" + wall, "AWS_EC2_METADATA_DISABLED=true", "HCLOUD_TOKEN=" + token}

	output(t, r.command("fleet", "install", "--kubeconfig", r.server.Kubeconfig, "--image", "registry.invalid/slipway:1", "--wait", "0", "--yes"))
	output(t, r.server.Kubectl("wait", "--for=condition=Established", "crd/clusters.slipway.dev", "--timeout", patience.String()))
	login := output(t, r.server.Kubectl("create", "token", "--namespace", "slipway-system", "slipway-fleet"))
	check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: r.server.URL, CertificateAuthorityData: []byte(r.server.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: login}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, filepath.Join(r.dir, "kubeconfig")))
	check(t, os.WriteFile(filepath.Join(r.dir, "private.txt"), []byte("the controller's own"), 0o600))
	return r
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.slipway, args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

// lockStuckPlugin publishes a plugin that never ends its check of a spec, and returns it as a provider.
func (r *rig) lockStuckPlugin(t *testing.T) string {
	provider := "oci://" + testregistry.Emulate(t, nil) + "/stuck:1"
	module := testmodule.Stuck(`{"result": {"abi": 1, "name": "stuck", "version": "1"}}`, abi.ExportValidate, abi.ExportDescribe)
	check(t, os.WriteFile(filepath.Join(r.dir, "stuck.wasm"), module, 0o600))
	check(t, os.WriteFile(filepath.Join(r.dir, "cluster.toml"), fmt.Appendf(nil, "name = 'stuck'\nprovider = %q\n", provider), 0o600))
	output(t, r.command("plugin", "push", "stuck.wasm", provider))
	output(t, r.command("plugin", "install", "--yes"))
	return provider
}

// clear removes what earlier scripts have left for a controller to find.
func (r *rig) clear(t *testing.T) {
	output(t, r.server.Kubectl("delete", "lease", "--namespace", "slipway-system", "slipway-fleet", "--ignore-not-found"))
	left := output(t, r.server.Kubectl("get", "clusters", "--all-namespaces", "--output", `jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name} {end}`))
	for cluster := range strings.FieldsSeq(left) {
		namespace, name, _ := strings.Cut(cluster, "/")
		output(t, r.server.Kubectl("patch", "cluster", name, "--namespace", namespace, "--type", "merge", "--patch", `{"metadata": {"finalizers": null}}`))
		output(t, r.server.Kubectl("delete", "cluster", name, "--namespace", namespace, "--ignore-not-found"))
	}
}

func TestE2EFleet(t *testing.T) {
	r := newRig(t)
	stuck := r.lockStuckPlugin(t)
	params := func(shared *process) testscript.Params {
		return testscript.Params{Cmds: commands, Setup: func(env *testscript.Env) error {
			s := r.newScript(env, shared)
			env.Vars = append(env.Vars, r.env...)
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "KUBECONFIG="+r.server.Kubeconfig,
				"PATH="+filepath.Dir(r.slipway)+":"+filepath.Dir(r.server.Kubectl().Path),
				"NS="+s.namespace, "TOKEN="+token, "STUCK="+stuck, "PRIVATE="+filepath.Join(r.dir, "private.txt"),
				"OWN_KUBECONFIG="+filepath.Join(r.dir, "kubeconfig"), "CLOUD="+r.allowed+"/"+s.namespace, "FORBIDDEN="+r.forbidden+"/"+s.namespace)
			return r.server.Kubectl("create", "namespace", s.namespace).Run()
		}}
	}
	t.Run("together", func(t *testing.T) {
		shared, err := r.start("--resync=2s", "--allow-plugin=hetzner,local", "--lease=1m")
		check(t, err)
		t.Cleanup(func() {
			if shared.end(); t.Failed() {
				t.Log(shared.log())
			} else if leak := regexp.MustCompile(token + `|AGE-SECRET|(?i)forbidden: User|panic`).FindString(shared.log()); leak != "" {
				t.Errorf("the log has %q:\n%s", leak, shared.log())
			}
		})
		p := params(shared)
		p.Dir = "together"
		testscript.Run(t, p)
	})
	// These start controllers of their own, each of which would take on every Cluster.
	alone, err := filepath.Glob("alone/*.txtar")
	if len(alone) == 0 {
		t.Fatalf("there are no scripts in alone: %v", err)
	}
	for _, file := range alone {
		t.Run("alone", func(t *testing.T) {
			r.clear(t)
			p := params(nil)
			p.Files = []string{file}
			testscript.Run(t, p)
		})
	}
}
