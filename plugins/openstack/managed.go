package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type outputs struct {
	ID string `json:"id"`
	// Address is a port's, a load balancer's or a floating one.
	Address string `json:"address,omitempty"`
	// Port and Pool are a load balancer's.
	Port string `json:"port,omitempty"`
	Pool string `json:"pool,omitempty"`
}

type (
	result   = sdk.Result[outputs]
	progress = sdk.Progress[outputs]
	// reference is another resource's ID, or another of its outputs.
	reference = sdk.Value[string]
)

func idOf(task abi.Ref) reference { return sdk.Output[string](task, "id") }

// tagged is the part of a spec that has the user's tags, each as "key=value".
type tagged struct {
	Tags []string `json:"tags,omitempty"`
}

func tagsOf(cluster abi.Cluster) []string {
	tags := []string{}
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		tags = append(tags, key+"="+cluster.Tags[key])
	}
	return tags
}

// managed makes a kind of the resources that have a [sdk.Mark] and tags. After its first
// request a creation goes on as an update, so an update can finish any creation.
type managed[T resource, S any] struct {
	from collection[T]
	// request is the body of a creation. It gets the mark, and a name unless it has one.
	request func(sdk.Write[S, outputs]) object
	// view gives the spec that is found, and the outputs other than the ID.
	view func(abi.Cluster, T) (S, outputs, error)

	// The rest may be nil. create stands in for request.
	create func(sdk.Write[S, outputs]) (T, error)
	// busy holds while the cloud is at work on a resource, and takes no change to it.
	busy func(T) bool
	// check refuses to go on with a resource.
	check func(sdk.Write[S, outputs], T) error
	// repair changes all but tags. With wait, the write goes on as Poll says.
	repair func(sdk.Write[S, outputs], T) (wait bool, err error)
	// release comes before a deletion, which its error prevents.
	release func(abi.Cluster, T) error
	// answers picks the tasks that are of this kind, if two share a collection.
	answers func(cluster abi.Cluster, task string) bool
}

func (m managed[T, S]) kind(k sdk.Kind[S, outputs]) sdk.Kind[S, outputs] {
	k.Fields = append(k.Fields, sdk.SharedSetField("tags"))
	k.Observe, k.Create, k.Update, k.Delete = m.observe, m.write, m.write, m.delete
	return k
}

func (m managed[T, S]) observe(cluster abi.Cluster, cursor string) (page sdk.Page[S, outputs], err error) {
	all, next, err := m.from.inProject(cluster, cursor)
	for _, found := range all {
		owner, ok := found.header().owner(cluster)
		if !ok || m.answers != nil && !m.answers(cluster, owner.Name) {
			continue
		}
		item := sdk.Item[S, outputs]{Owner: owner, ID: found.header().ID}
		if owner.Class == abi.ClassManaged {
			if item.Spec, item.Outputs, err = m.view(cluster, found); err != nil {
				return page, err
			}
		}
		if item.Outputs.ID = item.ID; m.busy != nil && m.busy(found) {
			item.Pending = item.ID
		}
		page.Items = append(page.Items, item)
	}
	page.Next = next
	return page, err
}

func (m managed[T, S]) write(w sdk.Write[S, outputs]) (_ result, err error) {
	var found T
	if id := cmp.Or(w.Resume, w.Actual.ID); id != "" {
		found, err = m.from.get(id)
	} else if m.create != nil {
		found, err = m.create(w)
	} else {
		body := m.request(w)
		if body["description"] = sdk.Mark(w.Cluster, w.Name); m.from.one != "floatingip" {
			body["name"] = w.Name + "-" + w.Cluster.ID
		}
		if found, err = m.from.create(body); says(err, "'tags' not allowed in POST") {
			delete(body, "tags") // an older Neutron takes them only afterwards
			found, err = m.from.create(body)
		}
	}
	if err == nil && m.check != nil {
		err = m.check(w, found)
	}
	if err != nil {
		return result{}, err
	}
	h := found.header()
	waiting := result{Pending: h.ID}
	if m.busy != nil && m.busy(found) {
		return waiting, nil
	}
	if tags, changed := sdk.MergeSet(w.Changes, "tags", h.Tags, tagsOf(w.Cluster)); changed && m.from.api.Endpoint == octavia.Endpoint {
		return waiting, m.from.change(h.ID, object{"tags": tags})
	} else if changed {
		if err := m.from.api.JSON("PUT", m.from.at(h.ID)+"/tags", object{"tags": tags}, nil); err != nil {
			return result{}, err
		}
	}
	if m.repair != nil {
		if wait, err := m.repair(w, found); wait || err != nil {
			return waiting, err
		}
	}
	_, out, err := m.view(w.Cluster, found)
	out.ID = h.ID
	return result{Outputs: out}, err
}

func (m managed[T, S]) delete(w sdk.Write[S, outputs]) (pending string, err error) {
	if m.release != nil {
		found, err := m.from.find(w.Actual.ID)
		if found == nil {
			return "", err
		}
		if err := m.release(w.Cluster, *found); err != nil {
			return "", err
		}
	}
	if m.busy != nil {
		pending = deletionToken + w.Actual.ID
	}
	return pending, m.from.remove(w.Actual.ID)
}

func updatable(name string) abi.Field { return abi.Field{Name: name, Change: abi.ChangeUpdate} }
