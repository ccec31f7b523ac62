package main

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func TestMergingRulesTouchesOnlyOurOpenings(t *testing.T) {
	outbound := apiRule{Direction: "out", Protocol: "tcp", Port: "22", Destinations: []string{"::/0"}, Description: "theirs"}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(most int) (openings []sdk.Opening) {
			for range random.IntN(most) {
				openings = append(openings, sdk.Opening{Protocol: "tcp", Port: fmt.Sprint(22 + random.IntN(2)), From: fmt.Sprintf("192.0.2.%d/32", random.IntN(250))})
			}
			return openings
		}
		was, foreign, wanted := some(400), some(20), some(400)
		current := append(mergeRules(nil, was, nil), outbound)
		for _, o := range foreign {
			current = append(current, apiRule{Direction: "in", Protocol: o.Protocol, Port: o.Port, Sources: []string{o.From}})
		}
		unwanted := slices.DeleteFunc(was, func(o sdk.Opening) bool { return slices.Contains(wanted, o) })
		merged := mergeRules(current, wanted, unwanted)

		got, want := map[sdk.Opening]bool{}, map[sdk.Opening]bool{}
		for _, o := range openingsIn(merged) {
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
		case !slices.ContainsFunc(merged, func(r apiRule) bool { return reflect.DeepEqual(r, outbound) }):
			t.Fatalf("seed %d: the outbound rule is lost", seed)
		case slices.ContainsFunc(merged, func(r apiRule) bool {
			return len(r.Sources) > maxRuleSources || len(r.Sources)+len(r.Destinations) == 0
		}):
			t.Fatalf("seed %d: Hetzner would refuse one of %v", seed, merged)
		case !reflect.DeepEqual(mergeRules(merged, wanted, unwanted), merged):
			t.Fatalf("seed %d: a second merge changes the rules", seed)
		}
	}
}

func TestTooManyRulesAreRefused(t *testing.T) {
	cluster := abi.Cluster{Network: abi.Network{Nodes: []string{"10.0.0.0/16"}}}
	for port := 1; port <= maxRules; port++ {
		if problems := validate(abi.ValidateRequest{Cluster: cluster}); len(problems) > 0 {
			t.Fatalf("with %d rules: %v", port, problems)
		}
		cluster.Network.Allow = append(cluster.Network.Allow, abi.FirewallRule{Protocol: "udp", FromPort: port, ToPort: port, From: []string{sdk.Everywhere}})
	}
	if problems := validate(abi.ValidateRequest{Cluster: cluster}); len(problems) != 1 || problems[0].Key != "network.allow" {
		t.Errorf("with one rule too many: %v", problems)
	}
}

var made = []abi.Resource{
	{Kind: "subnet", Name: "demo", Outputs: sdk.Encode(outputs{ID: 1, Gateway: "10.0.0.1"})},
	{Kind: "load_balancer", Name: "demo-api", Outputs: sdk.Encode(outputs{ID: 2, Public: "192.0.2.2", Private: "10.0.0.2"})},
	{Kind: "server", Name: "one", Outputs: sdk.Encode(outputs{ID: 1 << 40, Public: "192.0.2.3", Private: "10.0.0.3"})},
}

func TestEndpoint(t *testing.T) {
	for _, c := range []struct {
		balancer abi.LoadBalancer
		private  bool
		want     string
	}{
		{abi.LoadBalancerPublic, true, "192.0.2.2:6443 10.0.0.2:6443 false"},
		{abi.LoadBalancerInternal, false, "10.0.0.2:6443 10.0.0.2:6443 true"},
		{abi.LoadBalancerNone, false, "192.0.2.3:6443 10.0.0.3:6443 false"},
		{abi.LoadBalancerNone, true, "10.0.0.3:6443 10.0.0.3:6443 true"},
	} {
		cluster := abi.Cluster{Name: "demo", API: abi.API{LoadBalancer: c.balancer}, Network: abi.Network{Private: c.private}}
		e, err := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: made})
		if got := fmt.Sprintf("%s %s %t", e.External, e.Internal, e.Private); err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestBootstrap(t *testing.T) {
	for _, c := range []struct {
		role      abi.Role
		private   bool
		network   string
		ssh, unit string
	}{
		{abi.RoleWorker, false, "", "192.0.2.3:22", ""},
		{abi.RoleWorker, true, "", "10.0.0.3:22", "default via 10.0.0.1"},
		{abi.RoleBastion, true, "", "192.0.2.3:22", "-s 10.0.0.0/16 ! -d 10.0.0.0/16 -j MASQUERADE"},
		{abi.RoleBastion, true, "office", "192.0.2.3:22", ""},
	} {
		cluster := abi.Cluster{Name: "demo", Cloud: sdk.Encode(config{Network: c.network}), Network: abi.Network{Nodes: []string{"10.0.0.0/16"}, Private: c.private}}
		node, err := bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: abi.Machine{Name: "one", Role: c.role}, Resources: made})
		var unit string
		for _, task := range node.Before {
			if task.Unit != nil {
				unit = task.Unit.Content
			}
		}
		if err != nil || node.SSH.Address != c.ssh || node.NodeIP != "10.0.0.3" || node.ProviderID != "hcloud://1099511627776" ||
			(unit == "") != (c.unit == "") || !strings.Contains(unit, c.unit) {
			t.Errorf("%+v: got %+v with the unit %q, %v", c, node, unit, err)
		}
	}
}

func TestTheCCMGetsTheNetwork(t *testing.T) {
	for want, resources := range map[string][]abi.Resource{
		"7":         {{Kind: "network", Name: "demo", Outputs: sdk.Encode(outputs{ID: 7})}},
		abi.Unknown: {{Kind: "network", Name: "demo"}},
	} {
		got, err := ccm(abi.CCMRequest{Cluster: abi.Cluster{Name: "demo"}, Resources: resources})
		if text := got.Env["HCLOUD_NETWORK"]; err != nil || !slices.Equal(text, sdk.Literal(want)) {
			t.Errorf("got %v, %v; want %s", text, err, want)
		}
	}
}

func TestErrorClasses(t *testing.T) {
	for _, c := range []struct {
		body   string
		class  abi.ErrorClass
		phrase string
	}{
		{`{"error": {"code": "locked", "message": "busy", "details": null}}`, abi.ErrorRetry, "busy (locked)"},
		{`{"error": {"code": "resource_locked", "message": "barred"}}`, abi.ErrorFatal, "support"},
		{`{"error": {"code": "placement_error", "message": "no host"}}`, abi.ErrorCapacity, "another type"},
		{`{"error": {"code": "invalid_input", "message": "bad", "details": {"fields": [{"name": "image", "messages": ["gone"]}]}}}`,
			abi.ErrorFatal, "bad (invalid_input, image: gone); if Hetzner has retired"},
		{`{"error": {"code": "not_found", "message": "image not found"}}`, abi.ErrorFatal, "if Hetzner has retired"},
		{`<html>`, abi.ErrorFatal, "as quoted"},
	} {
		err := &abi.Error{Class: abi.ErrorFatal, Message: "as quoted"}
		if api.Explain(sdk.Response{Body: []byte(c.body)}, err); err.Class != c.class || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s gave %s: %v", c.body, err.Class, err)
		}
	}
}

func TestMaintenanceIsNotBlamedOnTheToken(t *testing.T) {
	err := &abi.Error{Class: abi.ErrorForbidden} // as the SDK classes its status, 403
	if (apiError{Code: "maintenance"}).explain(err); err.Class != abi.ErrorFatal || err.Mend == "" {
		t.Errorf("got %s: %v", err.Class, err)
	}
}

func TestTheCauseOfACancellationIsBlamed(t *testing.T) {
	actions := map[int64]apiAction{
		1: {Command: "create_server", Status: "success"},
		2: {Command: "start_server", Status: "error", Error: apiError{Code: "canceled"}},
		3: {Command: "attach_to_network", Status: "error", Error: apiError{Code: "no_subnet_available"}},
	}
	for want, ids := range map[string][]int64{"no_subnet_available": {1, 2, 3}, "canceled": {1, 2}} {
		if err := (token{ID: "7", Actions: ids}).progress(actions).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the actions %v gave %v, want %s", ids, err, want)
		}
	}
}

func TestCCMImage(t *testing.T) {
	for version, want := range map[string]string{"1.32.9": ":v1.30.1", "1.33.0": ":v1.35.0", "1.34.3": "pinned"} {
		if image := ccmImage.For(abi.Cluster{Kubernetes: version, Pins: map[string]string{ccmName + "/1.34": "pinned"}}); !strings.HasSuffix(image, want) {
			t.Errorf("%s has %s, not %s", version, image, want)
		}
	}
}
