package footprint_test

import (
	"path"
	"slices"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/node/footprint"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func deleted(file string) bool {
	for ; file != "/"; file = path.Dir(file) {
		if slices.ContainsFunc(slices.Concat(footprint.Paths, footprint.Patterns, footprint.Agent), func(pattern string) bool { return must(path.Match(pattern, file)) }) {
			return true
		}
	}
	return false
}

func TestAResetRemovesAllThatTheRecipesWrite(t *testing.T) {
	login := state.Login{User: "u", Password: "p"}
	n := recipe.Node{
		Role: abi.RoleControlPlane, BootstrapResponse: abi.BootstrapResponse{NodeName: "a", NodeIP: "10.0.0.3"},
		Cluster: abi.Cluster{Name: "prod", Kubernetes: "1.34.3", Network: abi.Network{Pods: []string{"10.244.0.0/16"}, CNI: "routes"}},
		Texts:   state.Texts{"u": []byte("me"), "p": []byte("secret")},
		Proxy:   state.Proxy{URL: "http://proxy.test:3128", Login: login}, Registries: map[string]state.Registry{"registry.test": {Login: login}},
	}
	keys, endpoint := must(pki.New(time.Now())), abi.EndpointResponse{External: "10.0.0.2:6443", Internal: "10.0.0.2:6443"}
	written := []string{genesis.LogPath, recipe.SnapshotPath}
	for _, plan := range []protocol.Plan{must(n.Prepare(nil, nil)), must(n.Init(keys, endpoint, "token")), must(n.Join(keys, endpoint, endpoint.Internal)), n.Stage(true), n.UpdateKubelet(true)} {
		for _, step := range plan.Steps {
			switch {
			case step.Revocable: // the machine has a record of these
			case step.File != nil:
				written = append(written, step.File.Path)
			case step.Program != "":
				written = append(written, step.Program)
			case step.Unit != nil && step.Unit.Content != "":
				written = append(written, "/etc/systemd/system/"+step.Unit.Name)
			case step.Archive != nil && step.Archive.Members == nil:
				written = append(written, step.Archive.Dir)
			case step.Archive != nil:
				for _, member := range step.Archive.Members {
					written = append(written, path.Join(step.Archive.Dir, member))
				}
			case step.Kubeadm != nil:
				for _, file := range step.Kubeadm.Files {
					written = append(written, file.Path)
				}
			}
		}
	}
	if !slices.Contains(written, "/etc/kubernetes/pki/ca.key") {
		t.Fatalf("the recipes write only %q", written)
	}
	for _, file := range written {
		if !deleted(file) {
			t.Errorf("a reset would leave %s", file)
		}
	}
	for _, file := range append([]string{footprint.Mark, "/usr/local/bin/helm", "/etc/ssh/ssh_host_ed25519_key"}, footprint.Rivals...) {
		if deleted(file) {
			t.Errorf("the agent would delete %s", file)
		}
	}
}
