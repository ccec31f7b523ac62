package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gopkg.in/gcfg.v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func testCluster(cloud config) abi.Cluster {
	return abi.Cluster{Name: "prod", ID: "abcdefgh2345", Kubernetes: "1.34.3", Cloud: sdk.Encode(cloud), Pins: map[string]string{pinZones: "r1-b r1-c"}}
}

func TestAnEditChangesOnlyOneMembersUnconditionalRoles(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	some := func(all ...string) []string {
		return slices.DeleteFunc(all, func(string) bool { return random.IntN(2) == 0 })
	}
	grants := func(p policy) map[string]bool {
		all := map[string]bool{}
		for _, b := range p.Bindings {
			var members []string
			if err := json.Unmarshal(b["members"], &members); err != nil || len(members) == 0 {
				t.Fatalf("a binding has the members %s", b["members"])
			}
			for _, member := range members {
				all[fmt.Sprintf("%s %s %s %s", b["role"], member, b["condition"], b["future"])] = true
			}
		}
		return all
	}
	for range 500 {
		before := policy{Version: 1, Etag: "etag"}
		for range random.IntN(6) {
			b := object{"role": string(rune('a' + random.IntN(4))), "members": append(some("us", "her", "deleted:us"), []string{"us", "him"}[random.IntN(2)])}
			if random.IntN(3) == 0 {
				b["condition"], b["future"] = object{"title": "t"}, 7
			}
			before.Bindings = append(before.Bindings, binding(sdk.Encode(b)))
		}
		add, drop, was := some("a", "b"), some("c", "d"), grants(before)
		want := maps.Clone(was)
		for _, role := range add {
			want[fmt.Sprintf("%q us  ", role)] = true
		}
		for _, role := range drop {
			delete(want, fmt.Sprintf("%q us  ", role))
		}
		after, changed := before.edited("us", add, drop)
		if got := grants(after); !maps.Equal(got, want) || changed == maps.Equal(was, want) || after.Etag != "etag" || after.Version != policyVersion {
			t.Fatalf("adding %q and dropping %q\nof   %v\ngave %v, %v", add, drop, was, got, changed)
		}
	}
}

func TestErrorsAreClassedByTheirReason(t *testing.T) {
	for body, want := range map[string]abi.ErrorClass{
		`{"message": "Quota exceeded for quota metric", "errors": [{"reason": "rateLimitExceeded"}]}`:                 abi.ErrorRetry,
		`{"message": "m", "status": "PERMISSION_DENIED", "details": [{}, {"reason": "RATE_LIMIT_EXCEEDED"}]}`:         abi.ErrorRetry,
		`{"message": "Quota 'CPUS' exceeded", "errors": [{"reason": "quotaExceeded"}]}`:                               abi.ErrorCapacity,
		`{"message": "Required 'compute.networks.list' permission", "errors": [{"reason": "forbidden"}]}`:             abi.ErrorForbidden,
		`{"message": "Labels fingerprint invalid", "errors": [{"reason": "conditionNotMet"}]}`:                        abi.ErrorRetry,
		`{"message": "Constraint constraints/compute.vmExternalIpAccess", "errors": [{"reason": "conditionNotMet"}]}`: abi.ErrorFatal,
	} {
		err := &abi.Error{Class: abi.ErrorForbidden}
		explainReply(sdk.Response{Status: 403, Body: []byte(`{"error": ` + body + `}`)}, err)
		if err.Class != want || (err.Mend == "") != (want == abi.ErrorRetry) {
			t.Errorf("%s gives %s: %v", body, err.Class, err)
		}
	}
}

func TestOnlyTheCCMsOwnNamesAreLeftovers(t *testing.T) {
	const balancer = "a0123456789abcdef0123456789abcde"
	ours, theirs := []string{"prod-abcdefgh2345-node"}, []string{"prod-zzzzzzzz2345-node"}
	named := func(name string, s swept) swept { s.Name = name; return s }
	for _, c := range []struct {
		swept
		want bool
	}{
		{named("k8s-fw-"+balancer, swept{TargetTags: ours}), true},
		{named("k8s-fw-"+balancer+"-deny", swept{TargetTags: ours}), true},
		{named("k8s-"+balancer+"-http-hc", swept{TargetTags: ours}), true},
		{named("k8s-0123456789abcdef-node-hc", swept{TargetTags: ours}), true},
		{named("k8s-abcdefgh2345-internal-tcp-nmv1-0123456789abcdef", swept{}), true},
		{named(balancer, swept{HealthChecks: []string{"https://x/k8s-abcdefgh2345-node"}}), true},
		{named(balancer, swept{Groups: []string{"https://x/k8s-ig--abcdefgh2345"}}), true},
		{named("k8s-fw-"+balancer, swept{TargetTags: theirs}), false},
		{named("k8s-fw-"+balancer, swept{TargetTags: append(ours, theirs...)}), false},
		{named("k8s-fw-"+balancer+"-copy", swept{TargetTags: ours}), false},
		{named("k8s-abcdefgh2345-mine", swept{}), false},
		{named("k8s-mine", swept{Groups: []string{"https://x/k8s-ig--abcdefgh2345"}}), false},
		{named(balancer, swept{}), false},
	} {
		if got := c.speaksFor(testCluster(config{})); got != c.want {
			t.Errorf("%+v: got %v", c.swept, got)
		}
	}
}

func TestTheCCMReadsItsConfig(t *testing.T) {
	const odd = `a "quoted" \ name; #1`
	cluster := testCluster(config{Project: odd, Region: "r1"})
	for placement, tokenURL := range map[abi.Placement]string{abi.PlacementCluster: "", abi.PlacementHosted: "nil"} {
		cluster.CCM = placement
		response, err := ccm(abi.CCMRequest{Cluster: cluster})
		var text string
		for _, part := range response.Files[ccmConfig] {
			text += part.Literal
		}
		type settings struct {
			TokenURL   string `gcfg:"token-url"`
			Project    string `gcfg:"project-id"`
			Zone       string `gcfg:"local-zone"`
			Network    string `gcfg:"network-name"`
			Subnetwork string `gcfg:"subnetwork-name"`
			Tag        string `gcfg:"node-tags"`
			Regional   bool
		}
		var got struct{ Global settings }
		want := settings{tokenURL, odd, "r1-b", "prod-abcdefgh2345", "prod-abcdefgh2345", "prod-abcdefgh2345-node", true}
		if unread := gcfg.ReadStringInto(&got, text); err != nil || unread != nil || got.Global != want {
			t.Errorf("%s: got %+v, %v, %v", placement, got.Global, err, unread)
		}
		if hasKey := response.Files[ccmKey] != nil; hasKey != (placement == abi.PlacementHosted) {
			t.Errorf("%s: it is given a key: %v", placement, hasKey)
		}
	}
}

func TestTheDriverLabelsItsDisksAsTheClusters(t *testing.T) {
	cluster := testCluster(config{})
	cluster.CSI, cluster.Tags = true, map[string]string{"team": "web"}
	response, err := addons(abi.AddonsRequest{Cluster: cluster})
	const want = `"--extra-labels=slipway-cluster=prod,slipway-id=abcdefgh2345,team=web"`
	if text := fmt.Sprintf("%s", response.Manifests); err != nil || strings.Count(text, want) != 1 || !strings.Contains(text, "is-default-class") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestUserDataKeepsTheHostsSettings(t *testing.T) {
	text, err := userData(&abi.Access{UserData: "#cloud-config\n" + `{"ssh_keys": {"ed25519_private": "two\nlines"}, "write_files": [{"path": "/a"}]}`})
	var got struct {
		Keys  map[string]string `json:"ssh_keys"`
		User  struct{ Name string }
		Files []struct{ Path, Content string } `json:"write_files"`
	}
	if err != nil || !strings.HasPrefix(text, "#cloud-config\n") || yaml.Unmarshal([]byte(text), &got) != nil || got.Keys["ed25519_private"] != "two\nlines" ||
		got.User.Name != sshUser || len(got.Files) != 2 || !strings.Contains(got.Files[1].Content, "set_host_keys = false") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestAddresses(t *testing.T) {
	resources := []abi.Resource{
		{Kind: address.Name, Name: "prod-api-internal", Outputs: sdk.Encode(outputs{IP: "10.0.0.2"})},
		{Kind: address.Name, Name: "prod-api-external", Outputs: sdk.Encode(outputs{IP: "192.0.2.2"})},
		{Kind: instance.Name, Name: "m", Outputs: sdk.Encode(outputs{IP: "10.0.0.3", Public: "192.0.2.3"})},
	}
	for _, c := range []struct {
		balancer abi.LoadBalancer
		private  bool
		want     string
	}{
		{abi.LoadBalancerPublic, true, "192.0.2.2:6443 10.0.0.2:6443 false 10.0.0.3:22"},
		{abi.LoadBalancerInternal, false, "10.0.0.2:6443 10.0.0.2:6443 true 192.0.2.3:22"},
		{abi.LoadBalancerNone, false, "192.0.2.3:6443 10.0.0.3:6443 false 192.0.2.3:22"},
		{abi.LoadBalancerNone, true, "10.0.0.3:6443 10.0.0.3:6443 true 10.0.0.3:22"},
	} {
		cluster := testCluster(config{Project: "p"})
		cluster.API.LoadBalancer, cluster.Network.Private = c.balancer, c.private
		e, err1 := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: resources})
		node, err2 := bootstrap(abi.BootstrapRequest{Cluster: cluster, Resources: resources, Machine: abi.Machine{Name: "m", Zone: "r1-b", Role: abi.RoleControlPlane}})
		got := fmt.Sprintf("%s %s %v %s", e.External, e.Internal, e.Private, node.SSH.Address)
		if err1 != nil || err2 != nil || got != c.want || node.ProviderID != "gce://p/r1-b/m" || node.NodeIP != "10.0.0.3" {
			t.Errorf("%+v: got %s and %+v, %v, %v", c, got, node, err1, err2)
		}
	}
}
