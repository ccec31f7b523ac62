package cni

import (
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	calicoRepo      = "https://docs.tigera.io/calico/charts"
	calicoNamespace = "tigera-operator"
	// calicoSystem is where the operator runs all the rest.
	calicoSystem = "calico-system"
)

var calico = network{
	oldest:         "v3.32.0", // the first whose CRDs have a chart of their own
	defaultVersion: func(*version.Version) string { return "v3.32.1" },
	workloads: []state.Ref{
		workload("Deployment", calicoNamespace, "tigera-operator"),
		workload("Deployment", calicoSystem, "calico-typha"),
		workload("DaemonSet", calicoSystem, "calico-node"),
		workload("Deployment", calicoSystem, "calico-kube-controllers"),
		workload("Deployment", calicoSystem, "calico-apiserver"),
	},
	charts: func(network abi.Network, version string) []abi.Chart {
		var images []string
		for _, name := range []string{"apiserver", "cni", "kube-controllers", "node", "typha"} {
			images = append(images, "quay.io/calico/"+name+":"+version)
		}
		return []abi.Chart{
			{Name: "calico-crds", Namespace: calicoNamespace, Chart: "crd.projectcalico.org.v1", Repo: calicoRepo, Version: version},
			{Name: "calico", Namespace: calicoNamespace, Chart: "tigera-operator", Repo: calicoRepo, Version: version, Values: calicoValues(network), Images: images},
		}
	},
}

func calicoValues(network abi.Network) []byte {
	var pools []table
	for _, cidr := range network.Pods {
		pools = append(pools, table{
			"cidr": cidr,
			// "VXLANCrossSubnet" would send pods' own addresses within a subnet.
			"encapsulation": "VXLAN",
			// The rest are the operator's defaults. If it had to write them in, it would
			// come to own the list, and helm's next upgrade would conflict with it.
			"name": "default-ipv4-ippool", "blockSize": 26, "natOutgoing": "Enabled", "nodeSelector": "all()",
			"allowedUses": []string{"Workload", "Tunnel"}, "assignmentMode": "Automatic", "disableBGPExport": false, "disableNewAllocations": false,
		})
	}
	return encode(table{
		"installation": table{
			"calicoNetwork": table{
				"ipPools":        pools,
				"bgp":            "Disabled",
				"linuxDataplane": "Nftables", // as kube-proxy
				// By itself it takes the first address that it finds, which may be the public one.
				"nodeAddressAutodetectionV4": table{"kubernetes": "NodeInternalIP"},
			},
			"flexVolumePath": "None",
		},
		"manageCRDs": false, // the first release has them
		// These two collect and show flow logs.
		"goldmane": table{"enabled": false},
		"whisker":  table{"enabled": false},
	})
}
