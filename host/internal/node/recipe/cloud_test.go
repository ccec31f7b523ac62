package recipe

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
)

// follows reports whether one step waits for another, directly or not.
func follows(plan protocol.Plan, later, earlier string) bool {
	i := slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Name == later })
	return i >= 0 && slices.ContainsFunc(slices.Concat(plan.Steps[i].After, plan.Steps[i].Follows), func(name string) bool { return name == earlier || follows(plan, name, earlier) })
}

func TestABastionRunsOnlyThePluginsSteps(t *testing.T) {
	node := newNode(abi.RoleBastion)
	node.Before = []abi.NodeTask{{Name: "a"}, {Name: "b", After: []string{"a"}}}
	node.After = []abi.NodeTask{{Name: "a"}} // each list has its own names
	plan := node.Bastion()
	if len(plan.Steps) != 5 || !follows(plan, "plugin: a", checkSystem) || !follows(plan, "plugin: b", "plugin: a") || !follows(plan, "plugin, last: a", "plugin: b") {
		t.Errorf("got %s", document(plan))
	}
}

func TestThePluginsStepsComeBeforeEveryDownloadAndInstall(t *testing.T) {
	node := newNode(abi.RoleControlPlane)
	node.Before = []abi.NodeTask{{Name: "route"}}
	plan := must(node.Prepare(nil, nil))
	if !slices.Contains(plan.FetchAfter, "plugin: route") {
		t.Errorf("downloads wait for %q", plan.FetchAfter)
	}
	for _, step := range plan.Steps {
		if step.Name != checkSystem && step.Name != claimSettings && step.Name != "plugin: route" && !follows(plan, step.Name, "plugin: route") {
			t.Errorf("%q does not wait", step.Name)
		}
	}
}

func TestTheKubeletWaitsForACCMOnlyIfThereIsOne(t *testing.T) {
	for placement, want := range map[abi.Placement]bool{"": false, abi.PlacementCluster: true, abi.PlacementHosted: true} {
		node := newNode(abi.RoleWorker)
		node.Cluster.CCM = placement
		if args := node.registration().KubeletExtraArgs; slices.Contains(args, argument{"cloud-provider", "external"}) != want {
			t.Errorf("%q: got %v", placement, args)
		}
	}
}

func TestAControlPlaneTakesTheShortcutOnlyToItsOwnRunningServer(t *testing.T) {
	keys, node := must(pki.New(time.Now())), newNode(abi.RoleControlPlane)
	first, joining := must(node.Init(keys, endpoint, "token")), must(node.Join(keys, endpoint, "10.0.0.4:6443"))
	if !follows(first, "kubeadm init", startShortcut) || !follows(joining, startShortcut, "kubeadm join") {
		t.Error("the shortcut must come before init, and after a join")
	}
	var config protocol.Shortcut
	if err := json.Unmarshal([]byte(fileOf(first, shortcutPath)), &config); err != nil || config != (protocol.Shortcut{Endpoint: "10.0.0.2:6443", Server: "10.0.0.3:6443"}) {
		t.Errorf("got %+v, %v", config, err)
	}
	for name, plan := range map[string]protocol.Plan{
		"a worker":                       must(newNode(abi.RoleWorker).Join(keys, endpoint, endpoint.Internal)),
		"a machine that is the endpoint": must(node.Init(keys, abi.EndpointResponse{Internal: "10.0.0.3:6443"}, "token")),
	} {
		if strings.Contains(document(plan), "shortcut") {
			t.Errorf("%s has the shortcut", name)
		}
	}
}

// Failure mode: the balancer marks the first control plane healthy only after init has given up.
func TestInitNeedsNoLoadBalancer(t *testing.T) {
	plan := must(newNode(abi.RoleControlPlane).Init(must(pki.New(time.Now())), endpoint, "token"))
	for _, path := range []string{"/etc/kubernetes/admin.conf", "/etc/kubernetes/super-admin.conf"} {
		config := must(clientcmd.Load([]byte(fileOf(plan, path))))
		if cluster := config.Clusters[config.Contexts[config.CurrentContext].Cluster]; cluster == nil || cluster.Server != "https://10.0.0.3:6443" {
			t.Errorf("%s does not lead to the machine's own server", path)
		}
	}
}

func TestVXLANIsSetUpWherePodsNeedIt(t *testing.T) {
	keys := must(pki.New(time.Now()))
	for _, c := range []struct {
		cni                     string
		tunnel, module, service bool
	}{{"routes", false, false, false}, {"routes", true, true, true}, {"flannel", false, true, false}, {"none", true, false, false}} {
		node := newNode(abi.RoleWorker)
		node.Cluster.Network.CNI, node.Tunnel = c.cni, c.tunnel
		service := strings.Contains(fileOf(must(node.Join(keys, endpoint, endpoint.Internal)), routesPath), `"tunnel": true`)
		if module := slices.Contains(node.kernel().Modules, "vxlan"); module != c.module || service != c.service {
			t.Errorf("%+v: got the module: %t, and the service: %t", c, module, service)
		}
	}
}
