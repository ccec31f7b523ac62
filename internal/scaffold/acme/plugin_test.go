package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/plugintest"

	"github.com/slipway/slipway/internal/scaffold/acme/fake"
)

// These tests run the plugin natively, so breakpoints and -cover work.
// `slipway plugin test` tries the built module, with kills and lost replies.

func newHost(t *testing.T, cloud http.Handler) *plugintest.Host {
	host := plugintest.New(t, map[string]http.Handler{"api": cloud})
	host.Cluster.API.LoadBalancer = abi.LoadBalancerNone
	return host
}

// must runs Apply or Destroy, which has to make this many changes.
func must(t *testing.T, command func() (plugintest.Result, error), changes int) plugintest.Result {
	t.Helper()
	result, err := command()
	if err != nil || len(result.Changes) != changes {
		t.Fatalf("got the changes %q and the error %v; want %d changes", result.Changes, err, changes)
	}
	return result
}

func TestLifecycle(t *testing.T) {
	cloud := fake.New(plugintest.Token)
	host := newHost(t, cloud)

	result := must(t, host.Apply, 4) // a network and three servers
	first := cloud.Servers()[0]
	if node := result.Nodes["demo-cp-0"]; node.NodeIP != "10.0.0.2" || node.SSH.Address != first.PublicIP+":22" {
		t.Errorf("the control plane is %+v", node)
	}
	if result.Endpoint.External != first.PublicIP+":6443" {
		t.Errorf("the API server is at %+v", result.Endpoint)
	}
	if !strings.Contains(first.UserData, "ssh-ed25519") {
		t.Error("the server got no SSH key")
	}
	must(t, host.Apply, 0)

	host.Pools[1].Count = 1
	must(t, host.Apply, 1)

	must(t, host.Destroy, 3)
	if len(cloud.Networks())+len(cloud.Servers()) > 0 {
		t.Errorf("destroy left %v and %v", cloud.Networks(), cloud.Servers())
	}
}

func TestTagsFollowTheFile(t *testing.T) {
	cloud := fake.New(plugintest.Token)
	host := newHost(t, cloud)
	host.Cluster.Tags = map[string]string{"team": "web", "stage": "test"}
	must(t, host.Apply, 4)

	host.Cluster.Tags = map[string]string{"team": "data"}
	must(t, host.Apply, 4)
	for _, s := range cloud.Servers() {
		if s.Labels["team"] != "data" || s.Labels["stage"] != "" {
			t.Errorf("%s has the labels %v", s.Name, s.Labels)
		}
	}
	host.Cluster.Tags = nil
	must(t, host.Apply, 4)
	must(t, host.Apply, 0)
}

func TestDestroySparesAClusterOfTheSameName(t *testing.T) {
	cloud := fake.New(plugintest.Token)
	ours, theirs := newHost(t, cloud), newHost(t, cloud)
	theirs.Cluster.ID = "anothercloud"
	must(t, ours.Apply, 4)
	must(t, theirs.Apply, 4)
	must(t, ours.Destroy, 4)
	must(t, theirs.Apply, 0)
}

func TestAServerWhoseReplyWasLostIsNotMadeAgain(t *testing.T) {
	cloud, lose := fake.New(plugintest.Token), true
	host := newHost(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lose && r.Method == http.MethodPost && r.URL.Path == "/v1/servers" {
			w.WriteHeader(http.StatusBadGateway)
			w, lose = httptest.NewRecorder(), false
		}
		cloud.ServeHTTP(w, r)
	}))
	if _, err := host.Apply(); err == nil {
		t.Fatal("the lost reply went unnoticed")
	}
	result := must(t, host.Apply, 3)
	if result.Changes[0] != "await server/demo-cp-0" || result.Nodes["demo-cp-0"].NodeIP == "" || len(cloud.Servers()) != 3 {
		t.Errorf("got %+v, and %d servers", result, len(cloud.Servers()))
	}
}

func TestAnUnknownTypeIsFoundBeforeAnyWrite(t *testing.T) {
	host := newHost(t, fake.New(plugintest.Token))
	host.Pools[1].Settings.Type = "huge"
	result, err := host.Apply()
	if err == nil || !strings.Contains(err.Error(), "set workers.general.type to one of small, medium, large") || len(result.Changes) > 0 {
		t.Errorf("got the changes %q and the error %v", result.Changes, err)
	}
}

func TestApplyGoesOnOnceTheQuotaIsRaised(t *testing.T) {
	cloud := fake.New(plugintest.Token)
	host := newHost(t, cloud)
	cloud.Quota = 2
	_, err := host.Apply()
	if failure, ok := errors.AsType[*abi.Error](err); !ok || failure.Class != abi.ErrorCapacity {
		t.Fatalf("got the error %v", err)
	}

	cloud.Quota = 3
	if changes := must(t, host.Apply, 1).Changes; !slices.Equal(changes, []string{"create server/demo-general-1"}) {
		t.Errorf("got the changes %q", changes)
	}
}
