package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func TestMergingRulesTouchesOnlyOurOpenings(t *testing.T) {
	denial := apiRule{Protocol: "tcp", Ports: "22", Action: "deny", Sources: peers{Addresses: []string{"192.0.2.1", "192.0.2.2"}}}
	balanced := apiRule{Protocol: "udp", Ports: "all", Sources: peers{Balancers: []string{"theirs"}}}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func() (openings []opening) {
			for range random.IntN(30) {
				peer := fmt.Sprint([]string{"192.0.2.", byTag + "t"}[random.IntN(2)], random.IntN(8))
				openings = append(openings, opening{[]string{inward, outward}[random.IntN(2)], "tcp", fmt.Sprint(22 + random.IntN(2)), sdk.Known(peer)})
			}
			return openings
		}
		was, foreign, wanted := some(), some(), some()
		current := ruleSet{In: []apiRule{denial, balanced}}.merged(slices.Concat(was, foreign), nil)
		unwanted := slices.DeleteFunc(was, func(o opening) bool { return slices.Contains(wanted, o) })
		merged := current.merged(wanted, unwanted)

		got, want := map[opening]bool{}, map[opening]bool{}
		for _, o := range merged.openings() {
			got[o] = true
		}
		for _, o := range slices.Concat(wanted, foreign) {
			if !slices.Contains(unwanted, o) {
				want[o] = true
			}
		}
		switch {
		case !reflect.DeepEqual(got, want):
			t.Fatalf("seed %d: got the openings %v, want %v", seed, got, want)
		case !reflect.DeepEqual(merged.In[:2], []apiRule{denial, balanced}):
			t.Fatalf("seed %d: others' rules have become %v", seed, merged.In[:2])
		case fmt.Sprint(merged.merged(wanted, unwanted)) != fmt.Sprint(merged):
			t.Fatalf("seed %d: a second merge changes the rules", seed)
		}
	}
}

func TestAFreeRangeOverlapsNothing(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		// It holds one of DigitalOcean's own ranges.
		whole := netip.MustParsePrefix("10.228.0.0/15")
		taken := []apiVPC{{Range: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 228, byte(random.IntN(256)), 0}), 21+random.IntN(8)).Masked().String()}}
		for range 15 {
			free, err := freeRange(whole.String(), taken)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if part := netip.MustParsePrefix(free); part.Bits() != usualVPC || !whole.Contains(part.Addr()) || slices.ContainsFunc(taken, func(v apiVPC) bool { return overlap(v.Range, free) }) {
				t.Fatalf("seed %d: chose %s beside %v", seed, free, taken)
			}
			taken = append(taken, apiVPC{Range: free})
		}
		if free, err := freeRange(whole.String(), taken); err == nil {
			t.Fatalf("seed %d: chose %s, and there is no room", seed, free)
		}
	}
}

func TestTooManyRulesAreRefused(t *testing.T) {
	const own = 11
	cluster := abi.Cluster{Cloud: sdk.Encode(config{BalancerNodes: 1}), Network: abi.Network{Nodes: []string{"10.0.0.0/16"}}}
	for port := 1; port <= maxRules-own+1; port++ {
		if problems := validate(abi.ValidateRequest{Cluster: cluster}); len(problems) > 0 {
			t.Fatalf("with %d ports: %v", port-1, problems)
		}
		cluster.Network.Allow = append(cluster.Network.Allow, abi.FirewallRule{Protocol: "tcp", FromPort: 8000 + port, From: []string{sdk.Everywhere}})
	}
	if problems := validate(abi.ValidateRequest{Cluster: cluster}); len(problems) != 1 || problems[0].Key != "network.allow" {
		t.Errorf("got %v", problems)
	}
}

func TestAddresses(t *testing.T) {
	cluster := abi.Cluster{Name: "demo"}
	machine := abi.Resource{Kind: droplet.Name, Name: "m", Outputs: sdk.Encode(outputs{ID: "7", Public: "198.18.0.1", Private: "10.0.0.2"})}
	balancer := abi.Resource{Kind: loadBalancer.Name, Name: "demo-api", Outputs: sdk.Encode(viewBalancer(apiBalancer{IP: "198.18.0.9"}).Outputs)}
	for _, c := range []struct {
		private  bool
		role     abi.Role
		balancer abi.LoadBalancer
		ssh      string
		want     abi.EndpointResponse
	}{
		{false, abi.RoleWorker, abi.LoadBalancerPublic, "198.18.0.1:22", abi.EndpointResponse{External: "198.18.0.9:6443", Internal: "198.18.0.9:6443"}},
		{true, abi.RoleBastion, abi.LoadBalancerInternal, "198.18.0.1:22", abi.EndpointResponse{External: "198.18.0.9:6443", Internal: "198.18.0.9:6443", Private: true}},
		{false, abi.RoleControlPlane, abi.LoadBalancerNone, "198.18.0.1:22", abi.EndpointResponse{External: "198.18.0.1:6443", Internal: "10.0.0.2:6443"}},
		{true, abi.RoleControlPlane, abi.LoadBalancerNone, "10.0.0.2:22", abi.EndpointResponse{External: "10.0.0.2:6443", Internal: "10.0.0.2:6443", Private: true}},
	} {
		cluster.Network.Private, cluster.API.LoadBalancer = c.private, c.balancer
		resources := []abi.Resource{balancer, machine}
		if got, err := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: resources}); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got the endpoint %+v and %v", c, got, err)
		}
		node, err := bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: abi.Machine{Name: "m", Role: c.role}, Resources: resources})
		if err != nil || node.SSH.Address != c.ssh || node.NodeIP != "10.0.0.2" || node.ProviderID != "digitalocean://7" {
			t.Errorf("%+v: got the node %+v and %v", c, node, err)
		}
	}
}

func TestTheDriverTagsVolumesAsDestroyKnowsThem(t *testing.T) {
	cluster := abi.Cluster{Name: "demo", ID: "abcdefgh2345", CSI: true}
	offered, err := addons(abi.AddonsRequest{Cluster: cluster})
	_, rest, _ := strings.Cut(fmt.Sprintf("%s", offered.Manifests), "--do-tag=")
	name, _, _ := strings.Cut(rest, `"`)
	if ours, anothers := (apiVolume{Tags: []string{name}}).marks(cluster); err != nil || !ours || anothers || name == clusterTag(cluster) {
		t.Errorf("the tag is %q: %v", name, err)
	}
}
