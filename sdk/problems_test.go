package sdk_test

import (
	"net/netip"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func TestCheckRoom(t *testing.T) {
	pools := []abi.Pool{{Count: 3}, {Count: 9}}
	for _, c := range []struct {
		nodes string
		kept  int
		want  string
	}{
		{"10.0.0.0/28", 4, ""},
		{"10.0.0.0/28", 5, "10.0.0.0/28 has room for 11 machines, and the cluster has 12"},
		{"10.0.0.0/32", 4, "10.0.0.0/32 has room for 0 machines, and the cluster has 12"},
		{"0.0.0.0/0", 4, ""},
		{"2001:db8::/64", 4, ""},
	} {
		var problems sdk.Problems
		problems.CheckRoom(netip.MustParsePrefix(c.nodes), c.kept, pools)
		if got := append(problems, abi.Problem{})[0].Message; got != c.want {
			t.Errorf("%s less %d: got %q", c.nodes, c.kept, got)
		}
	}
}
