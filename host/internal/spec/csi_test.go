package spec

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func loadWithDriver(t *testing.T, text string) (*Cluster, error) {
	t.Helper()
	if err := os.WriteFile("cluster.toml", []byte(head+text), 0o600); err != nil {
		t.Fatal(err)
	}
	manifest := acme
	manifest.Supports = append(slices.Clone(acme.Supports), abi.KeyCSI, abi.KeyCSIChart)
	return Load(t.Context(), "cluster.toml", func(context.Context, string) (Plugin, error) { return testPlugin{manifest: manifest}, nil })
}

func TestTheChartsThatSlipwayChoosesCanBeAdjusted(t *testing.T) {
	inEmptyFolder(t)
	c, err := loadWithDriver(t, `
csi = { enabled = true, version = "2.0.1", values = { token = { from_env = "TOKEN" } } }
network = { cni = "Calico", cni_chart = { version = "3.32.2", values = "whisker: {enabled: true}" } }`)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, c.CSI, true)
	equal(t, c.CSIOptions, ChartOptions{Version: "2.0.1", Values: Values{"token": Secret{Key: "csi.values.token", Variable: "TOKEN"}}})
	equal(t, c.Network.CNI, "calico")
	equal(t, c.CNIChart, ChartOptions{Version: "v3.32.2", Values: Values{"whisker": map[string]any{"enabled": true}}})
	if c, err := loadWithDriver(t, ""); err != nil || c.CSI {
		t.Errorf("by default the driver is wanted, or %v", err)
	}
}

func TestProblemsOfTheChartsThatSlipwayChooses(t *testing.T) {
	inEmptyFolder(t)
	_, err := loadAt(t, "cluster.toml", head+"[csi]\nenabled = true")
	expect(t, err, "3: csi: the acme provider does not support this key")
	for _, c := range [][2]string{
		{"csi = true", "3: csi: must be a table"},
		{"csi = { enabled = 'yes', version = '1.2.3' }", "3: csi.enabled: must be true or false"},
		{"csi.version = '1.2.3'", "3: csi.version: has no effect without enabled = true"},
		{"csi = { enabled = false, values = {} }", "3: csi.values: has no effect without enabled = true"},
		{"csi = { enabled = true, version = '^2' }", `3: csi.version: "^2" is not a full version`},
		{"csi = { enabled = true, values = 3 }", "3: csi.values: must be a table"},
		{"network.cni_chart.version = '1.2.3'", `3: network.cni_chart: has no effect, since "routes" is not installed from a chart`},
		{"network = { cni = 'cillium', cni_chart.version = '1.20.0' }", `3: network.cni: ...did you mean "cilium"?`},
		{"network = { cni = 'cilium', cni_chart.version = '1.20' }", `3: network.cni_chart.version: "1.20" is not a full version`},
		{"network = { cni = 'cilium', cni_chart.version = '1.18.9' }", "3: network.cni_chart.version: cilium is installed only from 1.19.0 on"},
		{"network = { cni = 'cilium', cni_chart.value = {} }", "3: network.cni_chart.value: ...did you mean `values`?"},
	} {
		_, err := loadWithDriver(t, c[0])
		expect(t, err, c[1])
	}
}

func TestADriverWithNoChartTakesNoVersionOrValues(t *testing.T) {
	inEmptyFolder(t)
	if err := os.WriteFile("cluster.toml", []byte(head+"csi = { enabled = true, version = '1.2.3', values.a = 1 }"), 0o600); err != nil {
		t.Fatal(err)
	}
	manifest := acme
	manifest.Supports, manifest.Lacks = append(slices.Clone(acme.Supports), abi.KeyCSI), map[abi.CommonKey]string{abi.KeyCSIChart: "it has no chart"}
	_, err := Load(t.Context(), "cluster.toml", func(context.Context, string) (Plugin, error) { return testPlugin{manifest: manifest}, nil })
	if err == nil || strings.Count(err.Error(), "does not support this key: it has no chart") != 2 {
		t.Errorf("got %v", err)
	}
}
