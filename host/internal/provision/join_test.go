package provision

import (
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

func TestAControlPlaneJoinsThroughOneThatIsReady(t *testing.T) {
	s := runningCluster()
	s.Roster.Find("cp1").NodeIP, s.Roster.Find("cp2").NodeIP = "10.0.0.1", "10.0.0.2"
	newcomer := &state.Machine{Machine: abi.Machine{Name: "cp3", Role: abi.RoleControlPlane}}
	for _, c := range []struct {
		unready []string
		want    string
	}{
		{nil, "10.0.0.1:6443"},
		{[]string{"cp1"}, "10.0.0.2:6443"},
		{[]string{"cp1", "cp2"}, "10.0.0.2:6443"},
	} {
		m := &member{Run: &Run{State: (*state.Lock)(nil).Writer(s), Unready: c.unready}, Change: Change{Machine: newcomer}}
		if got := m.joinAddress(); got != c.want {
			t.Errorf("with %v unready, it joins through %s, not %s", c.unready, got, c.want)
		}
	}
}
