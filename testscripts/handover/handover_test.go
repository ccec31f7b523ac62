//go:build e2e && linux

package handover

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/hetznersim"
)

const (
	clusterFile = `name = "demo"
provider = "hetzner"

[cloud]
location = "fsn1"

[workers.general]
count = 1

[[node.files]]
path = "/etc/motd"
source = "files/motd"
`
	apply  = "apply --until infra --yes"
	steady = "plan --until infra --detailed-exitcode"
)

// site is a user with a cloud, and a namespace in the management cluster.
type site struct {
	*user
	k                kubectl
	cloud            *hetznersim.Cloud
	namespace, token string
	// writes counts the requests that could change the cloud.
	writes         atomic.Int32
	adopt, release string
}

func newSite(k kubectl, cache, namespace string) *site {
	s := &site{k: k, namespace: namespace, token: (rand.Text() + rand.Text() + rand.Text())[:64]}
	s.cloud = hetznersim.New(hetznersim.Options{Token: s.token})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			s.writes.Add(1)
		}
		s.cloud.ServeHTTP(w, r)
	}))
	k.Cleanup(api.Close)
	s.user = newUser(k.T, cache, "KUBECONFIG="+k.Kubeconfig, "HCLOUD_TOKEN="+s.token, "HCLOUD_ENDPOINT="+api.URL+hetznersim.BasePath, "OTHER_TOKEN=unrelated")
	s.adopt, s.release = "fleet adopt --until infra -n "+namespace, "fleet release -n "+namespace
	k.do("create namespace " + namespace)
	s.write("cluster.toml", clusterFile)
	s.write("files/motd", "welcome\n")
	s.run(apply)
	s.writes.Store(0)
	return s
}

// objects names what the namespace has.
func (s *site) objects() string {
	s.Helper()
	return strings.Join(strings.Fields(s.k.do("get -o name secrets,clusters.slipway.dev -n "+s.namespace)), " ")
}

func testRefusals(k kubectl, cache string) {
	t, s := k.T, newSite(k, cache, "refusals")
	state := s.read(".slipway/demo/state.json")
	refused := func(u *user, more string, words ...string) {
		t.Helper()
		lacks(t, u.fails(s.adopt+" "+more, words...), s.token)
	}
	lacks(t, s.fails(s.adopt, "the variable HCLOUD_TOKEN", "the variable HCLOUD_ENDPOINT", "files/motd, as motd", "pass --yes"), s.token, "OTHER_TOKEN", "PROXY", "SLIPWAY_")
	refused(s.user, "--yes -n slipway-system", "the controller's own namespace")
	refused(s.user, "--yes -n absent", "there is no namespace absent")
	refused(s.user, "--yes --secret absent", "make it first")
	refused(s.user, "--yes --until addons", "first pass would change the cluster", "--until")
	refused(s.with("HCLOUD_TOKEN="), "--yes", "HCLOUD_TOKEN", "--secret")
	refused(s.with("XDG_CONFIG_HOME="+t.TempDir()), "--yes", "age key")
	s.write("cluster.toml", strings.Replace(clusterFile, "count = 1", "count = 2", 1))
	refused(s.user, "--yes", "first pass would change the cluster", "create server")
	s.write("cluster.toml", "backups = 's3://backups/demo'\n"+clusterFile)
	refused(s.with("AWS_ENDPOINT_URL=http://"+freeAddress(t)), "--yes", "AWS_ACCESS_KEY_ID")
	s.write("cluster.toml", clusterFile)
	s.run("fleet install --image registry.example.com/slipway:v1 --yes --wait 0 --allow-plugin aws")
	refused(s.user, "--yes", `does not allow the plugin "hetzner"`)
	s.run("fleet install --image registry.example.com/slipway:v1 --yes --wait 0")
	refused(s.user, "--yes", "127.0.0.1", "administrator")
	s.run(install + " --yes --wait 0")
	s.fails(s.release+" --yes", "has no Cluster refusals/demo")
	same(t, s.objects()+k.do("get -o name secrets -n slipway-system"), "")

	t.Log("Another's Secret and another's Cluster are left alone.")
	k.do("-n refusals create secret generic demo-credentials --from-literal=a=b")
	refused(s.user, "--yes", "was not made for this cluster")
	k.feed("{apiVersion: slipway.dev/v1alpha1, kind: Cluster, metadata: {name: demo}, spec: {provider: hetzner}}", "-n refusals create -f -")
	refused(s.user, "--yes", "exists already")
	s.fails(s.release+" --yes", "has no state")
	k.do("-n refusals delete clusters.slipway.dev demo")
	same(t, s.read(".slipway/demo/state.json"), state)

	t.Log("With a Secret of the user's, nothing is copied.")
	k.do("-n refusals create secret generic own --from-file=greeting=" + filepath.Join(s.dir, "files/motd") + " --from-literal=" + s.variable("HCLOUD_TOKEN") + " --from-literal=" + s.variable("HCLOUD_ENDPOINT"))
	lacks(t, s.with("HCLOUD_TOKEN=").run(s.adopt+" --yes --secret own"), "copy these")
	holds(t, k.do("-n refusals get clusters.slipway.dev demo -o yaml"), "source: greeting", "secret: own")

	t.Log("A Cluster that was deleted before it had its finalizer leaves a way back.")
	saved := k.do("-n refusals get clusters.slipway.dev demo -o jsonpath={.spec}")
	k.do("-n refusals delete clusters.slipway.dev demo")
	s.fails(s.adopt, "make it again")
	s.fails(s.release, "make it again")
	k.feed("{apiVersion: slipway.dev/v1alpha1, kind: Cluster, metadata: {name: demo}, spec: "+saved+"}", "-n refusals create -f -")
	lacks(t, s.run(s.release+" --yes"), "differs")
	same(t, s.writes.Load(), 0)
}

func (s *site) variable(name string) string {
	for _, variable := range s.env {
		if strings.HasPrefix(variable, name+"=") {
			return variable
		}
	}
	return ""
}

var allKills = flag.Bool("all-kills", false, "kill adopt and release after each of their writes, and not after every fourth")

// testKills kills both commands after their writes to the management cluster.
func testKills(k kubectl, cache string) {
	const shards = 4
	for shard := range shards {
		if shard != 1 && !*allKills {
			continue
		}
		k.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			s := newSite(kubectl{t, k.Server}, cache, fmt.Sprint("kills-", shard))
			for n, killed := shard+1, true; killed; n += shards {
				killed = s.kill(n, s.adopt+" --yes")
				s.neverTwoOwners()
				s.run(s.adopt + " --yes")
				lacks(t, s.k.do("get clusters.slipway.dev demo -o yaml -n "+s.namespace), "paused", "adopting")
				s.fails(steady, "the fleet controller in", s.namespace+"/demo", "fleet release")
				s.k.do("patch clusters.slipway.dev demo --type=merge -n "+s.namespace+" -p", `{"metadata": {"finalizers": ["slipway.dev/destroy"]}}`)

				killed = s.kill(n, s.release+" --yes") || killed
				s.neverTwoOwners()
				s.run(s.release + " --yes")
				same(t, s.objects(), "secret/demo-credentials secret/demo-state")
				s.run(steady)
				if n <= shards && !killed {
					t.Errorf("neither command got as far as write %d", n)
				}
			}
			same(t, s.writes.Load(), 0)
		})
	}
}

// neverTwoOwners requires that the controller would not act while the CLI still can.
func (s *site) neverTwoOwners() {
	s.Helper()
	paused := s.k.do("get clusters.slipway.dev -o jsonpath={range.items[*]}[{.spec.fleet.paused}]{end} -n " + s.namespace)
	if paused == "[]" {
		s.fails(steady, "the fleet controller in")
	}
}

// kill runs a command, and kills it once the API server has done its nth write. It reports whether there was one.
func (s *site) kill(n int, line string) bool {
	s.Helper()
	target, err := url.Parse(s.k.URL)
	check(s.T, err)
	var (
		mu     sync.Mutex
		cmd    *exec.Cmd
		writes int
	)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = s.k.Client(s.T, s.k.Admin).Transport
	proxy.ModifyResponse = func(reply *http.Response) error {
		mu.Lock()
		defer mu.Unlock()
		if reply.Request.Method != http.MethodGet && !reply.Request.URL.Query().Has("dryRun") {
			if writes++; writes == n {
				return cmd.Process.Kill()
			}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	s.write("proxied", fmt.Sprintf("{current-context: x, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: x, context: {cluster: c}}]}", front.URL))
	var out strings.Builder
	mu.Lock()
	cmd = s.with("KUBECONFIG=proxied").command(strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = &out, &out
	err = cmd.Start()
	mu.Unlock()
	check(s.T, err)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
		s.Fatalf("slipway %s: %v\n%s", line, err, &out)
	}
	return !cmd.ProcessState.Exited()
}

// startController runs it with the Deployment's arguments, and with no rights but those of its service account.
func startController(k kubectl, cache string) {
	pod := newUser(k.T, cache)
	pod.write("ca", k.CA)
	pod.write("kubeconfig", fmt.Sprintf("{current-context: x, clusters: [{name: c, cluster: {server: %q, certificate-authority: ca}}], users: [{name: u, user: {token: %q}}], contexts: [{name: x, context: {cluster: c, user: u}}]}",
		k.URL, k.do("create token slipway-fleet -n slipway-system")))
	args := get[appsv1.Deployment](k, controller).Spec.Template.Spec.Containers[0].Args
	cmd := pod.with("KUBECONFIG=kubeconfig").command(append(args, "--listen", freeAddress(k.T))...)
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	check(k.T, cmd.Start())
	k.Cleanup(func() {
		_ = cmd.Wait() // it is killed
		if lacks(k.T, log.String(), "forbidden"); k.Failed() {
			k.Log(&log)
		}
	})
}

func (s *site) awaitReady(name string) {
	s.Helper()
	eventually(s.T, func() string {
		status := s.k.do("get clusters.slipway.dev "+name+" -n "+s.namespace+" -o", `jsonpath={.metadata.generation} {.status.appliedGeneration} {.status.conditions[?(@.type=="Ready")].status} {.status.conditions}`)
		if words := strings.Fields(status); len(words) > 2 && words[0] == words[1] && words[2] == "True" {
			return ""
		}
		return status
	})
}

func testWithTheController(k kubectl, cache string) {
	t, s := k.T, newSite(k, cache, "team")
	startController(k, cache)

	t.Log("The first pass changes nothing.")
	s.run(s.adopt+" --yes", "as the Cluster team/demo")
	s.awaitReady("demo")
	same(t, s.writes.Load(), 0)
	s.run(s.adopt, "No changes")
	s.fails(apply, "the fleet controller in "+k.URL)
	secret := get[corev1.Secret](k, "-n team secret demo-credentials")
	same(t, fmt.Sprint(len(secret.Data), string(secret.Data["HCLOUD_TOKEN"]), string(secret.Data["motd"])), fmt.Sprint(3, s.token, "welcome\n"))

	t.Log("It can change the cluster, and the user's file then differs.")
	k.do("-n team patch clusters.slipway.dev demo --type=merge -p", `{"spec": {"workers": {"general": {"count": 2}}}}`)
	s.awaitReady("demo")
	inventory := strings.Join(s.cloud.Inventory(), "\n")
	same(t, strings.Count(inventory, "server demo-"), 3)
	s.fails(s.release, "workers.general.count has another value in the Cluster", "pass --yes")

	t.Log("A colleague with no file and no key takes it back.")
	s.writes.Store(0)
	colleague := newUser(t, cache, s.variable("KUBECONFIG"), s.variable("HCLOUD_TOKEN"), s.variable("HCLOUD_ENDPOINT"))
	colleague.fails(s.release+" --yes", "fleet release NAME")
	lacks(t, colleague.run(s.release+" demo --yes", "write cluster.toml", "Made an age key"), s.token)
	same(t, colleague.read("motd"), "welcome\n")
	colleague.run(steady)
	colleague.run(s.release, "No changes")
	same(t, s.objects(), "secret/demo-credentials secret/demo-state")
	same(t, len(get[corev1.Secret](k, "-n team secret demo-credentials").Finalizers), 0)
	if _, err := os.Stat(filepath.Join(colleague.dir, "HCLOUD_TOKEN")); err == nil {
		t.Error("a variable was written to a file")
	}

	t.Log("A Cluster that comes back, as from Git, gets no second cluster, and deleting it destroys none.")
	k.feed("{apiVersion: slipway.dev/v1alpha1, kind: Cluster, metadata: {name: demo}, spec: {provider: hetzner, cloud: {location: fsn1}, fleet: {secret: demo-credentials, until: infra}}}", "-n team create -f -")
	eventually(t, func() string {
		if status := k.do("-n team get clusters.slipway.dev demo -o jsonpath={.status}"); !strings.Contains(status, "StateMoved") {
			return "the status is " + status
		}
		return ""
	})
	k.do("-n team delete clusters.slipway.dev demo --timeout=2m")
	same(t, s.writes.Load(), 0)
	same(t, strings.Join(s.cloud.Inventory(), "\n"), inventory)
	k.do("-n slipway-system get secret key.team.demo")
	colleague.run("destroy --yes")
	same(t, len(s.cloud.Inventory()), 0)
}
