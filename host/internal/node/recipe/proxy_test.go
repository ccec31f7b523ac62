package recipe

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

// Failure mode: NO_PROXY is incomplete.
func TestOnlyWhatIsOutsideGoesThroughTheProxy(t *testing.T) {
	// The second range is not the nodes', as when the cloud chose their addresses.
	for _, nodes := range []string{"10.0.0.0/24", "172.30.0.0/16"} {
		node := newNode(abi.RoleControlPlane)
		node.Cluster.Network.Nodes, node.Cluster.API.Name = []string{nodes}, "k8s.example.org"
		node.Proxy = state.Proxy{URL: "http://proxy.example.com:3128", NoProxy: []string{".corp.example", "localhost"}}
		plan := must(node.Init(must(pki.New(time.Now())), abi.EndpointResponse{External: "192.0.2.1:6443", Internal: "lb.example.net:6443"}, "token"))

		env := map[string]string{}
		for _, variable := range plan.Env {
			name, value, _ := strings.Cut(variable, "=")
			if env[name] = value; !strings.Contains(fileOf(plan, proxyPath), name+`="`+value+"\"\n") {
				t.Errorf("the units lack %s", variable)
			}
		}
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
			if env[name] == "" || env[name] != env[strings.ToLower(name)] {
				t.Errorf("%s is not set in both letter cases: %q", name, env)
			}
		}
		if list := strings.Split(env["NO_PROXY"], ","); len(slices.Compact(slices.Sorted(slices.Values(list)))) != len(list) {
			t.Errorf("%q has repeats", list)
		}

		proxyFor := (&httpproxy.Config{HTTPProxy: env["HTTP_PROXY"], HTTPSProxy: env["HTTPS_PROXY"], NoProxy: env["NO_PROXY"]}).ProxyFunc()
		for proxied, hosts := range map[bool]string{
			false: "git.corp.example localhost 127.0.0.1:2379 [::1] kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local " +
				"hook.ns.svc:443 db.ns.svc.cluster.local 10.0.0.77:10250 10.244.3.4 10.96.0.1 lb.example.net:6443 192.0.2.1:6443 k8s.example.org 169.254.169.254",
			true: "registry.k8s.io dl.k8s.io notcorp.example example.net 192.0.2.2 198.51.100.1",
		} {
			for host := range strings.FieldsSeq(hosts) {
				for _, scheme := range []string{"http", "https"} {
					if got := must(proxyFor(&url.URL{Scheme: scheme, Host: host})); (got != nil) != proxied {
						t.Errorf("with the nodes in %s, %s://%s goes through %v", nodes, scheme, host, got)
					}
				}
			}
		}
	}
}
