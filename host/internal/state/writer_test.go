package state

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestAStateIsLaidOutAsJSONWouldBe(t *testing.T) {
	decoys := abi.Cluster{Name: "\n  \"secrets\": \"", Cloud: abi.Values{"secrets": json.RawMessage("{\n  \"secrets\": \"\"}")}}
	for _, sealed := range [][]byte{nil, {}, {0xff}, {0xfb, 0xff}, bytes.Repeat([]byte{0xfb, 0xff, 0xfe}, 1000)} {
		s := State{Cluster: decoys, Sealed: sealed}
		if got, want := must(layOut(s)), append(must(json.MarshalIndent(s, "", "  ")), '\n'); !bytes.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
