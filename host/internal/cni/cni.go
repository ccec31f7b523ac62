// Package cni describes the pod networks that are installed from their makers'
// charts. It does no I/O.
//
// Both tunnel with VXLAN, since clouds drop packets that bear a pod's address. Both
// leave Services to kube-proxy, so their pods on the nodes' own network reach the
// API server by its Service before any pod network exists.
package cni

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

type table = map[string]any

type network struct {
	// oldest is the first release that takes the values, and is written as its charts' versions are.
	oldest         string
	defaultVersion func(kubernetes *version.Version) string
	charts         func(network abi.Network, version string) []abi.Chart
	workloads      []state.Ref
}

var networks = map[string]network{"cilium": cilium, "calico": calico}

// Names returns the values of network.cni that are installed from charts.
func Names() []string { return slices.Sorted(maps.Keys(networks)) }

// Version returns a version of the named network as its charts spell it, or says
// why it cannot be installed.
func Version(name, text string) (string, error) {
	oldest := networks[name].oldest
	parsed, err := version.ParseSemantic(text)
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not a full version, such as %q", text, oldest)
	case parsed.LessThan(version.MustParseSemantic(oldest)):
		return "", fmt.Errorf("%s is installed only from %s on", name, oldest)
	case oldest[0] == 'v':
		return "v" + parsed.String(), nil
	}
	return parsed.String(), nil
}

// Charts returns the releases of the cluster's pod network, or none if that is not
// one of [Names]. They are installed one after another, and the user's values are
// for the last. All have the same version: the one given, which comes from
// [Version], or else the default for the cluster's Kubernetes.
func Charts(cluster abi.Cluster, chosen string) []abi.Chart {
	n, ok := networks[cluster.Network.CNI]
	if !ok {
		return nil
	}
	return n.charts(cluster.Network, cmp.Or(chosen, n.defaultVersion(version.MustParseGeneric(cluster.Kubernetes))))
}

// Workloads returns those of the named network that call the API server, and so
// must restart to learn a new CA. The user's values may have turned some off.
func Workloads(name string) []state.Ref { return networks[name].workloads }

func workload(kind, namespace, name string) state.Ref {
	return state.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: namespace, Name: name}
}

func encode(values table) json.RawMessage {
	data, _ := json.Marshal(values) // it holds only JSON's types
	return data
}
