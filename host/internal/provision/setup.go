package provision

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

// compareVersions orders versions of Kubernetes, with the empty one first.
func compareVersions(a, b string) int {
	order, _ := version.MustParseGeneric(cmp.Or(a, "0.0")).Compare(cmp.Or(b, "0.0"))
	return order
}

func wanted(s *state.State) state.Proven {
	return state.Proven{Kubernetes: s.Cluster.Kubernetes, Kubeadm: maps.Clone(s.Setup.Kubeadm), ExtraNames: s.Cluster.API.ExtraNames}
}

func proven(s *state.State) state.Proven {
	if !s.Initialised || s.Setup.Proven.Kubernetes == "" {
		return wanted(s)
	}
	return s.Setup.Proven
}

// joining is what a machine gets that joins now. The wanted settings may be untried,
// or have failed. A worker must also be no newer than any API server.
func joining(s *state.State, role abi.Role) state.Proven {
	settings := proven(s)
	if role == abi.RoleWorker {
		settings.Kubernetes = slices.MinFunc([]string{settings.Kubernetes, Oldest(s)}, compareVersions)
	}
	return settings
}

// summary digests those of the settings that concern some components.
func summary(s *state.State, settings state.Proven, components ...string) state.MachineSetup {
	setup := state.MachineSetup{Kubernetes: settings.Kubernetes, Parts: map[string]string{}}
	for _, component := range components {
		if tuning, set := settings.Kubeadm[component]; set {
			setup.Parts[component] = digest(tuning)
		}
	}
	if proxy := s.Setup.Proxy; proxy.URL != "" {
		// The API server's name cannot change, nor can the ranges that NO_PROXY lists.
		// Of a login, only the relay knows more than that there is one.
		setup.Parts[proxyPart] = digest([]any{proxy.URL, proxy.NoProxy, proxy.Login != state.Login{}, Peers(s)})
	}
	if slices.Contains(components, state.APIServer) && len(settings.ExtraNames) > 0 {
		setup.Parts[namesPart] = digest(slices.Sorted(slices.Values(settings.ExtraNames)))
	}
	return setup
}

func digest[T any](value T) string {
	data, _ := json.Marshal(value) // it is one of our own types
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func componentsOf(role abi.Role) []string {
	switch role {
	case abi.RoleControlPlane:
		return slices.Concat(recipe.StaticPods, []string{state.Kubelet})
	case abi.RoleBastion:
		return nil
	}
	return []string{state.Kubelet}
}

// Peers is what NO_PROXY needs for the servers that the cluster file lists.
func Peers(s *state.State) []string {
	var addresses []string
	for _, host := range s.Roster.Hosts {
		// Until the servers have been looked at, only a machine knows its node's address.
		var known string
		if m := s.Roster.Find(host.Name); m != nil {
			known = m.NodeIP
		}
		addresses = append(addresses, cmp.Or(host.IP, known, host.Address))
	}
	return recipe.Peers(s.Cluster.Network, addresses...)
}

// pending lists the parts that it takes to get from one setup to another.
func pending(have, want state.MachineSetup) []string {
	parts := slices.Clone(have.Changing)
	if have.Kubernetes != "" && have.Kubernetes != want.Kubernetes {
		parts = append(parts, versionPart)
	}
	for _, part := range slices.AppendSeq(slices.Collect(maps.Keys(have.Parts)), maps.Keys(want.Parts)) {
		if have.Parts[part] != want.Parts[part] {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func isNode(m *state.Machine) bool { return m.Role != abi.RoleBastion && m.HasJoined() }

func machinePending(s *state.State, m *state.Machine) []string {
	if !m.HasJoined() {
		return nil
	}
	return pending(m.Setup, machineSummary(s, wanted(s), m.Machine))
}

// addonsPending is empty unless it is now m's turn to update kube-proxy and CoreDNS.
// They come last, when every node has their images and every API server is as new as they.
func addonsPending(s *state.State, m *state.Machine) []string {
	parts := pending(s.Setup.Addons, summary(s, wanted(s), state.KubeProxy))
	first := slices.IndexFunc(s.Roster.Machines, func(m *state.Machine) bool {
		return m.Role == abi.RoleControlPlane && m.HasJoined() && !m.Gone && m.Replace == ""
	})
	if len(parts) == 0 || first < 0 || s.Roster.Machines[first].Name != m.Name ||
		slices.ContainsFunc(s.Roster.Machines, func(m *state.Machine) bool { return isNode(m) && len(machinePending(s, m)) > 0 }) {
		return nil
	}
	return parts
}

// Stale says what is to be changed in place on a machine or, if that is nil, on a
// worker that joined now.
func Stale(s *state.State, m *state.Machine) lifecycle.Staleness {
	if !s.Initialised {
		return lifecycle.Staleness{}
	}
	if m == nil {
		m = &state.Machine{Machine: abi.Machine{Role: abi.RoleWorker}, Stage: state.Joined}
		m.Setup = machineSummary(s, joining(s, m.Role), m.Machine)
	}
	if parts := machinePending(s, m); len(parts) > 0 {
		return lifecycle.Staleness{
			Reason:  reason(m.Setup, machineSummary(s, wanted(s), m.Machine)),
			Drain:   slices.Contains(parts, versionPart) || slices.Contains(parts, state.Kubelet),
			Upgrade: slices.Contains(parts, versionPart) && m.Setup.Kubernetes != wanted(s).Kubernetes, // not one that was called off
		}
	}
	if parts := addonsPending(s, m); slices.Contains(parts, versionPart) {
		return lifecycle.Staleness{Reason: "it takes the cluster's kube-proxy and CoreDNS to Kubernetes " + s.Cluster.Kubernetes}
	} else if len(parts) > 0 {
		return lifecycle.Staleness{Reason: "it restarts the cluster's kube-proxy: " + reason(s.Setup.Addons, summary(s, wanted(s), state.KubeProxy))}
	}
	return lifecycle.Staleness{}
}

// BackupDue reports whether an upgrade is about to begin, and has no backup.
func BackupDue(s *state.State) bool {
	want := s.Cluster.Kubernetes
	return s.Initialised && !s.Setup.BackedUp && want != proven(s).Kubernetes && want != s.Setup.Begun
}

// BackedUp records the backup that [BackupDue] asked for.
func BackedUp(s *state.State) { s.Setup.BackedUp = true }

// Dress gives a node, whose Role and Pool are set, the version and the settings to join with now.
func Dress(s *state.State, n *recipe.Node) { dress(s, n, joining(s, n.Role)) }

func dress(s *state.State, n *recipe.Node, settings state.Proven) {
	n.Cluster.Kubernetes, n.Cluster.API.ExtraNames, n.Tuning = settings.Kubernetes, settings.ExtraNames, maps.Clone(settings.Kubeadm)
	// Nothing proves these, and the proxy or the mirror before them may be gone.
	n.Proxy, n.Registries, n.Settings = s.Setup.Proxy, s.Setup.Registries, s.Setup.Nodes[n.Pool]
	n.Texts, n.Peers, n.Endpoint = s.Texts(), Peers(s), s.Endpoint
	n.Unpublished, n.AddonsOf = s.Setup.Unpublished, s.Setup.Addons.Kubernetes
}

// Images returns what a bundle has for a node. In the middle of an upgrade, that
// includes the kube-proxy and the CoreDNS that the cluster still runs.
func Images(source *assets.Source, n recipe.Node, arch string) []assets.Asset {
	images := source.Images(n.Cluster.Kubernetes, arch)
	for _, image := range source.Images(n.AddonsOf, arch) {
		known := slices.ContainsFunc(images, func(other assets.Asset) bool { return other.Image == image.Image })
		if !known && (image.Name == state.KubeProxy || image.Name == "coredns") {
			images = append(images, image)
		}
	}
	return images
}

// Entered records that a machine has joined with what [Dress] gave it.
func Entered(s *state.State, m *state.Machine) {
	if s.Setup.Proven.Kubernetes == "" {
		s.Setup.Proven = wanted(s)
		s.Setup.Addons = summary(s, s.Setup.Proven, state.KubeProxy)
	}
	m.Setup = machineSummary(s, joining(s, m.Role), m.Machine)
}

// Restarted records that the control plane is to start afresh at a version, with the
// settings that last worked.
func Restarted(s *state.State, version string) {
	settings := proven(s)
	s.Cluster.Kubernetes, settings.Kubernetes = version, version
	s.Setup = state.ClusterSetup{
		Kubeadm: s.Setup.Kubeadm, Proxy: s.Setup.Proxy, Registries: s.Setup.Registries, Nodes: s.Setup.Nodes,
		Proven: settings, Addons: summary(s, settings, state.KubeProxy),
	}
}

// Oldest returns the lowest version that a control plane runs.
func Oldest(s *state.State) string {
	oldest := proven(s).Kubernetes
	for _, m := range s.Roster.Machines {
		if m.Role == abi.RoleControlPlane && m.Setup.Kubernetes != "" && compareVersions(m.Setup.Kubernetes, oldest) < 0 {
			oldest = m.Setup.Kubernetes
		}
	}
	return oldest
}

// Runs returns the highest version that a machine may be running.
func Runs(s *state.State, m *state.Machine) string {
	runs := cmp.Or(m.Setup.Kubernetes, proven(s).Kubernetes)
	if slices.Contains(m.Setup.Changing, versionPart) && compareVersions(s.Setup.Begun, runs) > 0 {
		return s.Setup.Begun
	}
	return runs
}

// Versions returns the lowest and the highest version that anything in the cluster may be running.
func Versions(s *state.State) (lowest, highest string) {
	all := []string{proven(s).Kubernetes, s.Setup.Begun, s.Setup.Addons.Kubernetes}
	for _, m := range s.Roster.Machines {
		all = append(all, m.Setup.Kubernetes)
	}
	all = slices.DeleteFunc(all, func(version string) bool { return version == "" })
	return slices.MinFunc(all, compareVersions), slices.MaxFunc(all, compareVersions)
}
