package host

import (
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// Or heal would retire each successor in turn, for ever.
func TestAHostThatJoinsAgainStartsAfresh(t *testing.T) {
	s := &state.State{Initialised: true, Roster: state.Roster{Hosts: []state.Host{{Name: "b", Pool: "w"}}}}
	roster.AddHost(s, "b", abi.RoleWorker, abi.Template{})
	o := &operation{
		draft: draft{state: s}, run: runMemory{drained: []string{"b"}},
		repair: &repair{machines: map[string]verdict{"b": {reason: "ill", repairs: 1}}},
	}
	retire := lifecycle.Step{Action: lifecycle.Retire, Machine: "b"}
	o.steps = []lifecycle.Step{retire}
	condemn := lifecycle.Step{Action: lifecycle.Condemn, Machine: "b"}

	o.enter(roster.Copy(s), retire, nil)
	if !o.wasPlanned(condemn) {
		t.Error("a forecast used up the plan")
	}
	if m := o.observedMachine(s.Roster.Find("b"), vitals{}); m.Unhealthy == "" || !m.Drained {
		t.Errorf("after a forecast: %+v", m)
	}
	o.enter(s, retire, nil)
	roster.AddHost(s, "b", abi.RoleWorker, abi.Template{})
	successor := s.Roster.Find("b")
	if m := o.observedMachine(successor, vitals{}); m.Unhealthy != "" || m.Drained || successor.Repairs != 1 {
		t.Errorf("the successor, after %d repairs: %+v", successor.Repairs, m)
	}
	if o.wasPlanned(condemn) || o.wasPlanned(retire) {
		t.Error("the plan to retire one machine lets its successor be retired too")
	}
}
