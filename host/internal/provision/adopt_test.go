package provision

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

func nodeFile(path, text string) spec.NodeFile {
	return spec.NodeFile{Path: path, Content: spec.Secret{Text: text}}
}

func loginWith(password string) spec.Login {
	return spec.Login{User: spec.Secret{Text: "me"}, Password: spec.Secret{Text: password}}
}

func adopt(t *testing.T, s *state.State, file *spec.Cluster) {
	t.Helper()
	if _, problems := Adopt(s, file); len(problems) > 0 {
		t.Fatal(problems)
	}
}

// settled returns a cluster of one control plane, one worker and a bastion, which has all that its file asks for.
func settled(t *testing.T) (*state.State, *spec.Cluster) {
	file := &spec.Cluster{
		Proxy: spec.Proxy{URL: "http://proxy.test", Login: loginWith("one")},
		Kubeadm: map[string]state.Tuning{
			state.APIServer: {Args: map[string]string{"admission-control-config-file": "/etc/admission"}},
			state.Kubelet:   {Patch: `{"staticPodURLHeader":"/etc/kubelet"}`},
		},
		Node: spec.Node{
			Files: []spec.NodeFile{
				nodeFile("/etc/admission", "kubeConfigFile: /etc/admission.key"), nodeFile("/etc/admission.key", "key"), nodeFile("/etc/kubelet", "k"),
				nodeFile("/etc/app", "a"), nodeFile(spec.UnitDir+"app.service", "EnvironmentFile=-/etc/app"), nodeFile("/etc/adm", "m"),
			},
			Units: []spec.NodeUnit{{Name: "app.service"}},
		},
	}
	s := &state.State{Cluster: abi.Cluster{Kubernetes: "1.34.3"}, Initialised: true}
	for name, role := range map[string]abi.Role{"cp": abi.RoleControlPlane, "w": abi.RoleWorker, "b": abi.RoleBastion} {
		file.Pools = append(file.Pools, spec.Pool{Pool: abi.Pool{Name: name, Role: role}})
	}
	slices.SortFunc(file.Pools, func(a, b spec.Pool) int { return strings.Compare(a.Name, b.Name) })
	adopt(t, s, file)
	for _, pool := range file.Pools {
		m := &state.Machine{Machine: abi.Machine{Name: pool.Name, Pool: pool.Name, Role: pool.Role}, Stage: state.Checked}
		s.Roster.Machines = append(s.Roster.Machines, m)
		Entered(s, m)
	}
	return s, file
}

func TestAChangeOfSettingsIsNamedAndDrainsNothing(t *testing.T) {
	edit := func(i int) func(*spec.Cluster) {
		return func(f *spec.Cluster) { f.Node.Files[i].Content.Text += "!" }
	}
	for name, c := range map[string]struct {
		change func(*spec.Cluster)
		// reason is the first node's of those that are stale.
		stale, reason string
	}{
		"nothing":      {func(f *spec.Cluster) { slices.Reverse(f.Node.Files) }, "", ""},
		"dropped pool": {func(f *spec.Cluster) { f.Pools = f.Pools[:2] }, "", ""},
		"a pod's file": {edit(1), "cp w", "[kubeadm.api_server] changed, and [node] changes the file /etc/admission.key"},
		"kubelet's":    {edit(2), "cp w", "a file that the kubelet reads changed, and [node] changes the file /etc/kubelet"},
		"a unit's":     {edit(3), "cp w", "[node] changes the file /etc/app, the unit app.service"},
		"no one's":     {edit(5), "cp w", "[node] changes the file /etc/adm"},
		"password":     {func(f *spec.Cluster) { f.Proxy.Login = loginWith("two") }, "b cp w", "the proxy's login changed"},
		"CAs":          {func(f *spec.Cluster) { f.Node.TrustedCAs = []string{"CA"} }, "b cp w", "node.trusted_cas changed"},
		"registries":   {func(f *spec.Cluster) { f.Registries = map[string]spec.Registry{"a.test": {Login: loginWith("one")}} }, "cp w", "[registries] changed"},
		"one pool": {
			func(f *spec.Cluster) {
				f.Pools[2].Node = spec.Node{Packages: []string{"htop"}, Commands: [][]string{{"sh", "-ec", "a\nb"}}}
			},
			"w", `[node] adds the command "a\nb", the package htop`,
		},
		"dropped": {func(f *spec.Cluster) { f.Node.Files, f.Node.Sysctls = f.Node.Files[:5], map[string]string{"a.b": "1"} }, "cp w", "[node] adds the sysctl a.b; drops the file /etc/adm"},
	} {
		s, file := settled(t)
		c.change(file)
		adopt(t, s, file)
		var reason string
		for _, m := range s.Roster.Machines[1:] {
			if reason = Stale(s, m).Reason; reason != "" {
				break
			}
		}
		if staleMachines(s) != c.stale || reason != c.reason {
			t.Errorf("%s: %q are stale, since %s; want %q, since %s", name, staleMachines(s), reason, c.stale, c.reason)
		}
	}
}

func TestKubeVIPGoesToControlPlanesAndKeepsItsVersion(t *testing.T) {
	s, file := settled(t)
	s.Pins.Versions = map[string]string{kubevip.Name: "v0.9.0"}
	file.KubeVIP = &kubevip.Config{Address: netip.MustParseAddrPort("10.0.0.50:6443")}
	adopt(t, s, file)
	if stale := staleMachines(s); stale != "cp" || !strings.Contains(Stale(s, s.Roster.Find("cp")).Reason, kubevip.ManifestPath) {
		t.Errorf("%q are stale", stale)
	}
	if manifest := kubeVIPFiles(s, *file.KubeVIP)[1].Content.Text; !strings.Contains(manifest, `/kube-vip:v0.9.0"`) {
		t.Errorf("the pinned version is not in %s", manifest)
	}
}

func TestAControlPlaneJoinsWithTheFilesThatItsPodsHaveRunWith(t *testing.T) {
	s, file := settled(t)
	file.Node.Files[1].Content.Text = "untried"
	adopt(t, s, file)
	n := recipe.Node{Role: abi.RoleControlPlane, Pool: "cp"}
	Dress(s, &n)
	if pod, machine := n.Texts[n.Tuning[state.APIServer].Files[1].Content], n.Texts[n.Settings.Files[2].Content]; string(pod) != "key" || string(machine) != "untried" {
		t.Errorf("the pod gets %q, and the machine %q", pod, machine)
	}
}

func TestAFurtherServerChangesTheExceptionsOnlyIfItIsOutsideTheKnownBlocks(t *testing.T) {
	s, _ := settled(t)
	s.Roster.Hosts = []state.Host{{Name: "cp", IP: "192.168.1.1"}}
	for _, m := range s.Roster.Machines {
		Entered(s, m)
	}
	s.Setup.Addons = summary(s, wanted(s), state.KubeProxy)
	for ip, want := range map[string]string{"192.168.200.9": "", "203.0.113.9": "b cp w"} {
		if s.Roster.Hosts = append(s.Roster.Hosts[:1], state.Host{Name: "new", IP: ip}); staleMachines(s) != want {
			t.Errorf("with %s, %q are stale", ip, staleMachines(s))
		}
	}
}
