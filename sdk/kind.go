package sdk

import (
	"fmt"

	"github.com/slipway/slipway/abi"
)

// Kind is one kind of resource. S is its spec and O its outputs: structs whose
// JSON members are the kind's fields and the outputs that others can refer to.
//
// The host does not compare a member that is absent, so tag the optional ones
// with omitzero. A member that may hold a placeholder has the type [Value].
type Kind[S, O any] struct {
	// Name, Fields, Uses, Machine, Address and Sweep are as in [abi.Kind].
	Name    string
	Fields  []abi.Field
	Uses    []string
	Machine bool
	Address bool
	Sweep   bool

	// Observe returns one page of what exists. The first cursor is empty.
	Observe func(cluster abi.Cluster, cursor string) (Page[S, O], error)
	// Create may be nil for a kind that is only ever observed. Its first write
	// must make the resource known to Observe. If a later one fails, the host
	// finds the resource and leaves the rest to Update.
	Create func(Write[S, O]) (Result[O], error)
	// Update may be nil if no field is marked [abi.ChangeUpdate].
	Update func(Write[S, O]) (Result[O], error)
	// Delete succeeds if the resource is already gone. It returns a token for
	// Poll unless it is done.
	Delete func(Write[S, O]) (pending string, err error)
	// Poll returns the progress of each token, in order, from as few requests as
	// the cloud allows. It may be nil if nothing is ever pending.
	Poll func(cluster abi.Cluster, tokens []string) ([]Progress[O], error)
}

// Fields describes plain fields that change alike.
func Fields(change abi.ChangeMode, names ...string) []abi.Field {
	fields := make([]abi.Field, len(names))
	for i, name := range names {
		fields[i] = abi.Field{Name: name, Change: change}
	}
	return fields
}

// AnyKind is a [Kind], whatever its types.
type AnyKind interface {
	describe() abi.Kind
	check() error
	observe(abi.ObserveRequest) (listed, error)
	write(export string, req abi.WriteRequest) (abi.WriteResponse, error)
	poll(cluster abi.Cluster, tokens []string) ([]abi.PollResult, error)
}

// Page is one page of a kind's resources.
type Page[S, O any] struct {
	Items []Item[S, O]
	// Next is the cursor of the next page, and empty on the last.
	Next string
}

// Item is a resource that exists.
type Item[S, O any] struct {
	// Owner usually comes from [Classify].
	Owner
	// ID is the cloud's identifier.
	ID      string
	Spec    S
	Outputs O
	// Pending is a token for Poll, if the resource is still being made.
	Pending string
}

// Write is a request to create, update or delete one resource.
type Write[S, O any] struct {
	Cluster abi.Cluster
	// Name is the task's name.
	Name string
	// Spec is what is wanted, with no placeholder left. It is zero for Delete.
	Spec S
	// Actual is what Observe found. It is zero for Create.
	Actual Item[S, O]
	// Changes, IdempotencyKey, Resume and Access are as in [abi.WriteRequest].
	Changes        []abi.FieldChange
	IdempotencyKey string
	Resume         string
	Access         *abi.Access
}

// Result is the outcome of a create or an update.
type Result[O any] struct {
	// Pending is a token for Poll. If it is empty, the write is done.
	Pending string
	// Outputs count once the write is done.
	Outputs O
}

// Progress is how far a pending write has come. Its zero value is "pending".
type Progress[O any] struct {
	State abi.PollState
	// Outputs count with [abi.PollDone].
	Outputs O
	// Err says why the write failed, and implies [abi.PollFailed].
	Err error
}

// Task returns a wanted resource of this kind. It panics if S cannot be encoded
// as a JSON object.
func (k Kind[S, O]) Task(name string, spec S) abi.Task {
	return abi.Task{Kind: k.Name, Name: name, Spec: Encode(spec)}
}

// Ref names a task of this kind, for [Output] or [abi.Task.After].
func (k Kind[S, O]) Ref(name string) abi.Ref {
	return abi.Ref{Kind: k.Name, Name: name}
}

// Own is like [Kind.Ref] for another task of the same template.
func (k Kind[S, O]) Own(name string) abi.Ref {
	return abi.Ref{Kind: k.Name, Name: name, Own: true}
}

// Outputs finds the named resource of this kind and decodes its outputs.
func (k Kind[S, O]) Outputs(resources []abi.Resource, name string) (O, error) {
	for _, r := range resources {
		if r.Kind == k.Name && r.Name == name {
			return Decode[O](r.Outputs)
		}
	}
	var none O
	return none, fmt.Errorf("%s %q is not among the cluster's resources", k.Name, name)
}

func (k Kind[S, O]) describe() abi.Kind {
	return abi.Kind{Name: k.Name, Fields: k.Fields, Uses: k.Uses, Machine: k.Machine, Address: k.Address, Sweep: k.Sweep}
}

// check finds a missing handler before anything has been made.
func (k Kind[S, O]) check() error {
	if k.Observe == nil {
		return k.lacks(abi.ExportObserve)
	}
	if k.Create == nil {
		return nil
	}
	if k.Delete == nil {
		return k.lacks(abi.ExportDelete)
	}
	for _, field := range k.Fields {
		if field.Change == abi.ChangeUpdate && k.Update == nil {
			return k.lacks(abi.ExportUpdate)
		}
	}
	return nil
}

func (k Kind[S, O]) lacks(export string) error {
	return mistake("kind %q has no handler for %s", k.Name, export)
}

// listed is an [abi.ObserveResponse] whose specs and outputs are not encoded yet. To make [abi.Values]
// of them first would take three more passes over the JSON, which are most of the cost of a long list.
type listed struct {
	Items []listedItem `json:"items,omitempty"`
	Next  string       `json:"next,omitempty"`
}

type listedItem struct {
	abi.Item
	Spec    any `json:"spec"`
	Outputs any `json:"outputs"`
}

func (k Kind[S, O]) observe(req abi.ObserveRequest) (listed, error) {
	page, err := k.Observe(req.Cluster, req.Cursor)
	if err != nil {
		return listed{}, err
	}
	items := make([]listedItem, len(page.Items))
	for i, item := range page.Items {
		head := abi.Item{Name: item.Name, ID: item.ID, Class: item.Class, ClusterID: item.ClusterID, Pending: item.Pending}
		items[i] = listedItem{head, item.Spec, item.Outputs}
	}
	return listed{items, page.Next}, nil
}

func (k Kind[S, O]) write(export string, req abi.WriteRequest) (abi.WriteResponse, error) {
	w, err := decodeWrite[S, O](req)
	if err != nil {
		return abi.WriteResponse{}, fmt.Errorf("reading %s %q: %w", k.Name, req.Task.Name, err)
	}
	var result Result[O]
	switch {
	case export == abi.ExportCreate && k.Create != nil:
		result, err = k.Create(w)
	case export == abi.ExportUpdate && k.Update != nil:
		result, err = k.Update(w)
	case export == abi.ExportDelete && k.Delete != nil:
		result.Pending, err = k.Delete(w)
	default:
		err = k.lacks(export)
	}
	if err != nil || result.Pending != "" || export == abi.ExportDelete {
		return abi.WriteResponse{Pending: result.Pending}, err
	}
	return abi.WriteResponse{Outputs: Encode(result.Outputs)}, nil
}

func decodeWrite[S, O any](req abi.WriteRequest) (w Write[S, O], err error) {
	w = Write[S, O]{
		Cluster: req.Cluster, Name: req.Task.Name, Changes: req.Changes,
		IdempotencyKey: req.IdempotencyKey, Resume: req.Resume, Access: req.Access,
	}
	if w.Spec, err = Decode[S](req.Task.Spec); err != nil || req.Actual == nil {
		return w, err
	}
	a := req.Actual
	w.Actual = Item[S, O]{Owner: Owner{Name: a.Name, Class: a.Class, ClusterID: a.ClusterID}, ID: a.ID, Pending: a.Pending}
	if w.Actual.Spec, err = Decode[S](a.Spec); err != nil {
		return w, err
	}
	w.Actual.Outputs, err = Decode[O](a.Outputs)
	return w, err
}

func (k Kind[S, O]) poll(cluster abi.Cluster, tokens []string) ([]abi.PollResult, error) {
	if k.Poll == nil {
		return nil, k.lacks(abi.ExportPoll)
	}
	progress, err := k.Poll(cluster, tokens)
	if err != nil {
		return nil, err
	}
	if len(progress) != len(tokens) {
		return nil, mistake("kind %q gave %d results for %d tokens", k.Name, len(progress), len(tokens))
	}
	results := make([]abi.PollResult, len(progress))
	for i, p := range progress {
		switch {
		case p.Err != nil:
			results[i] = abi.PollResult{State: abi.PollFailed, Error: classed(p.Err)}
		case p.State == abi.PollDone:
			results[i] = abi.PollResult{State: abi.PollDone, Outputs: Encode(p.Outputs)}
		case p.State == "":
			results[i].State = abi.PollPending
		default:
			results[i].State = p.State
		}
	}
	return results, nil
}
