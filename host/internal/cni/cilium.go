package cni

import (
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

var cilium = network{
	oldest: "1.19.0",
	defaultVersion: func(kubernetes *version.Version) string {
		if kubernetes.Minor() <= 35 { // the last that Cilium 1.19 is tested with
			return "1.19.6"
		}
		return "1.20.0"
	},
	workloads: []state.Ref{workload("DaemonSet", "kube-system", "cilium"), workload("Deployment", "kube-system", "cilium-operator")},
	charts: func(network abi.Network, version string) []abi.Chart {
		return []abi.Chart{{
			Name: "cilium", Namespace: "kube-system", Chart: "cilium", Repo: "https://helm.cilium.io", Version: version,
			Values: encode(table{
				// Each node uses the share of network.pods that Kubernetes gave it.
				// Cilium's own pool is 10.0.0.0/8, which holds most clouds' machines.
				"ipam":                 table{"mode": "kubernetes"},
				"k8s":                  table{"requireIPv4PodCIDR": true},
				"routingMode":          "tunnel",
				"tunnelProtocol":       "vxlan",
				"kubeProxyReplacement": "false",
				// Without this, and with kube-proxy, a pod's hostPort is ignored.
				"cni":    table{"chainingMode": "portmap"},
				"hubble": table{"peerService": table{"clusterDomain": network.Domain}},
				// A second operator needs a second node, and helm would wait for it.
				"operator": table{"replicas": 1, "rollOutPods": true},
				// Its pods read their settings only when they start.
				"rollOutCiliumPods": true,
				"envoy":             table{"rollOutPods": true},
			}),
		}}
	},
}
