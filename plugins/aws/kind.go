package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// outputs is one shape for all kinds.
type outputs struct {
	// ID is what other requests name the resource by: an ID, an ARN or a name.
	ID        string `json:"id"`
	DNSName   string `json:"dns_name,omitempty"`
	PrivateIP string `json:"private_ip,omitempty"`
	PublicIP  string `json:"public_ip,omitempty"`
	// PublicRange holds PublicIP alone.
	PublicRange string `json:"public_range,omitempty"`
	// Parts are an instance's root volume and first interface, which share its tags.
	Parts []string `json:"parts,omitempty"`
}

func (o outputs) at(publicIP string) outputs {
	if publicIP != "" {
		o.PublicIP, o.PublicRange = publicIP, publicIP+"/32"
	}
	return o
}

type (
	write[S any] = sdk.Write[S, outputs]
	item[S any]  = sdk.Item[S, outputs]
	page[S any]  = sdk.Page[S, outputs]
	result       = sdk.Result[outputs]
	progress     = sdk.Progress[outputs]
	// ref is an ID that may be another task's output.
	ref = sdk.Value[string]
)

func idOf(task abi.Task) ref { return outputOf(task, "id") }

func outputOf(task abi.Task, output string) ref {
	return sdk.Output[string](abi.Ref{Kind: task.Kind, Name: task.Name}, output)
}

func refs(ids []string) []ref {
	list := make([]ref, len(ids))
	for i, id := range ids {
		list[i] = sdk.Known(id)
	}
	return list
}

func ids(refs []ref) []string {
	list := make([]string, len(refs))
	for i, ref := range refs {
		list[i] = ref.Get()
	}
	return list
}

// field is updatable if it has a repair, and otherwise create-only unless it
// forces a replacement. A repair may be sent twice.
type field[S any] struct {
	name    string
	compare abi.CompareMode
	replace bool
	repair  func(write[S]) error
}

// fields are a kind's, in the order in which they are repaired.
type fields[S any] []field[S]

func (fs fields[S]) describe() []abi.Field {
	described := make([]abi.Field, len(fs))
	for i, f := range fs {
		described[i] = abi.Field{Name: f.name, Compare: f.compare, Change: abi.ChangeCreateOnly}
		if f.repair != nil {
			described[i].Change = abi.ChangeUpdate
		} else if f.replace {
			described[i].Change = abi.ChangeReplace
		}
	}
	return described
}

func (fs fields[S]) update(w write[S]) (result, error) {
	for _, f := range fs {
		if f.repair != nil && sdk.Changed(w.Changes, f.name) {
			if err := f.repair(w); err != nil {
				return result{}, err
			}
		}
	}
	return result{Outputs: w.Actual.Outputs}, nil
}

// finish gives a new resource the fields that its first request could not set.
func (fs fields[S]) finish(w write[S], made outputs, names ...string) (result, error) {
	w.Actual.ID, w.Actual.Outputs = made.ID, made
	for _, name := range names {
		w.Changes = append(w.Changes, abi.FieldChange{Field: name})
	}
	return fs.update(w)
}

// found starts an item.
func found[S any](id string, spec S) item[S] {
	return item[S]{ID: id, Spec: spec, Outputs: outputs{ID: id}}
}

// named completes an item that is known by its name, which holds the cluster's ID.
func named[S any](cluster abi.Cluster, task, id string, spec S) item[S] {
	it := found(id, spec)
	it.Owner = sdk.Owner{Name: task, Class: abi.ClassManaged, ClusterID: cluster.ID}
	return it
}

// ofCluster filters for what has the cluster's name, whatever its ID.
func ofCluster(cluster abi.Cluster) form { return where("tag:"+sdk.LabelCluster, cluster.Name) }

// observer lists a kind of EC2's. Convert gives no ID to what is as good as gone.
func observer[R labelled, S any](l listing[R], convert func(R) item[S]) func(abi.Cluster, string) (page[S], error) {
	return func(cluster abi.Cluster, cursor string) (page[S], error) {
		resources, next, err := l.page(ofCluster(cluster), cursor)
		return page[S]{Items: classified(cluster, resources, convert), Next: next}, err
	}
}

func classified[R labelled, S any](cluster abi.Cluster, resources []R, convert func(R) item[S]) (items []item[S]) {
	for _, resource := range resources {
		owner, ok := sdk.Classify(cluster, resource.labels())
		if it := convert(resource); ok && it.ID != "" {
			it.Owner = owner
			items = append(items, it)
		}
	}
	return items
}

// deleter deletes by one request, which takes the ID as param.
func deleter[S any](s service, action, param string) func(write[S]) (string, error) {
	return func(w write[S]) (string, error) {
		return "", unlessGone(s.do(action, form{param: w.Actual.ID}))
	}
}

// A token for poll is an ID after one of these.
const (
	coming = "up:"
	going  = "down:"
)

func idsIn(tokens []string) []string {
	list := make([]string, len(tokens))
	for i, token := range tokens {
		_, list[i], _ = strings.Cut(token, ":")
	}
	return list
}

// follow answers tokens from how far each resource that was listed has come.
// One that is not listed may be too new to show.
func follow(tokens []string, rising map[string]progress, lingering map[string]bool) []progress {
	answers := make([]progress, len(tokens))
	for i, token := range tokens {
		if id, deleted := strings.CutPrefix(token, going); !deleted {
			answers[i] = rising[strings.TrimPrefix(token, coming)]
		} else if !lingering[id] {
			answers[i].State = abi.PollDone
		}
	}
	return answers
}
