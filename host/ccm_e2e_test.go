//go:build linux && e2e

package host

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

const ccmAccount = "system:serviceaccount:kube-system:nimbus-ccm"

func (k kubernetes) allows(user, request string) bool {
	k.site.Helper()
	answer, _ := k.try("", append([]string{"auth", "can-i", "-A", "--as", user}, strings.Fields(request)...)...)
	if answer != "yes" && answer != "no" {
		k.site.Fatal(answer)
	}
	return answer == "yes"
}

func TestE2ECCMInTheCluster(t *testing.T) {
	n := newNimbus(t)
	const companion = `companion = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "friend"}}'`
	c := n.open(companion)
	k := n.startKubernetes(n.skipNodes(c))
	n.applyAll(c)
	n.steady(c, k)

	secret := k.secret("kube-system", "nimbus-ccm")
	n.same(string(secret["env.TOKEN"]), nimbusToken)
	n.same(string(secret["file.config"]), "vault = id-demo\n"+`token = "first\\token-$(HOME)"`)
	n.lacks(n.snapshot()+k.do("get", "-A", "daemonsets,configmaps,serviceaccounts", "-o", "yaml"), "token-$(HOME)")
	if !k.allows(ccmAccount, "patch nodes") || !k.allows(ccmAccount, "get configmaps") || k.allows(ccmAccount, "get secrets") {
		t.Error("the CCM has other rights than the common ones and the plugin's")
	}
	first := k.pod("kube-system", "daemonset/nimbus-ccm")
	k.pod("kube-flannel", "daemonset/flannel")

	t.Log("Drift is planned, and then repaired. What others add stays, but for an init container.")
	k.do("-n", "kube-system", "delete", "secret", "nimbus-ccm")
	k.do("patch", "clusterrole", "slipway:cloud-controller-manager", "-p", `{"rules": []}`)
	k.do("-n", "kube-system", "annotate", "serviceaccount", "nimbus-ccm", "team=web")
	k.do("-n", "kube-system", "patch", "daemonset", "nimbus-ccm", "-p", `{"spec": {"template": {"spec": {"initContainers": [{"name": "stale", "image": "old"}]}}}}`)
	k.do("-n", "kube-flannel", "set", "image", "daemonset/flannel", "*=other")
	before := k.versions()
	n.same(n.planned(c), `update ccm restores ["ClusterRole slipway:cloud-controller-manager","Secret kube-system/nimbus-ccm","DaemonSet kube-system/nimbus-ccm"]`+"\n"+
		`update flannel restores ["DaemonSet kube-flannel/flannel"]`)
	n.same(k.versions(), before)
	n.applyAll(c)
	n.holds(n.told(EventNotice), "Restored Secret kube-system/nimbus-ccm", "Restored DaemonSet kube-system/nimbus-ccm")
	n.same(string(k.secret("kube-system", "nimbus-ccm")["env.TOKEN"]), nimbusToken)
	n.lacks(k.do("get", "-A", "daemonsets", "-o", "yaml"), "name: stale", "image: other")
	n.holds(k.do("-n", "kube-system", "get", "serviceaccount", "nimbus-ccm", "-o", "yaml"), "team: web")
	n.steady(c, k)

	t.Log("A new token restarts the pods.")
	t.Setenv("NIMBUS_TOKEN", "second-token")
	n.same(n.planned(c), "update ccm credential")
	n.applyAll(c)
	n.same(string(k.secret("kube-system", "nimbus-ccm")["env.TOKEN"]), "second-token")
	if second := k.pod("kube-system", "daemonset/nimbus-ccm"); second.Annotations["slipway-settings"] == first.Annotations["slipway-settings"] {
		t.Errorf("the pods' annotations are still %v", second.Annotations)
	}

	t.Log("What the plugin no longer wants is deleted.")
	c = n.open("[ccm]\nimage = 'own:v2'")
	n.same(n.planned(c), "update ccm image \"own:v2\"\n"+`update ccm applies ["DaemonSet kube-system/nimbus-ccm"]`+"\n"+`update ccm deletes ["ConfigMap default/friend"]`)
	n.applyAll(c)
	n.lacks(k.versions(), "friend")
	n.steady(c, k)

	t.Log("An object that the server refuses fails at once, and is no bar to the next apply.")
	_, err := n.open(strings.Replace(companion, `"kind"`, `"colour": 1, "kind"`, 1)).Apply(t.Context(), ApplyOptions{ChangeOptions: ChangeOptions{Wait: time.Hour}})
	n.says(err, "ConfigMap default/friend", "colour")
	c = n.open("[ccm]\nimage = 'own:v2'")
	n.applyAll(c)
	n.steady(c, k)
}

func TestE2ECCMHosted(t *testing.T) {
	n := newNimbus(t)
	management := n.startManagement()
	c := n.open("")
	k := n.startKubernetes(n.skipNodes(c))
	n.applyAll(c)

	t.Log("Another's object is left alone, and the CCM stays where it was.")
	management.do("create", "namespace", "taken")
	management.do("-n", "taken", "create", "secret", "generic", "nimbus-ccm", "--from-literal=env.TOKEN=theirs")
	_, err := n.open(strings.Replace(hostedCCM, "tenant", "taken", 1)).Apply(t.Context(), ApplyOptions{ChangeOptions: ChangeOptions{Wait: time.Hour}})
	n.says(err, "Secret taken/nimbus-ccm exists, and is not this cluster's")
	if !k.allows(ccmAccount, "patch nodes") {
		t.Error("the CCM in the cluster has lost its rights")
	}

	t.Log("Moving it leaves no credential and no rights behind.")
	c = n.open(hostedCCM)
	n.holds(n.planned(c), `placement "hosted"`, `management_cluster "`+management.URL, "Deployment tenant/nimbus-ccm")
	n.applyAll(c)
	n.steady(c, k, management)
	n.lacks(k.versions(), "nimbus-ccm")
	n.same(string(management.secret("taken", "nimbus-ccm")["env.TOKEN"]), "theirs")
	n.same(string(management.secret("tenant", "nimbus-ccm")["env.TOKEN"]), nimbusToken)
	if k.allows(ccmAccount, "patch nodes") {
		t.Error("the old identity still has rights")
	}
	management.do("label", "namespace", "tenant", "pod-security.kubernetes.io/enforce=restricted")
	management.pod("tenant", "deployment/nimbus-ccm")

	useKubeconfig := func() string {
		t.Helper()
		kubeconfig, path := management.secret("tenant", "nimbus-ccm-kubeconfig")["kubeconfig"], filepath.Join(n.dir, "ccm.kubeconfig")
		n.check(os.WriteFile(path, kubeconfig, 0o600))
		k.do("--kubeconfig", path, "get", "nodes")
		refusal, _ := k.try("", "--kubeconfig", path, "get", "secrets")
		n.holds(refusal, `User "`+ccm.Identity.Name+`" cannot list`)
		return string(kubeconfig)
	}
	first := useKubeconfig()

	t.Log("Drift is repaired there too, and the certificate renewed when it is due.")
	management.do("-n", "tenant", "scale", "deployment", "nimbus-ccm", "--replicas=0")
	n.same(n.planned(c), `update ccm restores ["Deployment tenant/nimbus-ccm"]`)
	n.edit(c, func(s *state.State) {
		record := s.Components[ccmName]
		record.RenewAt = time.Now().Add(-time.Minute)
		s.Components[ccmName] = record
	})
	n.holds(n.planned(c), "update ccm certificate")
	n.applyAll(c)
	n.same(management.do("-n", "tenant", "get", "deployment", "nimbus-ccm", "-o", "jsonpath={.spec.replicas}"), "1")
	if useKubeconfig() == first {
		t.Error("the certificate is the old one")
	}

	t.Log("The VPN's client comes and goes with its key.")
	management.do("label", "namespace", "tenant", "pod-security.kubernetes.io/enforce-")
	for i, text := range []string{"konnectivity = false", ""} {
		c = n.open(hostedCCM + text)
		n.applyAll(c)
		if pod := management.pod("tenant", "deployment/nimbus-ccm"); len(pod.Spec.Containers) != 2-i {
			t.Errorf("with %q the containers are %v", text, pod.Spec.Containers)
		}
		n.steady(c, k, management)
	}

	t.Log("Destroy takes it out of the management cluster.")
	n.destroy(c)
	n.same(management.do("get", "-A", "secrets,deployments", "-o", "jsonpath={.items[*].metadata.namespace}"), "taken")
}

func TestE2EANodeThatWaitsForTheCCMSaysWhy(t *testing.T) {
	n := newNimbus(t)
	c := n.open("[network]\ncni = 'none'")
	n.skipNodes(c)
	k := n.startKubernetes(n.edit(c, func(s *state.State) { s.Roster.Machines[0].Stage, s.Roster.Machines[0].Node = state.Joined, "first" }))
	k.feed("{apiVersion: v1, kind: Node, metadata: {name: first}, spec: {taints: [{key: "+kube.UninitializedTaint+", effect: NoSchedule}]}}", "create", "-f", "-")
	fails := func(words string) {
		t.Helper()
		_, err := c.Apply(t.Context(), ApplyOptions{ChangeOptions: ChangeOptions{Wait: 2 * time.Second}})
		n.says(err, "has not initialised the node", words)
		n.lacks(fmt.Sprint(err), nimbusToken)
	}
	fails("kube-system/nimbus-ccm has no pod")

	status, err := json.Marshal(corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		Name: ccm.Container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "the cloud refuses " + nimbusToken}},
	}}}})
	n.check(err)
	k.do("-n", "kube-system", "patch", "pod", k.pod("kube-system", "daemonset/nimbus-ccm").Name, "--subresource=status", "-p", string(status))
	fails("ended with status 1: the cloud refuses")

	k.do("taint", "node", "first", kube.UninitializedTaint+"-")
	n.applyAll(c)
}
