//go:build linux && (e2e || e2elong)

package host

import (
	"encoding/json"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/apiserver"
)

func init() { apiserver.Isolate() }

// kubernetes is a real API server, which the tests read and change with kubectl.
type kubernetes struct {
	*apiserver.Server
	site *site
}

// startKubernetes starts a cluster's API server, at its address and with its CA.
func (s *site) startKubernetes(stored *state.State) kubernetes {
	s.Helper()
	name, digits, err := net.SplitHostPort(stored.Endpoint.External)
	s.check(err)
	port, err := strconv.Atoi(digits)
	s.check(err)
	ca := stored.Secrets.PKI.Kubernetes.PrimaryKey()
	k := kubernetes{apiserver.Start(s, apiserver.Options{CA: apiserver.Pair{Certificate: ca.Public, Key: ca.Private}, Port: port, Names: []string{name}}), s}
	k.do("create", "clusterrolebinding", kube.AdminGroup, "--clusterrole=cluster-admin", "--group="+kube.AdminGroup) // as kubeadm does
	return k
}

// startManagement starts the cluster that kubectl's current context names.
func (s *site) startManagement() kubernetes {
	k := kubernetes{apiserver.Start(s, apiserver.Options{}), s}
	s.Setenv("KUBECONFIG", k.Kubeconfig)
	return k
}

func (k kubernetes) try(input string, args ...string) (string, error) {
	cmd := k.Kubectl(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (k kubernetes) feed(input string, args ...string) string {
	k.site.Helper()
	out, err := k.try(input, args...)
	if err != nil {
		k.site.Fatalf("kubectl %q: %v\n%s", args, err, out)
	}
	return out
}

func (k kubernetes) do(args ...string) string {
	k.site.Helper()
	return k.feed("", args...)
}

func (k kubernetes) get(into any, args ...string) {
	k.site.Helper()
	k.site.check(json.Unmarshal([]byte(k.do(append([]string{"get", "-o", "json"}, args...)...)), into))
}

func (k kubernetes) secret(namespace, name string) map[string][]byte {
	k.site.Helper()
	var secret corev1.Secret
	k.get(&secret, "-n", namespace, "secret", name)
	return secret.Data
}

// pod makes a workload's pod, as its controller would, and returns what was admitted.
func (k kubernetes) pod(namespace, workload string) (pod corev1.Pod) {
	k.site.Helper()
	var found struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	k.get(&found, "-n", namespace, workload)
	k.feed("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}", "-n", namespace, "apply", "-f", "-")
	pod = corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: found.Spec.Template.ObjectMeta, Spec: found.Spec.Template.Spec}
	pod.GenerateName = "pod-"
	text, err := json.Marshal(pod)
	k.site.check(err)
	k.site.check(json.Unmarshal([]byte(k.feed(string(text), "-n", namespace, "create", "-o", "json", "-f", "-")), &pod))
	return pod
}

// versions changes whenever an object of a kind that Slipway applies is written.
func (k kubernetes) versions() string {
	k.site.Helper()
	return k.do("get", "-A", "namespaces,secrets,configmaps,serviceaccounts,daemonsets,deployments,clusterroles,clusterrolebindings,rolebindings",
		"--field-selector=metadata.name!=extension-apiserver-authentication,metadata.name!=kube-apiserver-legacy-service-account-token-tracking", // the server's own
		"-o", `jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`)
}

func (s *site) applyAll(c *Cluster) {
	s.Helper()
	_, err := c.Apply(s.Context(), ApplyOptions{ChangeOptions: ChangeOptions{Wait: time.Minute}})
	s.check(err)
}

// steady requires an empty plan, and an apply that writes to none of the clusters.
func (s *site) steady(c *Cluster, clusters ...kubernetes) {
	s.Helper()
	versions := func() (all string) {
		for _, k := range clusters {
			all += k.versions()
		}
		return all
	}
	before := versions()
	s.told()
	plan, err := c.Apply(s.Context(), ApplyOptions{})
	s.check(err)
	if notices := s.told(EventNotice); len(plan.Changes) > 0 || notices != "" {
		s.Errorf("want no changes, got %s and %q", s.json(plan), notices)
	}
	s.same(versions(), before)
}

func (s *site) same(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// eventually calls missing until that says that nothing is.
func (s *site) eventually(missing func() string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		what := missing()
		if what == "" {
			return
		} else if time.Now().After(deadline) {
			s.Fatal("gave up waiting: " + what)
		}
	}
}
