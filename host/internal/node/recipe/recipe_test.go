package recipe

import (
	"crypto/tls"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/BurntSushi/toml"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
)

var endpoint = abi.EndpointResponse{External: "192.0.2.1:6443", Internal: "10.0.0.2:6443"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newNode(role abi.Role) Node {
	return Node{
		Role:              role,
		BootstrapResponse: abi.BootstrapResponse{NodeName: "n1", NodeIP: "10.0.0.3"},
		Cluster: abi.Cluster{Name: "prod", Kubernetes: "1.34.3", Network: abi.Network{
			Pods: []string{"10.244.0.0/16"}, Services: []string{"10.96.0.0/16"}, Domain: "cluster.local", CNI: "routes",
		}},
	}
}

func fileOf(plan protocol.Plan, path string) string {
	for _, step := range plan.Steps {
		if step.File != nil && step.File.Path == path {
			return step.File.Content
		}
		if step.Kubeadm != nil {
			if i := slices.IndexFunc(step.Kubeadm.Files, func(f abi.File) bool { return f.Path == path }); i >= 0 {
				return step.Kubeadm.Files[i].Content
			}
		}
	}
	return ""
}

// Failure mode: what a node joins with has expired before it is used.
func TestAJoinLongAfterCreationGetsAFreshCertificateAndNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := must(pki.New(time.Now()))
		for _, later := range []time.Duration{0, 25 * time.Hour, 400 * 24 * time.Hour} {
			time.Sleep(later)
			plan := must(newNode(abi.RoleWorker).Join(keys, endpoint, endpoint.Internal))
			config := must(clientcmd.Load([]byte(fileOf(plan, discoveryPath))))
			user := config.AuthInfos[config.CurrentContext]
			leaf := must(tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)).Leaf
			if user.Token != "" || leaf.Subject.CommonName != "system:node:n1" || leaf.NotBefore.After(time.Now()) || time.Until(leaf.NotAfter) != joinLifetime {
				t.Errorf("after %s: token %q, and %s from %s to %s", later, user.Token, leaf.Subject, leaf.NotBefore, leaf.NotAfter)
			}
		}
	})
}

func TestOnlyAControlPlaneGetsTheClustersKeys(t *testing.T) {
	keys := must(pki.New(time.Now()))
	for role, want := range map[abi.Role]bool{abi.RoleWorker: false, abi.RoleControlPlane: true} {
		sent := string(must(json.Marshal(must(newNode(role).Join(keys, endpoint, "10.0.0.4:6443")))))
		for i, set := range []pki.Keyset{keys.Kubernetes, keys.Etcd, keys.FrontProxy, keys.ServiceAccount, keys.Encryption} {
			secret := strings.Trim(string(must(json.Marshal(set.PrimaryKey().Private))), `"`)
			if strings.Contains(sent, secret) != want {
				t.Errorf("%s: key %d sent: %t", role, i, !want)
			}
		}
	}
}

func TestOnlyAVolatileMachineHasVolatileContainers(t *testing.T) {
	node := newNode(abi.RoleWorker)
	node.SharedKernel = true
	for _, node.Volatile = range []bool{false, true} {
		if config := must(node.containerdConfig("pause")); strings.Contains(config, `mount_options = ["volatile"]`) != node.Volatile {
			t.Errorf("with Volatile = %t:\n%s", node.Volatile, config)
		}
	}
}

func TestTheKubeletAndContainerdAgreeOnTheCgroupDriver(t *testing.T) {
	for v1, driver := range map[bool]string{true: "cgroupfs", false: "systemd"} {
		node := newNode(abi.RoleControlPlane)
		node.CgroupV1 = v1
		var config struct {
			Plugins map[string]struct {
				Containerd struct {
					Runtimes map[string]struct{ Options struct{ SystemdCgroup bool } }
				}
			}
		}
		must(toml.Decode(fileOf(must(node.Prepare(nil, nil)), "/etc/containerd/config.toml"), &config))
		systemd := config.Plugins["io.containerd.cri.v1.runtime"].Containerd.Runtimes["runc"].Options.SystemdCgroup
		if got := node.kubeletConfiguration().CgroupDriver; got != driver || systemd != (driver == "systemd") {
			t.Errorf("want %s, got %s and SystemdCgroup = %t", driver, got, systemd)
		}
	}
}

func TestTextStaysTextInYAML(t *testing.T) {
	const text = "a: \"b\"\n---\n$(c) {{d}} # é"
	node := newNode(abi.RoleWorker)
	node.KubeletArgs = map[string]string{"node-labels": text}
	var join joinConfiguration
	plan := must(node.Join(must(pki.New(time.Now())), endpoint, endpoint.Internal))
	if err := yaml.Unmarshal([]byte(fileOf(plan, configPath)), &join); err != nil || !slices.Contains(join.NodeRegistration.KubeletExtraArgs, argument{"node-labels", text}) {
		t.Errorf("got %+v, %v", join.NodeRegistration, err)
	}

	key := must(pki.NewSSHKey())
	var userData struct {
		Authorized []string          `json:"ssh_authorized_keys"`
		Keys       map[string]string `json:"ssh_keys"`
	}
	if err := yaml.Unmarshal([]byte(Access(text, key).UserData), &userData); err != nil || !slices.Equal(userData.Authorized, []string{text}) || userData.Keys["ed25519_private"] != key.Private {
		t.Errorf("got %+v, %v", userData, err)
	}
}
