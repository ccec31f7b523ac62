package spec

import (
	"testing"

	"github.com/slipway/slipway/host/internal/state"
)

func TestKubeadmAndProxy(t *testing.T) {
	inEmptyFolder(t)
	c := mustLoad(t, head+`
[proxy]
url = "http://proxy.example.com:3128/"
no_proxy = [".Example.com", "192.0.2.0/24", "::1", "git.example.org:22"]
[kubeadm.api_server]
args = { event-ttl = "2h" }
patch = "spec: {priority: 5, dnsConfig: null}"
[[kubeadm.etcd.patch.spec.containers]]
name = "etcd"
[kubeadm.kubelet.patch]
maxPods = 50
[kubeadm.scheduler.patch]
`)
	equal(t, c.Proxy, Proxy{URL: "http://proxy.example.com:3128", NoProxy: []string{".example.com", "192.0.2.0/24", "::1", "git.example.org:22"}})
	equal(t, c.Kubeadm, map[string]state.Tuning{
		state.APIServer: {Args: map[string]string{"event-ttl": "2h"}, Patch: `{"spec":{"dnsConfig":null,"priority":5}}`},
		state.Etcd:      {Patch: `{"spec":{"containers":[{"name":"etcd"}]}}`},
		state.Kubelet:   {Patch: `{"maxPods":50}`},
	})
}

func TestProblemsOfKubeadmAndProxy(t *testing.T) {
	inEmptyFolder(t)
	for _, c := range [][2]string{
		{"kubeadm.api_server.args.encryption-provider-config = '/x'", "3: kubeadm.api_server.args.encryption-provider-config: Slipway relies on"},
		{"kubeadm.etcd.args.data_dir = '/x'", "3: kubeadm.etcd.args.data_dir: is not the name of a flag"},
		{"kubeadm.kubelet.args.--v = '2'", "3: kubeadm.kubelet.args.--v: is not the name of a flag"},
		{"kubeadm.kubelet.args.v = 2", `3: kubeadm.kubelet.args.v: ...quote it: "2"`},
		{`kubeadm.kubelet.args.v = "2\nUser=x"`, "3: kubeadm.kubelet.args.v: holds a line break"},
		{"kubeadm.scheduler.args.bind-address = '10.0.0.1'", `3: kubeadm.scheduler.args.bind-address: ...use "0.0.0.0"`},
		{"kubeadm.kube_proxy.args.v = '2'", "3: kubeadm.kube_proxy.args: "},
		{"kubeadm.apiserver.args.v = '2'", "3: kubeadm.apiserver: ...`api_server`"},
		{"kubeadm.kubelet.patch.cgroupDriver = 'systemd'", "3: kubeadm.kubelet.patch: changes cgroupDriver"},
		{"kubeadm.kubelet.patch = 'authentication: null'", "3: kubeadm.kubelet.patch: changes authentication.x509"},
		{"kubeadm.etcd.patch = 'spec: {$patch: replace}'", "3: kubeadm.etcd.patch: changes spec.hostNetwork"},
		{"kubeadm.etcd.patch = '- op: remove'", "3: kubeadm.etcd.patch: is not a mapping"},
		{"kubeadm.etcd.patch = 'a: ['", "3: kubeadm.etcd.patch: cannot be read"},
		{`kubeadm.etcd.patch = "a: 1\n---\nb: 2"`, "3: kubeadm.etcd.patch: holds more than one"},
		{"proxy.url = 'proxy.example.com:3128'", "3: proxy.url: is not an http or https URL"},
		{"proxy.url = 'http://proxy.example.com/proxy.pac'", "3: proxy.url: has a path"},
		{"proxy.no_proxy = ['a.example']", "3: proxy.url: this key is required"},
		{"proxy = { url = 'http://p', no_proxy = 'a.example, b.example' }", "3: proxy.no_proxy: ...its own entry"},
	} {
		_, err := loadAt(t, "cluster.toml", head+c[0])
		expect(t, err, c[1])
	}
}
