package recipe

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

const password = "canary 'a' \"b\" $(c) {{d}} %e \\\nf"

var login = state.Login{User: "u", Password: "p"}

func withLogins(role abi.Role) Node {
	node := newNode(role)
	node.Texts = state.Texts{"u": []byte("me"), "p": []byte(password)}
	node.Proxy = state.Proxy{URL: "http://proxy.test:3128", Login: login}
	node.Registries = map[string]state.Registry{"docker.io": {Login: login}, "mirror.test:5000": {Login: login}}
	return node
}

func TestAPasswordIsOnlyInTwoFilesOfRoots(t *testing.T) {
	node, keys := withLogins(abi.RoleControlPlane), must(pki.New(time.Now()))
	prepare := must(node.Prepare(nil, nil))
	var holders []string
	for _, plan := range []protocol.Plan{prepare, must(node.Init(keys, endpoint, "token")), must(node.Join(keys, endpoint, "10.0.0.4:6443")), node.Stage(true), node.UpdateKubelet(true), node.UpdateAddons(Addons{})} {
		if text := document(plan.Env); strings.Contains(text, "canary") || !strings.Contains(text, "HTTPS_PROXY=http://"+relayAddress) {
			t.Errorf("kubeadm would hand on %s", text)
		}
		for _, step := range plan.Steps {
			if !strings.Contains(document(step), "canary") {
				continue
			}
			if holders = append(holders, step.Name); step.File == nil || step.File.Mode != 0o600 {
				t.Errorf("the password is in %s", document(step))
			}
		}
	}
	var relay protocol.Relay
	var containerd struct {
		Plugins map[string]struct {
			Registry struct {
				Configs map[string]struct {
					Auth struct{ Username, Password string }
				}
			}
		}
	}
	must(0, json.Unmarshal([]byte(fileOf(prepare, relayPath)), &relay))
	must(toml.Decode(fileOf(prepare, "/etc/containerd/config.toml"), &containerd))
	logins := containerd.Plugins["io.containerd.cri.v1.images"].Registry.Configs
	if len(holders) != 2 || relay.Password != password || logins["registry-1.docker.io"].Auth.Password != password || logins["mirror.test:5000"].Auth.Username != "me" {
		t.Errorf("it is in %q; the relay has %+v, and containerd %+v", holders, relay, logins)
	}
}

func TestMirrorsKeepTheirOrder(t *testing.T) {
	node := newNode(abi.RoleWorker)
	node.Registries = map[string]state.Registry{
		"docker.io":     {Mirrors: []string{"https://z.test/hub", "http://a.test:5000"}},
		"old.test:5000": {PlainHTTP: true},
	}
	plan := must(node.Prepare(nil, nil))
	for registry, want := range map[string]string{
		"docker.io":     "https://z.test/v2/hub http://a.test:5000/v2 https://registry-1.docker.io",
		"old.test:5000": "http://old.test:5000",
	} {
		var hosts struct{ Server string }
		var order []string
		decoded := must(toml.Decode(fileOf(plan, hostsDir+"/"+registry+"/hosts.toml"), &hosts))
		for _, key := range decoded.Keys() {
			if len(key) == 2 {
				order = append(order, key[1])
			}
		}
		if got := strings.Join(append(order, hosts.Server), " "); got != want {
			t.Errorf("%s: got %s, want %s", registry, got, want)
		}
	}
}

func TestSettingsComeInOrderAndBeforeEveryDownload(t *testing.T) {
	node := withLogins(abi.RoleWorker)
	node.Before = []abi.NodeTask{{Name: "route"}}
	node.Settings = state.Node{
		TrustedCAs: []string{"CA"}, Files: []state.File{{Path: "/a"}}, Packages: []string{"p"}, Sysctls: map[string]string{"net.a": "1"},
		Units: []state.Unit{{Name: "u.service"}}, Commands: [][]string{{"sh", "-ec", "b"}, {"sh", "-ec", "a"}},
	}
	plan := must(node.Prepare(nil, nil))
	order := []string{
		claimSettings, trustCAs, "start slipway-proxy", "plugin: route", "write /a", "install packages", "set up the kernel",
		"install the packages of [node]", "set the sysctls", "start u.service", `run "b"`, `run "a"`, "install containerd",
	}
	for i, name := range order[1:] {
		if !follows(plan, name, order[i]) {
			t.Errorf("%q does not wait for %q", name, order[i])
		}
	}
	if !slices.Equal(plan.FetchAfter, []string{`run "a"`}) {
		t.Errorf("downloads wait for %q", plan.FetchAfter)
	}
}

func TestAContainerLeavesItsHostsKernelAlone(t *testing.T) {
	node := newNode(abi.RoleWorker)
	node.SharedKernel, node.Settings.Sysctls = true, map[string]string{"net.core.somaxconn": "9", "vm.swappiness": "1"}
	if _, err := node.Prepare(nil, nil); err == nil || !strings.Contains(err.Error(), "vm.swappiness is its host's") {
		t.Errorf("got %v", err)
	}
}

func TestAPodIsShownTheFilesThatItsFlagsName(t *testing.T) {
	node := newNode(abi.RoleControlPlane)
	policy := state.File{Path: "/etc/audit.yaml", Mode: 0o600, Content: "v1"}
	node.Texts = state.Texts{"v1": []byte("rules: []")}
	node.Tuning = map[string]state.Tuning{state.APIServer: {Args: map[string]string{state.AuditLogFlag: "/var/log/k8s/audit.log"}, Files: []state.File{policy}}}
	for _, plan := range []protocol.Plan{must(node.Prepare(nil, nil)), node.Stage(false)} {
		if text := document(plan); !strings.Contains(text, copyOf(policy)) || !strings.Contains(text, base64.StdEncoding.EncodeToString(node.Texts["v1"])) {
			t.Errorf("no copy is made in %s", text)
		}
	}
	var pod corev1.Pod
	must(0, json.Unmarshal([]byte(node.mountsPatch(state.APIServer)), &pod))
	var got []string
	for i, mount := range pod.Spec.Containers[0].VolumeMounts {
		got = append(got, pod.Spec.Volumes[i].HostPath.Path+":"+mount.MountPath+map[bool]string{true: ":ro"}[mount.ReadOnly])
	}
	if want := []string{"/var/log/k8s:/var/log/k8s", copiesDir + "/v1:/etc/audit.yaml:ro"}; !slices.Equal(got, want) || node.mountsPatch(state.Etcd) != "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestServersOnAnyAddressAreReachedDirectly(t *testing.T) {
	node := withLogins(abi.RoleControlPlane)
	node.NodeIP, node.Peers = "203.0.113.1", Peers(node.Cluster.Network, "203.0.113.9", "192.168.7.7", "2001:db8::5", "")
	_, list, _ := strings.Cut(node.Environment()[4], "NO_PROXY=")
	proxyFor := (&httpproxy.Config{HTTPSProxy: "http://proxy.test", NoProxy: list}).ProxyFunc()
	for host, proxied := range map[string]bool{"203.0.113.1": false, "203.0.113.9": false, "192.168.1.1": false, "[2001:db8::5]": false, "n1": false, "203.0.113.2": true, "172.16.0.1": true} {
		if got := must(proxyFor(&url.URL{Scheme: "https", Host: host + ":10250"})); (got != nil) != proxied {
			t.Errorf("%s goes through %v, with %s", host, got, list)
		}
	}
}

func TestABastionGetsNoMirrors(t *testing.T) {
	for role, want := range map[abi.Role]bool{abi.RoleWorker: true, abi.RoleBastion: false} {
		node := newNode(role)
		node.Registries = map[string]state.Registry{"old.test": {PlainHTTP: true}}
		if got := strings.Contains(document(must(node.Configure())), hostsDir); got != want {
			t.Errorf("a %s has containerd's files: %v", role, got)
		}
	}
}
