package spec

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
)

// CSIOptions are the keys of [csi] that only the host acts on.
type CSIOptions = ChartOptions

// ChartOptions adjust a chart that Slipway or the plugin chose.
type ChartOptions struct {
	// Version is empty for the one that is pinned.
	Version string
	// Values are laid over those that come with the choice.
	Values Values
}

func readCSI(top *table) (bool, CSIOptions) {
	t := top.common("csi", abi.KeyCSI).table()
	switchKey, versionKey, valuesKey := t.get("enabled"), t.common("version", abi.KeyCSIChart), t.common("values", abi.KeyCSIChart)
	if enabled, _ := switchKey.bool(); !enabled {
		if !t.r.isFaulty(switchKey.key) {
			refuse("has no effect without enabled = true", "set that in [csi], or remove this key", versionKey, valuesKey)
		}
		return false, CSIOptions{}
	}
	return true, CSIOptions{Version: versionKey.exactVersion(), Values: valuesKey.helmValues()}
}

// exactVersion reads a chart's version, which is no range.
func (v value) exactVersion() string {
	s := strings.TrimSpace(v.string())
	if _, err := version.ParseSemantic(s); s != "" && err != nil {
		v.fail(quote(s)+" is not a full version", `give all three parts, as in "1.2.3"`)
		return ""
	}
	return s
}
