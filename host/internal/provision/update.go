package provision

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

// update is the change in place of one machine. The state names each part before it
// is touched, so a later run sees to it even if the file has been put back meanwhile.
type update struct {
	run     *Run
	visit   *Visit
	machine *state.Machine
	parts   []string
	note    func(string)
	// networkless says that the node was waiting for its pod network before the update.
	networkless bool
}

// Update makes the changes that [Stale] reports, and returns once the machine is
// healthy. A component that does not come up gets its old settings back.
func (r *Run) Update(ctx context.Context, m *state.Machine, note func(string)) error {
	visit, err := r.Visit(ctx, m, note)
	if err != nil {
		return err
	}
	defer visit.Close()
	u := &update{run: r, visit: visit, machine: m, note: note}
	work := u.node
	r.State.View(func(s *state.State) {
		dress(s, &visit.Node, wanted(s))
		visit.Node.InPlace = true
		if u.parts = machinePending(s, m); len(u.parts) == 0 {
			u.parts, work = addonsPending(s, m), u.addons
		}
	})
	if len(u.parts) == 0 {
		return nil
	}
	if err = work(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n  if a setting is at fault, mend the cluster file; then apply again", err)
	}
	return err
}

func (u *update) changes(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(u.parts, part) })
}

func (u *update) carryOut(ctx context.Context, plan protocol.Plan) error {
	return u.visit.Run(ctx, plan, u.note)
}

// kubeletParts are those whose change restarts the kubelet.
var kubeletParts = []string{versionPart, proxyPart, trustPart, kubeletFilesPart, state.Kubelet}

func (u *update) node(ctx context.Context) error {
	m, n := u.machine, &u.visit.Node
	if err := u.run.State.Update(func(*state.State) { m.Setup.Changing = u.parts }); err != nil {
		return err
	}
	u.networkless = isNode(m) && u.awaitsNetwork(ctx)
	if err := u.system(ctx); err != nil {
		return err
	}
	if isNode(m) && u.changes(slices.Concat(kubeletParts, recipe.StaticPods, []string{namesPart})...) {
		if err := u.kubernetes(ctx); err != nil {
			return err
		}
	}
	if isNode(m) {
		if err := u.run.Await(ctx, u.note, u.healthy); err != nil {
			return err
		}
	}
	return u.run.State.Update(func(s *state.State) {
		if m.Setup = machineSummary(s, wanted(s), m.Machine); isNode(m) {
			prove(s, state.Kubelet)
		}
		if u.changes(versionPart) {
			m.Pause = n.PauseImage(Images(u.run.Assets, *n, u.visit.Arch))
		}
	})
}

// system changes what lies below Kubernetes.
func (u *update) system(ctx context.Context) error {
	if isNode(u.machine) && (u.changes(kubeletParts...) || u.changes(registriesPart, containerdFilesPart)) {
		return u.visit.Prepare(ctx, u.note)
	}
	plan, err := u.visit.Node.Configure()
	if err != nil {
		return err
	}
	return u.carryOut(ctx, plan)
}

func (u *update) kubernetes(ctx context.Context) error {
	m, n := u.machine, &u.visit.Node
	if err := u.carryOut(ctx, n.Stage(u.changes(versionPart))); err != nil {
		return err
	}
	// Up to here, as when a download fails, an upgrade can still be called off.
	if u.changes(versionPart) {
		if err := u.run.State.Update(func(s *state.State) { s.Setup.Begun = n.Cluster.Kubernetes }); err != nil {
			return err
		}
	}
	if m.Role == abi.RoleControlPlane {
		if err := u.controlPlane(ctx); err != nil {
			return err
		}
	}
	if !u.changes(kubeletParts...) {
		return nil
	}
	return u.carryOut(ctx, n.UpdateKubelet(u.changes(versionPart)))
}

// controlPlane publishes the settings only once they have worked, since those that
// kubeadm's ConfigMap holds are what the next control plane joins with.
func (u *update) controlPlane(ctx context.Context) error {
	n := u.visit.Node
	pods := slices.DeleteFunc(slices.Clone(recipe.StaticPods), func(pod string) bool {
		return !u.changes(versionPart, pod) && (pod == state.Etcd || !u.changes(proxyPart, trustPart))
	})
	if err := u.carryOut(ctx, n.SwapPods(pods, u.changes(versionPart))); err != nil {
		return err
	}
	if u.changes(namesPart) {
		if err := u.carryOut(ctx, n.Rename()); err != nil {
			return err
		}
	}
	if err := u.run.State.Update(func(s *state.State) {
		prove(s, recipe.StaticPods...)
		s.Setup.Proven.Kubernetes, s.Setup.Proven.ExtraNames, s.Setup.Unpublished = n.Cluster.Kubernetes, n.Cluster.API.ExtraNames, true
	}); err != nil {
		return err
	}
	if err := u.carryOut(ctx, n.Publish()); err != nil {
		return err
	}
	return u.run.State.Update(func(s *state.State) { s.Setup.Unpublished = false })
}

// prove records that the wanted settings of some components work.
func prove(s *state.State, components ...string) {
	settings := map[string]state.Tuning{}
	maps.Copy(settings, s.Setup.Proven.Kubeadm)
	for _, component := range components {
		delete(settings, component)
		if tuning, set := s.Setup.Kubeadm[component]; set {
			settings[component] = tuning
		}
	}
	s.Setup.Proven.Kubeadm = settings
}

// awaitsNetwork is about a pod network that comes after the updates, as a chart or from the
// user. The update may be what it is waiting for, such as a registry's login.
func (u *update) awaitsNetwork(ctx context.Context) bool {
	if cni := u.visit.Node.Cluster.Network.CNI; cni == kube.CNIRoutes || cni == "flannel" {
		return false
	}
	api, err := u.run.API()
	if err != nil {
		return false
	}
	nodes, _ := api.Nodes(ctx) // with no answer, the node must turn ready
	return lacksNetwork(nodes[u.machine.Node])
}

func lacksNetwork(node kube.Node) bool { return strings.Contains(node.Reason, "NetworkPluginNotReady") }

func (u *update) healthy(ctx context.Context) error {
	api, err := u.run.API()
	if err != nil {
		return Fatal(err)
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	name, want := u.machine.Node, "v"+u.visit.Node.Cluster.Kubernetes
	switch node := nodes[name]; {
	case !node.Ready && (!u.networkless || !lacksNetwork(node)):
		return fmt.Errorf("the node %s is not ready: %s", name, cmp.Or(node.Reason, "it is not registered"))
	case compareVersions(node.Version, want) != 0:
		return fmt.Errorf("the node %s reports %s, not %s", name, node.Version, want)
	case u.machine.Role != abi.RoleControlPlane:
		return nil
	}
	faults, err := api.ControlPlaneFaults(ctx, []string{name})
	if err == nil && faults[name] != "" {
		return fmt.Errorf("%s: %s", name, faults[name])
	}
	return err
}

func (u *update) addons(ctx context.Context) error {
	var want state.MachineSetup
	addons := recipe.Addons{DNS: u.changes(versionPart), Patience: u.run.Patience}
	if err := u.run.State.Update(func(s *state.State) {
		s.Setup.Addons.Changing, want = u.parts, summary(s, wanted(s), state.KubeProxy)
		addons.Revision = digest(want)
		addons.AwaitDNS = slices.ContainsFunc(s.Roster.Machines, func(m *state.Machine) bool { return isNode(m) && !m.Cordoned })
	}); err != nil {
		return err
	}
	if err := u.carryOut(ctx, u.visit.Node.UpdateAddons(addons)); err != nil {
		return err
	}
	return u.run.State.Update(func(s *state.State) {
		prove(s, state.KubeProxy)
		s.Setup.Addons = want
	})
}
