package recipe

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

func TestTheUsersFlagsReplaceOursAndStayText(t *testing.T) {
	const text = `a "b" \n $(C) 5%`
	node := newNode(abi.RoleControlPlane)
	node.Tuning = map[string]state.Tuning{
		state.ControllerManager: {Args: map[string]string{"kube-api-qps": text}},
		state.Kubelet:           {Args: map[string]string{"v": text}},
	}
	args := slices.DeleteFunc(node.clusterConfiguration(endpoint).ControllerManager.ExtraArgs, func(a argument) bool { return a.Name != "kube-api-qps" })
	if want := []argument{{"kube-api-qps", `a "b" \n $$(C) 5%`}}; !slices.Equal(args, want) {
		t.Errorf("got %q, want %q", args, want)
	}
	if want := `$KUBELET_KUBEADM_ARGS "--v=a \"b\" \\n $$(C) 5%%"` + "\n"; !strings.Contains(node.kubeletUnit(), want) {
		t.Errorf("no %s in %s", want, node.kubeletUnit())
	}
}

func TestKubeProxysPatchIsMerged(t *testing.T) {
	node := newNode(abi.RoleControlPlane)
	node.SharedKernel = true
	node.Tuning = map[string]state.Tuning{state.KubeProxy: {Patch: `{"conntrack":{"min":7},"mode":null,"nodePortAddresses":["primary"]}`}}
	got := string(must(json.Marshal(json.RawMessage(node.kubeProxyDocument()))))
	const want = `{"apiVersion":"kubeproxy.config.k8s.io/v1alpha1","conntrack":{"maxPerCore":0,"min":7},"kind":"KubeProxyConfiguration","nodePortAddresses":["primary"]}`
	if got != want {
		t.Errorf("got %s", got)
	}
}
