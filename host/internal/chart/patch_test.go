package chart

import (
	"bytes"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestAPatchNeedsItsTemplate(t *testing.T) {
	archive := packed(t, "web", "1.0.0", "")
	if same, err := Patch(archive, nil); err != nil || !bytes.Equal(same, archive) {
		t.Errorf("with no patch the chart changes, or %v", err)
	}
	_, err := Patch(archive, []abi.ChartPatch{{Template: "pod.yaml", Kind: "Pod", Merge: []byte("{}")}})
	wantError(t, err, "it has no templates/pod.yaml", "choose a version")
}
