//go:build !wasip1

package sdk

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestRelabelKeepsOthersLabels(t *testing.T) {
	w := Write[struct{}, struct{}]{
		Cluster: abi.Cluster{Name: "demo", ID: "id", Tags: map[string]string{"team": "shop"}}, Name: "task",
		Changes: []abi.FieldChange{
			{Field: "rules", Remove: []json.RawMessage{[]byte(`"theirs"`)}},
			{Field: "tags", Remove: []json.RawMessage{[]byte(`"tier"`)}},
		},
	}
	current := map[string]string{"team": "web", "tier": "gold", "theirs": ""}
	want := map[string]string{"team": "shop", "theirs": "", LabelCluster: "demo", LabelID: "id", LabelTask: "task"}
	if got, err := w.Relabel("tags", current); err != nil || !maps.Equal(got, want) || len(current) != 3 {
		t.Errorf("got %v, %v, and left %v", got, err, current)
	}
	if _, err := Unwanted[int](w.Changes, "tags"); err == nil {
		t.Error("a string was read as a number")
	}
}

func TestListTakesAnyKindOfCursor(t *testing.T) {
	defer func(was func(string, []byte) []byte) { exchange = was }(exchange)
	type item struct {
		ID int `json:"id"`
	}
	for member, want := range map[string]string{``: "", `,"next":2`: "2", `,"next":"a\u0026b"`: "a&b"} {
		exchange = func(_ string, request []byte) []byte {
			if !strings.Contains(string(request), `"items":{"path":"things","list":true,"fields":{"id":`) {
				t.Errorf("the request is %s", request)
			}
			return []byte(`{"result":{"status":200}}` + "\n" + `{"items":[{"id":7}]` + member + `}`)
		}
		if items, next, err := List[item](API{}, "/things", "things", "next"); err != nil || next != want || !slices.Equal(items, []item{{7}}) {
			t.Errorf("with %q: got %v, %q, %v", member, items, next, err)
		}
	}
}

func TestMergeKeepsOthersEntriesInTheirOrder(t *testing.T) {
	changes := []abi.FieldChange{
		{Field: "tags", Remove: []json.RawMessage{[]byte(`"old"`)}},
		{Field: "other", Remove: []json.RawMessage{[]byte(`"theirs"`)}},
	}
	wanted := []string{"new", "kept"}
	merged, changed := MergeSet(changes, "tags", []string{"theirs", "old", "kept"}, wanted)
	if !changed || !slices.Equal(merged, []string{"theirs", "kept", "new"}) {
		t.Errorf("got %q, %v", merged, changed)
	}
	if _, changed := MergeSet(changes, "tags", merged, wanted); changed {
		t.Error("a second merge is a change")
	}
}
