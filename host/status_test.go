package host

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

func TestStatusTellsOfUnfinishedWork(t *testing.T) {
	s := &state.State{Restore: &state.Restore{Backup: "nightly"}, Roster: state.Roster{
		Machines: []*state.Machine{{Replace: "its type has changed", Cordoned: true}, {Reboot: &state.Reboot{}}, {Cordoned: true}, {}},
		Retired:  []*state.Machine{{}},
	}}
	s.Roster.Retired[0].Name = "old"
	status := sighting{}.status(s)
	var pending []string
	for _, machine := range status.Machines {
		pending = append(pending, machine.Pending)
	}
	if !slices.Equal(pending, []string{"replaced, because its type has changed", "rebooted", "removed or uncordoned, since a drain was begun", ""}) {
		t.Errorf("got %q", pending)
	}
	if w := status.Warnings; len(w) != 2 || !strings.Contains(w[0], "restore of nightly is unfinished") || !strings.HasPrefix(w[1], "old has left") {
		t.Errorf("got %q", w)
	}
}

// A restore loses data, so members that are merely out of reach must not suggest one.
func TestStatusSuggestsARestoreOnlyIfNothingShowsAQuorum(t *testing.T) {
	for _, test := range []struct {
		seen sighting
		want bool
	}{
		{sighting{members: []etcd.Member{{}, {}, {}}}, true},
		{sighting{members: []etcd.Member{{}, {}, {}}, nodes: map[string]kube.Node{}}, false},
		{sighting{members: []etcd.Member{{Leader: true}, {}, {}}}, false},
		{sighting{}, false},
	} {
		if got := test.seen.etcdWarnings(); strings.Contains(strings.Join(got, ""), "slipway restore") != test.want {
			t.Errorf("%+v: got %q", test.seen, got)
		}
	}
}
