package state

import (
	"encoding/json"
	"fmt"
)

// marker stands in the place of the state, at either end of a move.
type marker struct {
	Format int   `json:"format"`
	Move   *move `json:"move"`
	// State is set at the destination only. It is the stored form that takes the marker's
	// place, so the last step of a move needs no key.
	State json.RawMessage `json:"state,omitempty"`
}

type move struct {
	// ID is the same at both ends, and new for each attempt.
	ID        string `json:"id"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	// Count is the [State.Moves] of the state that is carried.
	Count   int    `json:"count"`
	From    string `json:"from"`
	To      string `json:"to"`
	Command string `json:"command"`
	Note    string `json:"note,omitempty"`
}

// markerIn returns nil for anything but a marker.
func markerIn(stored []byte) *marker {
	var m marker
	if json.Unmarshal(stored, &m) != nil || m.Move == nil || m.Format > Format {
		return nil
	}
	return &m
}

func (m *marker) arriving() bool { return len(m.State) > 0 }

// MovedError says that a store is one end of a move, and not the one with the live state.
type MovedError struct {
	From, To string
	// Arriving says that this is the destination, and that the move is unfinished.
	Arriving            bool
	name, command, note string
}

func (e *MovedError) Error() string {
	if e.Arriving {
		return fmt.Sprintf("a move of the state from %s to %s is unfinished; finish it by running `slipway %s` again", e.From, e.To, e.command)
	} else if e.note != "" {
		return fmt.Sprintf("the state has moved to %s; %s", e.To, e.note)
	}
	return fmt.Sprintf("the state has moved to %s; put that in the cluster file's `state` key or, to use this place for a new cluster, delete %s", e.To, e.name)
}

func checkMoved(stored []byte, name string) error {
	if m := markerIn(stored); m != nil {
		return &MovedError{From: m.Move.From, To: m.Move.To, Arriving: m.arriving(), name: name, command: m.Move.Command, note: m.Move.Note}
	}
	return nil
}
