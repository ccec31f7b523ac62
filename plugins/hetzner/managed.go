package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// labelRole is what the load balancer finds its targets by.
const labelRole = "slipway-role"

var ownLabels = append(sdk.OwnLabels(), labelRole)

type outputs struct {
	// ID is the resource's, or for a subnet or a route its network's.
	ID      int64  `json:"id"`
	Public  string `json:"public,omitempty"`
	Private string `json:"private,omitempty"`
	Gateway string `json:"gateway,omitempty"`
	Name    string `json:"name,omitempty"`
}

type result = sdk.Result[outputs]

// tagged is the part of a spec that every kind with labels has.
type tagged struct {
	Tags map[string]string `json:"tags,omitempty"`
}

func (h head) tagged() tagged {
	tags := maps.Clone(h.Labels)
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(ownLabels, key) })
	return tagged{tags}
}

// managed makes a kind of resources that have labels. A creation and an update
// go on alike: each looks at the resource and takes one step, until none is left.
// So whatever a creation leaves undone, an update can finish.
type managed[T resource, S any] struct {
	from collection[T]
	// view gives an item's spec, its outputs other than the ID, and whether it is pending.
	view func(abi.Cluster, T) sdk.Item[S, outputs]
	// request is the body of a creation. It gets labels, and a name if it has none.
	request func(sdk.Write[S, outputs]) (object, error)

	// The rest may be nil. labels are those that depend on the spec.
	labels func(S) map[string]string
	// next returns nil when the resource is as wanted.
	next func(sdk.Write[S, outputs], T) (*step, error)
	// release comes before a deletion, which its error prevents.
	release func(abi.Cluster, T) error
}

func (m managed[T, S]) kind(k sdk.Kind[S, outputs]) sdk.Kind[S, outputs] {
	k.Name = string(m.from)
	k.Fields = append(k.Fields, sdk.SharedSetField("tags"))
	k.Create, k.Update, k.Delete = m.write, m.write, m.delete
	if k.Observe == nil {
		k.Observe = m.observe
	}
	if k.Poll == nil {
		k.Poll = pollActions
	}
	return k
}

func (m managed[T, S]) item(cluster abi.Cluster, found T, owner sdk.Owner) sdk.Item[S, outputs] {
	item, id := m.view(cluster, found), found.header().ID
	item.Owner, item.ID, item.Outputs.ID = owner, idText(id), id
	return item
}

func (m managed[T, S]) observe(cluster abi.Cluster, cursor string) (page sdk.Page[S, outputs], err error) {
	all, next, err := m.from.page(namedLike(cluster), cursor)
	for _, found := range all {
		if owner, ok := sdk.Classify(cluster, found.header().Labels); ok {
			page.Items = append(page.Items, m.item(cluster, found, owner))
		}
	}
	page.Next = next
	return page, err
}

func (m managed[T, S]) write(w sdk.Write[S, outputs]) (result, error) {
	id := cmp.Or(parseToken(w.Resume).ID, w.Actual.ID)
	if id == "" {
		return m.create(w)
	}
	found, err := m.from.get(id)
	if err != nil {
		return result{}, err
	}
	return m.converge(w, found)
}

func (m managed[T, S]) wantedLabels(w sdk.Write[S, outputs], current map[string]string) (map[string]string, error) {
	labels, err := w.Relabel("tags", current)
	if m.labels != nil {
		maps.Copy(labels, m.labels(w.Spec))
	}
	return labels, err
}

func (m managed[T, S]) create(w sdk.Write[S, outputs]) (result, error) {
	body, err := m.request(w)
	if err != nil {
		return result{}, err
	}
	// Names are unique in a project, where another cluster may have this one's.
	name, _ := body["name"].(string)
	name = cmp.Or(name, w.Name+"-"+w.Cluster.ID)
	body["name"] = name
	if body["labels"], err = m.wantedLabels(w, nil); err != nil {
		return result{}, err
	}
	var raw json.RawMessage
	if err := api.JSON("POST", m.from.path(), body, &raw); sdk.Status(err) == statusConflict {
		return m.adopt(w, name, err)
	} else if err != nil {
		return result{}, retryIfMissing(err)
	}
	var reply started
	var members map[string]json.RawMessage
	var made T
	if err := cmp.Or(reply.decode(raw), json.Unmarshal(raw, &members), json.Unmarshal(members[string(m.from)], &made)); err != nil {
		return result{}, err
	}
	if actions := reply.ids(); len(actions) > 0 {
		return result{Pending: token{ID: idText(made.header().ID), Actions: actions}.String()}, nil
	}
	return m.converge(w, made)
}

// adopt carries on with what an earlier attempt made, if that is what has the name.
func (m managed[T, S]) adopt(w sdk.Write[S, outputs], name string, refusal error) (result, error) {
	found, err := m.from.lookUp(name, nil)
	if found == nil {
		return result{}, cmp.Or(err, refusal)
	}
	if h := (*found).header(); !h.belongsTo(w.Cluster) || h.Labels[sdk.LabelTask] != w.Name {
		return result{}, sdk.Fatal("if it is this cluster's, give it back the labels "+
			sdk.LabelCluster+"="+w.Cluster.Name+", "+sdk.LabelID+"="+w.Cluster.ID+" and "+sdk.LabelTask+"="+w.Name+"; if not, rename it",
			"the name %s is taken by the %s with the ID %d", name, m.from, h.ID)
	}
	return m.converge(w, *found)
}

func (m managed[T, S]) converge(w sdk.Write[S, outputs], found T) (result, error) {
	item, h := m.item(w.Cluster, found, sdk.Owner{}), found.header()
	if item.Pending != "" {
		return result{Pending: item.Pending}, nil
	}
	labels, err := m.wantedLabels(w, h.Labels)
	if err == nil && !maps.Equal(labels, h.Labels) {
		err = api.JSON("PUT", m.from.at(item.ID), object{"labels": labels}, nil)
	}
	var next *step
	if err == nil && m.next != nil {
		next, err = m.next(w, found)
	}
	if err != nil || next == nil {
		return result{Outputs: item.Outputs}, err
	}
	return next.take(item.ID, w.Resume)
}

func (m managed[T, S]) delete(w sdk.Write[S, outputs]) (string, error) {
	if m.release != nil {
		found, err := m.from.find(w.Actual.ID)
		if found == nil {
			return "", err
		}
		if err := m.release(w.Cluster, *found); err != nil {
			return "", err
		}
	}
	return m.from.remove(w.Actual.ID)
}

// reference is the ID of another resource.
type reference = sdk.Value[int64]

func idOf(task abi.Ref) reference { return sdk.Output[int64](task, "id") }
