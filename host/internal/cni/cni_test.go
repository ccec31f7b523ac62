package cni

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func clusterWith(name, kubernetes string) abi.Cluster {
	return abi.Cluster{Kubernetes: kubernetes, Network: abi.Network{CNI: name, Pods: []string{"172.20.0.0/14"}, Domain: "k8s.example"}}
}

func TestTheVersionFollowsKubernetesUnlessItIsChosen(t *testing.T) {
	for _, c := range []struct{ name, kubernetes, chosen, want string }{
		{"cilium", "1.33.0", "", "cilium 1.19.6"},
		{"cilium", "1.35.9", "", "cilium 1.19.6"},
		{"cilium", "1.36.0", "", "cilium 1.20.0"},
		{"cilium", "1.36.0", "1.19.6", "cilium 1.19.6"},
		{"calico", "1.34.3", "", "calico-crds v3.32.1, calico v3.32.1"},
		{"calico", "1.34.3", "v3.32.7", "calico-crds v3.32.7, calico v3.32.7"},
		{"flannel", "1.34.3", "", ""},
	} {
		var got []string
		for _, chart := range Charts(clusterWith(c.name, c.kubernetes), c.chosen) {
			got = append(got, chart.Name+" "+chart.Version)
			if slices.ContainsFunc(chart.Images, func(image string) bool { return !strings.HasSuffix(image, ":"+chart.Version) }) {
				t.Errorf("%s %s has the images %q", chart.Name, chart.Version, chart.Images)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestAVersionIsSpeltAsItsChartsAre(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"cilium", "v1.20.2", "1.20.2"},
		{"cilium", "1.21.0-rc.1", "1.21.0-rc.1"},
		{"calico", "3.32.2", "v3.32.2"},
		{"calico", "v3.32.0", "v3.32.0"},
		{"cilium", "1.20", `"1.20" is not a full version, such as "1.19.0"`},
		{"calico", "v3.31.7", "calico is installed only from v3.32.0 on"},
	} {
		got, err := Version(c.name, c.text)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestPodsGetTheClustersRange(t *testing.T) {
	var values struct {
		IPAM   struct{ Mode string }
		Hubble struct {
			PeerService struct{ ClusterDomain string }
		}
		Installation struct {
			CalicoNetwork struct {
				IPPools []struct{ CIDR, Encapsulation string }
			}
		}
	}
	for _, name := range Names() {
		charts := Charts(clusterWith(name, "1.34.3"), "")
		if err := json.Unmarshal(charts[len(charts)-1].Values, &values); err != nil {
			t.Fatal(err)
		}
	}
	if values.IPAM.Mode != "kubernetes" || values.Hubble.PeerService.ClusterDomain != "k8s.example" {
		t.Errorf("Cilium has %+v and %+v", values.IPAM, values.Hubble)
	}
	if pools := values.Installation.CalicoNetwork.IPPools; len(pools) != 1 || pools[0].CIDR != "172.20.0.0/14" || pools[0].Encapsulation != "VXLAN" {
		t.Errorf("Calico has the pools %+v", pools)
	}
}
