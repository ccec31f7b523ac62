package sdk_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func TestAMarkSaysWhoseAResourceIs(t *testing.T) {
	cluster := abi.Cluster{Name: "prod", ID: "ours"}
	mark := sdk.Mark(cluster, "task")
	for text, want := range map[string]sdk.Owner{
		mark:                 {Name: "task", Class: abi.ClassManaged, ClusterID: "ours"},
		mark + " and a note": {Name: "task", Class: abi.ClassManaged, ClusterID: "ours"},
		sdk.Mark(abi.Cluster{Name: "prod", ID: "theirs"}, "task"): {Name: "task", Class: abi.ClassNamesake, ClusterID: "theirs"},
		sdk.Mark(abi.Cluster{Name: "prod-2", ID: "ours"}, "task"): {},
		sdk.Mark(cluster, ""): {},
		"copy of " + mark:     {},
	} {
		if got, ok := sdk.ClassifyMark(cluster, text); got != want || ok != (want != sdk.Owner{}) {
			t.Errorf("%q: got %+v, %v", text, got, ok)
		}
	}
}

func TestMergeKeepsOthersEntriesInTheirOrder(t *testing.T) {
	changes := []abi.FieldChange{
		{Field: "tags", Remove: []json.RawMessage{[]byte(`"old"`)}},
		{Field: "other", Remove: []json.RawMessage{[]byte(`"theirs"`)}},
	}
	wanted := []string{"new", "kept"}
	merged, changed := sdk.Merge(changes, "tags", []string{"theirs", "old", "kept"}, wanted)
	if !changed || !slices.Equal(merged, []string{"theirs", "kept", "new"}) {
		t.Errorf("got %q, %v", merged, changed)
	}
	if _, changed := sdk.Merge(changes, "tags", merged, wanted); changed {
		t.Error("a second merge is a change")
	}
}
