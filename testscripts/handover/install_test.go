//go:build e2e && linux

package handover

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/apiserver"
)

const (
	install    = "fleet install --image registry.example.com/slipway:v1 --allow-plugin hetzner --allow-endpoint 127.0.0.1"
	controller = "-n slipway-system deployment/slipway-fleet"
	account    = "system:serviceaccount:slipway-system:slipway-fleet"
)

// TestE2EFleet has its parts share one API server, and the compiled plugin.
func TestE2EFleet(t *testing.T) {
	server, cache := apiserver.Start(t, apiserver.Options{Tokens: map[string]string{"guest": "guest"}}), t.TempDir()
	if t.Run("install", func(t *testing.T) { testInstall(kubectl{t, server}, cache) }) {
		t.Run("refusals", func(t *testing.T) { testRefusals(kubectl{t, server}, cache) })
		t.Run("kills", func(t *testing.T) { testKills(kubectl{t, server}, cache) })
		t.Run("controller", func(t *testing.T) { testWithTheController(kubectl{t, server}, cache) })
	}
}

func testInstall(k kubectl, cache string) {
	t, nowhere := k.T, newUser(k.T, cache)
	u := nowhere.with("KUBECONFIG=" + k.Kubeconfig)
	versions := func() string {
		return k.do("get -A namespaces,serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings,configmaps,pdb,deployments -l app=slipway-fleet -o",
			`jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`)
	}

	t.Log("Nothing is applied without consent, or with settings that the controller would not start with.")
	nowhere.fails(install, "there is no kubeconfig")
	u.fails("fleet install --yes", "--image is missing")
	u.fails(install+" --yes --allow-plugin hetzer", `no built-in plugin "hetzer"`)
	u.fails(install+" --yes --memory 2", "--memory cannot be")
	u.fails(install, "In "+k.URL, "create CustomResourceDefinition clusters.slipway.dev", "+ --allow-plugin=hetzner", "pass --yes")
	u.write("guest", fmt.Sprintf(`{clusters: [{name: c, cluster: {server: %q, certificate-authority: ca}}], users: [{name: u, user: {token: guest}}], contexts: [{name: x, context: {cluster: c, user: u}}]}`, k.URL))
	u.write("ca", k.CA)
	u.fails(install+" --yes --kubeconfig guest --context x", "forbidden", "administrator")
	same(t, versions(), "")

	t.Log("What is applied is what is printed, and a second run writes nothing.")
	u.fails(install+" --yes --wait 1ms", "slipway-system/slipway-fleet has no pod", "All is applied")
	before := versions()
	lacks(t, k.feed(nowhere.run(install+" -o yaml"), "apply --server-side --validate=strict --field-manager=slipway -f -"), "Warning")
	u.run(install+" --wait 0", "No changes")
	same(t, versions(), before)
	u.fails(install+" --yes --namespace other", "is installed in the namespace slipway-system")

	t.Log("The namespace admits the pod, with every option, and would not admit a privileged one.")
	u.run(install + " --yes --wait 0 --bundle-claim bundle --pull-secret registry --memory 1Gi")
	template := get[appsv1.Deployment](k, controller).Spec.Template
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace = "first", "slipway-system"
	k.feed(toJSON(t, pod), "create -f -")
	holds(t, toJSON(t, pod), `"readOnlyRootFilesystem":true`, "--bundle=/bundle", `"claimName":"bundle"`, `"value":"768MiB"`, "--agent-image=registry.example.com/slipway:v1")
	pod.Name, pod.Spec.HostNetwork = "second", true
	refusal, _ := k.try(toJSON(t, pod), "create", "-f", "-")
	holds(t, refusal, `violates PodSecurity "restricted`)

	t.Log("An upgrade shows what it drops, keeps what others have added, and says why its pod does not start.")
	k.do("set env " + controller + " HTTPS_PROXY=http://proxy.example.com")
	k.do("-n slipway-system patch pod first --subresource=status -p", toJSON(t, corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: "controller", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "manifest unknown"}},
	}}}}))
	u.fails("fleet install --image registry.example.com/slipway:v2 --yes --wait 1ms",
		"update Deployment", "- --allow-plugin=hetzner", "+ --image=registry.example.com/slipway:v2", "does not start: ErrImagePull: manifest unknown")
	lacks(t, k.do("get -o yaml "+controller), "bundle")
	u.run(install + " --yes --wait 0")
	holds(t, k.do("get -o yaml "+controller), "proxy.example.com")
	k.do("patch --subresource=status "+controller+" -p", toJSON(t, map[string]appsv1.DeploymentStatus{"status": {
		ObservedGeneration: get[appsv1.Deployment](k, controller).Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2,
	}}))
	u.run(install, "The controller is running.")

	for _, request := range []string{"create pods", "create namespaces", "create clusterrolebindings", "create serviceaccounts --subresource=token", "delete clusters.slipway.dev", "update leases -n kube-system"} {
		answer, _ := k.try("", strings.Fields("auth can-i --as "+account+" "+request)...)
		if !strings.HasSuffix(answer, "no") {
			t.Errorf("may the controller %s? %s", request, answer)
		}
	}
}

func toJSON[T any](t *testing.T, value T) string {
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}
