package sdk_test

import (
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

func TestOnlyWhatIsSurelyOursHasTheClustersID(t *testing.T) {
	for sure, id := range map[bool]string{true: "ours", false: ""} {
		want := sdk.Owner{Name: "data", Class: abi.ClassVolume, ClusterID: id}
		if got := sdk.SweptOwner(abi.Cluster{ID: "ours"}, "data", abi.ClassVolume, sure); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
