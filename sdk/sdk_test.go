//go:build !wasip1

package sdk

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// These tests cover what needs no host. Package sandbox runs the SDK in a module.

type testSpec struct {
	Network Value[string]  `json:"network,omitzero"`
	Disks   []Value[int64] `json:"disks,omitzero"`
	Public  Value[bool]    `json:"public,omitzero"`
}

type testOutputs struct {
	ID string `json:"id"`
}

type testKind = Kind[testSpec, testOutputs]

func observeNothing(abi.Cluster, string) (page Page[testSpec, testOutputs], err error) {
	return page, nil
}

func modelNothing(abi.ModelRequest) (model abi.ModelResponse, err error) { return model, nil }

func wantAnswer(t *testing.T, p *Plugin, export, input, want string) {
	t.Helper()
	if got := string(p.serve(export, []byte(input))); !strings.Contains(got, want) {
		t.Errorf("%s answered %s\nwant %s", export, got, want)
	}
}

func TestTaskHoldsPlaceholders(t *testing.T) {
	k := testKind{Name: "k"}
	for want, spec := range map[string]testSpec{
		`{}`:                          {},
		`{"disks":[],"public":false}`: {Disks: []Value[int64]{}, Public: Known(false)},
		`{"network":{"$ref":{"kind":"k","name":"main","output":"id"}}}`:                           {Network: Output[string](k.Ref("main"), "id")},
		`{"disks":[9007199254740993,{"$ref":{"kind":"k","name":"-d","own":true,"output":"id"}}]}`: {Disks: []Value[int64]{Known[int64](1<<53 + 1), Output[int64](k.Own("-d"), "id")}},
	} {
		if got := string(mustMarshal(k.Task("n", spec).Spec)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMissingHandlersFailDescribe(t *testing.T) {
	create := func(Write[testSpec, testOutputs]) (r Result[testOutputs], err error) { return r, nil }
	remove := func(Write[testSpec, testOutputs]) (string, error) { return "", nil }
	with := func(k testKind) *Plugin { return &Plugin{Model: modelNothing, Kinds: []AnyKind{k}} }
	for want, p := range map[string]*Plugin{
		"Register was not called":   nil,
		"Model and Kinds":           {Model: modelNothing},
		"Bootstrap and Endpoint":    {Endpoint: func(abi.EndpointRequest) (r abi.EndpointResponse, err error) { return r, nil }},
		"Addons needs CCM":          {Addons: func(abi.AddonsRequest) (r abi.AddonsResponse, err error) { return r, nil }},
		"no handler for observe":    with(testKind{}),
		"no handler for delete":     with(testKind{Observe: observeNothing, Create: create}),
		"no handler for update":     with(testKind{Observe: observeNothing, Create: create, Delete: remove, Fields: []abi.Field{{Change: abi.ChangeUpdate}}}),
		`"interfaces":["resource"]`: with(testKind{Observe: observeNothing}),
	} {
		wantAnswer(t, p, abi.ExportDescribe, "", want)
	}
	p := with(testKind{Name: "k", Observe: observeNothing})
	wantAnswer(t, p, abi.ExportCreate, `{"task":{"kind":"k"}}`, "no handler for create")
	wantAnswer(t, p, abi.ExportCreate, `{"task":{"kind":"k","spec":{"public":1}}}`, "cannot unmarshal number")
	wantAnswer(t, p, abi.ExportObserve, `{"kind":"z"}`, "unknown kind")
}

func TestPollBatchesByKindAndKeepsOrder(t *testing.T) {
	var batches []string
	poll := func(_ abi.Cluster, tokens []string) (progress []Progress[testOutputs], err error) {
		batches = append(batches, strings.Join(tokens, "+"))
		for _, token := range tokens {
			if token != "lost" {
				progress = append(progress, Progress[testOutputs]{State: abi.PollState(token), Outputs: testOutputs{"1"}})
			}
		}
		return progress, nil
	}
	p := &Plugin{Kinds: []AnyKind{testKind{Name: "a", Poll: poll}, testKind{Name: "b", Poll: poll}}}
	wantAnswer(t, p, abi.ExportPoll, `{"operations":[{"kind":"a","token":"done"},{"kind":"b","token":"resume"},{"kind":"a"}]}`,
		`[{"state":"done","outputs":{"id":"1"}},{"state":"resume"},{"state":"pending"}]`)
	if !slices.Equal(batches, []string{"done+", "resume"}) {
		t.Errorf("the batches were %q", batches)
	}
	wantAnswer(t, p, abi.ExportPoll, `{"operations":[{"kind":"a","token":"lost"}]}`, "gave 0 results for 1 tokens")
}

func TestStatusDecidesTheClass(t *testing.T) {
	api := API{Endpoint: "api", Header: map[string]string{"Accept": "text/json"}, Explain: func(reply Response, err *abi.Error) {
		if reply.Status == 422 {
			*err = abi.Error{Class: abi.ErrorCapacity, Message: "sold out", Mend: "choose another type"}
		}
	}}
	if err := api.JSON("GET", "/", nil, nil); err == nil || !strings.Contains(err.Error(), "only in the sandbox") {
		t.Errorf("with no host: %v", err)
	}
	native := exchange
	defer func() { exchange = native }()
	for status, class := range map[int]abi.ErrorClass{
		307: abi.ErrorFatal, 400: abi.ErrorFatal, 401: abi.ErrorForbidden, 403: abi.ErrorForbidden, 404: abi.ErrorFatal,
		408: abi.ErrorRetry, 422: abi.ErrorCapacity, 429: abi.ErrorRetry, 500: abi.ErrorRetry, 503: abi.ErrorRetry,
	} {
		exchange = func(_ string, block []byte) []byte {
			if want := `{"endpoint":"api","method":"POST","url":"/x","header":{"accept":"text/json","content-type":"application/json"}}` + "\n[1]"; string(block) != want {
				t.Errorf("sent %s", block)
			}
			return fmt.Appendf(nil, "{\"result\":{\"status\":%d}}\nno\n  way", status)
		}
		err := fmt.Errorf("ordering: %w", api.JSON("POST", "/x", []int{1}, nil))
		want := abi.Error{Class: class, Message: fmt.Sprintf("ordering: POST /x: status %d: no way", status)}
		if status == 422 {
			want.Message, want.Mend = "ordering: sold out", "choose another type"
		}
		if got := *classed(err); got != want || Status(err) != status {
			t.Errorf("got %+v with status %d, want %+v", got, Status(err), want)
		}
	}
}

func TestClassify(t *testing.T) {
	ours := abi.Cluster{Name: "prod", ID: "one", Tags: map[string]string{"team": "web", LabelID: "forged"}}
	if labels := Labels(ours, "n"); labels["team"] != "web" {
		t.Errorf("the user's tags are missing from %v", labels)
	}
	for _, c := range []struct {
		maker abi.Cluster
		want  Owner
	}{
		{ours, Owner{"n", abi.ClassManaged, "one"}},
		{abi.Cluster{Name: "prod", ID: "two"}, Owner{"n", abi.ClassNamesake, "two"}},
		{abi.Cluster{Name: "test", ID: "one"}, Owner{}},
		{abi.Cluster{Name: "prod"}, Owner{}},
	} {
		if got, ok := Classify(ours, Labels(c.maker, "n")); got != c.want || ok != (c.want != Owner{}) {
			t.Errorf("made by %+v: got %+v, %v", c.maker, got, ok)
		}
	}
}

func TestAllPages(t *testing.T) {
	list := func(next map[string]string) ([]string, error) {
		return AllPages(func(cursor string) ([]string, string, error) {
			if cursor == "broken" {
				return nil, "", errors.ErrUnsupported
			}
			return []string{"at " + cursor}, next[cursor], nil
		})
	}
	if got, err := list(map[string]string{"": "a", "a": "b"}); !slices.Equal(got, []string{"at ", "at a", "at b"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, next := range []map[string]string{{"": "a", "a": "a"}, {"": "broken"}} {
		if got, err := list(next); got != nil || err == nil {
			t.Errorf("%v gave %q, %v", next, got, err)
		}
	}
}
