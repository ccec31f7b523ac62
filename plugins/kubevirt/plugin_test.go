package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func demo() abi.Cluster {
	return abi.Cluster{
		Name: "demo", ID: "abcdefgh2345", Kubernetes: "1.34.3", Cloud: sdk.Encode(config{Namespace: "tenants"}),
		Network: abi.Network{Pods: []string{"172.25.0.0/16"}, Services: []string{"172.26.0.0/16"}},
	}
}

func TestMergingRulesTouchesOnlyOurOpenings(t *testing.T) {
	theirs := json.RawMessage(`{"from":[{"namespaceSelector":{}},{"ipBlock":{"cidr":"192.0.2.0/30","except":["192.0.2.1/32"]}}],"ports":[{"protocol":"TCP","port":22},{"protocol":"SCTP"}]}`)
	set := func(openings []sdk.Opening) map[sdk.Opening]bool {
		all := map[sdk.Opening]bool{}
		for _, o := range openings {
			all[o] = true
		}
		return all
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func() (openings []sdk.Opening) {
			for range random.IntN(8) {
				o := []sdk.Opening{{Protocol: anyProtocol}, {Protocol: "tcp", Port: "22"}, {Protocol: "udp", Port: "53-54"}}[random.IntN(3)]
				o.From = []string{ownMachines, sdk.Everywhere, "192.0.2.0/30", "203.0.113.0/24"}[random.IntN(4)]
				openings = append(openings, o)
			}
			return openings
		}
		was, foreign, wanted := some(), some(), some()
		joint := json.RawMessage(`{"from":[{"ipBlock":{"cidr":"192.0.2.0/30"}},{"podSelector":{}}],"ports":[{"protocol":"TCP","port":22},{"protocol":"TCP","port":"web"}]}`)
		current := merged(demo(), []json.RawMessage{theirs, joint}, slices.Concat(was, foreign), nil)
		unwanted := slices.DeleteFunc(was, func(o sdk.Opening) bool { return slices.Contains(wanted, o) })
		rules := merged(demo(), current, wanted, unwanted)

		want := set(slices.Concat(openingsOf(demo(), []json.RawMessage{theirs, joint}), foreign, wanted))
		maps.DeleteFunc(want, func(o sdk.Opening, _ bool) bool { return slices.Contains(unwanted, o) })
		switch got := set(openingsOf(demo(), rules)); {
		case !maps.Equal(got, want):
			t.Fatalf("seed %d: got the openings %v, want %v", seed, got, want)
		case string(rules[0]) != string(theirs):
			t.Fatalf("seed %d: another's rule has become %s", seed, rules[0])
		case !reflect.DeepEqual(merged(demo(), rules, wanted, unwanted), rules):
			t.Fatalf("seed %d: a second merge changes the rules", seed)
		}
	}
}

func TestNamesAreJudgedAsKubernetesJudgesThem(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 0)), []string{"a", "z9", "B", "-", "_", ".", "/", " ", "é", strings.Repeat("x", 62)}
	for range 5000 {
		var text string
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		// A part of a DNS name has at most 63 characters, which Kubernetes does not enforce.
		long := slices.ContainsFunc(strings.Split(strings.Split(text, "/")[0], "."), func(part string) bool { return len(part) > 63 })
		if isDNSLabel(text) != (validation.IsDNS1123Label(text) == nil) || isLabelText(text) != (text != "" && validation.IsValidLabelValue(text) == nil) ||
			!long && (isDNSName(text) != (validation.IsDNS1123Subdomain(text) == nil) || isKey(text) != (validation.IsQualifiedName(text) == nil)) {
			t.Fatalf("Kubernetes judges %q otherwise", text)
		}
	}
}

func TestBootstrapReachesAMachineAsTheFileSays(t *testing.T) {
	const name = "demo-cp-x7k2p"
	for _, c := range []struct {
		role          abi.Role
		private       bool
		address, want string
	}{
		{abi.RoleControlPlane, false, "10.244.1.2", "lb.example:22"},
		{abi.RoleControlPlane, true, "10.244.1.2", "10.244.1.2:22"},
		{abi.RoleBastion, true, "10.244.1.2", "lb.example:22"},
		{abi.RoleWorker, true, "", "has no address"},
		{abi.RoleWorker, true, "172.25.1.2", "lies in the cluster's own range 172.25.0.0/16"},
	} {
		cluster := demo()
		cluster.Network.Private = c.private
		b, err := bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: abi.Machine{Name: name, Role: c.role, Zone: "a"}, Resources: []abi.Resource{
			{Kind: virtualMachine.Name, Name: name, Outputs: sdk.Encode(outputs{Internal: c.address})},
			{Kind: sshService.Name, Name: name + sshSuffix, Outputs: sdk.Encode(outputs{Internal: "10.96.0.9", External: "lb.example:22"})},
		}})
		want := abi.BootstrapResponse{
			SSH: abi.SSH{Address: c.want, User: "root"}, NodeName: name, NodeIP: c.address, ProviderID: "kubevirt://" + name, Tunnel: true,
			KubeletArgs: map[string]string{"node-labels": "topology.kubernetes.io/zone=a"},
		}
		if err == nil && !reflect.DeepEqual(b, want) || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v, %v", c, b, err)
		}
	}
}

func TestEndpoint(t *testing.T) {
	for balancer, want := range map[abi.LoadBalancer]abi.EndpointResponse{
		abi.LoadBalancerPublic:   {External: "infra.example:31000", Internal: "10.96.0.9:6443"},
		abi.LoadBalancerInternal: {External: "10.96.0.9:6443", Internal: "10.96.0.9:6443", Private: true},
	} {
		cluster := demo()
		cluster.API.LoadBalancer, cluster.Cloud = balancer, sdk.Encode(config{NodePortAddress: "infra.example"})
		var s service
		if err := json.Unmarshal([]byte(`{"spec": {"type": "NodePort", "clusterIP": "10.96.0.9", "ports": [{"port": 6443, "nodePort": 31000}]}}`), &s); err != nil {
			t.Fatal(err)
		}
		got, err := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: []abi.Resource{{Kind: apiService.Name, Name: "demo-api", Outputs: sdk.Encode(s.outputs(cluster))}}})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", balancer, got, err)
		}
	}
}

func TestTroubleThatMayPassIsWaitedOut(t *testing.T) {
	for _, c := range []struct {
		summary, strategy string
		age               time.Duration
		want              abi.ErrorClass
	}{
		{"Provisioning", runAlways, time.Hour, ""},
		{"ErrorUnschedulable", runAlways, time.Minute, ""},
		{"ErrorUnschedulable", runAlways, time.Hour, abi.ErrorCapacity},
		{"DataVolumeError", runAlways, time.Minute, ""},
		{"DataVolumeError", runAlways, time.Hour, abi.ErrorFatal},
		{"Stopped", runAlways, time.Second, ""},
		{"Stopped", "Halted", time.Second, abi.ErrorFatal},
	} {
		m := machine{RunStrategy: c.strategy}
		m.Status.Summary = c.summary
		var got abi.ErrorClass
		if failure, ok := errors.AsType[*abi.Error](m.trouble(m.Meta.Created.Add(c.age))); ok {
			got = failure.Class
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheDriverMarksWhatDestroyLooksFor(t *testing.T) {
	cluster := demo()
	cluster.CSI, cluster.Cloud = true, sdk.Encode(config{Namespace: "tenants", StorageClass: "fast", CSIImage: "registry.example/driver:1"})
	offer, err := addons(abi.AddonsRequest{Cluster: cluster})
	if err != nil {
		t.Fatal(err)
	}
	all := fmt.Sprintf("%s", offer.Manifests)
	for _, want := range []string{
		`"--infra-cluster-labels=slipway-cluster=demo,slipway-volume=abcdefgh2345"`, `"cluster.x-k8s.io/cluster-namespace=tenants"`,
		`"infraStorageClassName":"fast"`, `"image":"registry.example/driver:1"`,
		// The pinned build does not start without it.
		`"automountServiceAccountToken":true`,
		// The init container mounts this by its name.
		`{"hostPath":{"path":"/etc/kubernetes","type":"DirectoryOrCreate"},"name":"host-0"}`,
	} {
		if !strings.Contains(all, want) {
			t.Errorf("the manifests lack %s", want)
		}
	}
}
