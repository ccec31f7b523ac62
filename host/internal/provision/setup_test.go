package provision

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

// runningCluster has the control planes cp1 and cp2, and the worker w.
func runningCluster() *state.State {
	s := &state.State{Cluster: abi.Cluster{Kubernetes: "1.33.4"}}
	for _, m := range []abi.Machine{{Name: "cp1", Role: abi.RoleControlPlane}, {Name: "cp2", Role: abi.RoleControlPlane}, {Name: "w", Role: abi.RoleWorker}} {
		machine := &state.Machine{Machine: m, Stage: state.Checked}
		s.Roster.Machines, s.Initialised = append(s.Roster.Machines, machine), true
		Entered(s, machine)
	}
	return s
}

// staleMachines marks with a ! those that are drained.
func staleMachines(s *state.State) string {
	var names []string
	for _, m := range s.Roster.Machines {
		if stale := Stale(s, m); stale.Drain {
			names = append(names, m.Name+"!")
		} else if stale.Reason != "" {
			names = append(names, m.Name)
		}
	}
	return strings.Join(names, " ")
}

func tune(component string) func(*state.State) {
	return func(s *state.State) {
		s.Setup.Kubeadm = map[string]state.Tuning{component: {Args: map[string]string{"v": "4"}}}
	}
}

func TestAChangeTouchesOnlyTheMachinesConcerned(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*state.State)
		want   string
	}{
		"nothing":    {func(*state.State) {}, ""},
		"version":    {func(s *state.State) { s.Cluster.Kubernetes = "1.34.3" }, "cp1! cp2! w!"},
		"proxy":      {func(s *state.State) { s.Setup.Proxy.URL = "http://proxy.test" }, "cp1 cp2 w"},
		"names":      {func(s *state.State) { s.Cluster.API.ExtraNames = []string{"a.test"} }, "cp1 cp2"},
		"etcd":       {tune(state.Etcd), "cp1 cp2"},
		"kubelet":    {tune(state.Kubelet), "cp1! cp2! w!"},
		"kube-proxy": {tune(state.KubeProxy), "cp1"},
		"called off": {func(s *state.State) { s.Roster.Find("cp2").Setup.Changing = []string{state.APIServer} }, "cp2"},
	} {
		s := runningCluster()
		if c.change(s); staleMachines(s) != c.want || BackupDue(s) != (name == "version") {
			t.Errorf("%s: got %q, want %q; a backup is due: %t", name, staleMachines(s), c.want, BackupDue(s))
		}
	}
}

func TestAMachineThatJoinsMidwayGetsWhatWorks(t *testing.T) {
	s := runningCluster()
	s.Cluster.Kubernetes = "1.34.3"
	tune(state.Kubelet)(s)
	expect := func(want string) {
		t.Helper()
		plane, worker := recipe.Node{Role: abi.RoleControlPlane}, recipe.Node{Role: abi.RoleWorker}
		Dress(s, &plane)
		Dress(s, &worker)
		got := fmt.Sprintf("control plane %s, worker %s, %d tuned, stale: %s", plane.Cluster.Kubernetes, worker.Cluster.Kubernetes, len(worker.Tuning), staleMachines(s))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	finish := func(name string) {
		m := s.Roster.Find(name)
		s.Setup.Proven, m.Setup = wanted(s), summary(s, wanted(s), componentsOf(m.Role)...)
	}
	expect("control plane 1.33.4, worker 1.33.4, 0 tuned, stale: cp1! cp2! w!")
	finish("cp1")
	expect("control plane 1.34.3, worker 1.33.4, 1 tuned, stale: cp2! w!")
	finish("cp2")
	expect("control plane 1.34.3, worker 1.34.3, 1 tuned, stale: w!")
	finish("w")
	// What is left is kube-proxy and CoreDNS.
	expect("control plane 1.34.3, worker 1.34.3, 1 tuned, stale: cp1")
	if lowest, highest := Versions(s); lowest != "1.33.4" || highest != "1.34.3" {
		t.Errorf("it runs %s to %s", lowest, highest)
	}
}

func TestAnUpgradeThatWasCalledOffLeavesNoMachineBehind(t *testing.T) {
	s := runningCluster()
	m, before := s.Roster.Find("cp1"), s.Cluster.Kubernetes
	s.Cluster.Kubernetes, m.Setup.Changing = "1.99.0", []string{versionPart}
	if !Stale(s, m).Upgrade {
		t.Error("a new version is no upgrade")
	}
	s.Cluster.Kubernetes = before
	if stale := Stale(s, m); stale.Upgrade || !stale.Drain {
		t.Errorf("got %+v", stale)
	}
}
