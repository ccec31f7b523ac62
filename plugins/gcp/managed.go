package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type outputs struct {
	Link string `json:"link,omitempty"`
	// IP is an address's own, or an instance's private one.
	IP     string `json:"ip,omitempty"`
	Public string `json:"public,omitempty"`
}

type result = sdk.Result[outputs]

// link is the URL of another resource.
type link = sdk.Value[string]

// labelled is the part of a spec that every kind with labels has.
type labelled struct {
	Labels map[string]string `json:"labels,omitempty"`
}

var labelsField = sdk.SharedSetField("labels")

// step returns the request that brings one aspect of a resource in line, if that needs one.
type step[S any] func(sdk.Write[S, outputs], resource[S]) (*request, error)

// managed makes a kind of Compute's resources. A spec has the API's own names, so
// that it is what is read from a list, sent to make a resource and patched into one.
// A creation and an update end with the same steps, so an update can finish a creation.
type managed[S any] struct {
	from collection
	// The rest may be nil. only picks the kind's tasks, if it shares its collection.
	only func(task string) bool
	// view and body translate a spec that is not in the API's terms.
	view func(*resource[S])
	body func(sdk.Write[S, outputs]) (abi.Values, error)
	// steps take the place of a patch.
	steps []step[S]
}

func (m managed[S]) kind(k sdk.Kind[S, outputs]) sdk.Kind[S, outputs] {
	if m.steps == nil {
		m.steps = []step[S]{patch[S](k.Fields)}
	}
	k.Observe, k.Create, k.Update, k.Delete, k.Poll = m.observe, m.write, m.write, remove[S], poll
	return k
}

func (h head) outputs() outputs {
	return outputs{Link: h.Link, IP: cmp.Or(h.Address, h.NetworkIP), Public: h.NatIP}
}

func (m managed[S]) observe(cluster abi.Cluster, cursor string) (p sdk.Page[S, outputs], err error) {
	var found []resource[S]
	found, p.Next, err = page[resource[S]](cluster, m.from, namedLike(cluster), cursor)
	for _, r := range found {
		owner, ok := m.from.owner(cluster, r.head)
		if !ok || m.only != nil && !m.only(owner.Name) {
			continue
		}
		if m.view != nil {
			m.view(&r)
		}
		item := sdk.Item[S, outputs]{Owner: owner, ID: r.ID, Spec: r.Spec, Outputs: r.outputs()}
		if starting(r.Status) {
			item.Pending = token{Resource: pathOf(r.Link)}.String()
		}
		p.Items = append(p.Items, item)
	}
	return p, err
}

func (m managed[S]) write(w sdk.Write[S, outputs]) (result, error) {
	at := cmp.Or(parseToken(w.Resume).Resource, pathOf(w.Actual.Outputs.Link))
	if at == "" {
		return m.create(w)
	}
	now, err := find[resource[S]](compute, at)
	switch {
	case err != nil:
		return result{}, err
	case now != nil:
		return m.converge(w, *now)
	case w.Actual.ID == "":
		return m.create(w)
	}
	return result{}, sdk.Fatal("run the command again", "%s is gone", at[1:])
}

func (m managed[S]) create(w sdk.Write[S, outputs]) (_ result, err error) {
	body, name := sdk.Encode(w.Spec), m.from.cloudName(w.Name, w.Cluster.ID)
	var zone string
	_ = json.Unmarshal(body["zone"], &zone) // only a zonal kind has one
	delete(body, "zone")
	delete(body, labelsField.Name) // only setLabels takes them
	if m.body != nil {
		if body, err = m.body(w); err != nil {
			return result{}, err
		}
	}
	maps.Copy(body, sdk.Encode(object{"name": name, "description": sdk.Mark(w.Cluster, w.Name)}))
	dir := m.from.in(configOf(w.Cluster), zone)
	pending, err := try(w, request{"POST", dir, body}, dir+"/"+name)
	if sdk.Status(err) != statusConflict {
		return result{Pending: pending}, retryIfNew(w.Cluster, err)
	}
	// An earlier attempt may be what has the name.
	now, unread := find[resource[S]](compute, dir+"/"+name)
	if now == nil {
		return result{}, cmp.Or(unread, sdk.Retry("%v", err))
	}
	return m.converge(w, *now)
}

func (m managed[S]) converge(w sdk.Write[S, outputs], now resource[S]) (result, error) {
	t := parseToken(w.Resume)
	t.Operation, t.Resource = "", pathOf(now.Link)
	if !m.from.owns(w.Cluster, now.head) {
		return result{}, nameTaken(w.Cluster, w.Name, now.Name)
	} else if starting(now.Status) {
		return result{Pending: t.String()}, nil
	}
	for _, next := range m.steps[t.Step:] {
		t.Step++
		r, err := next(w, now)
		if err != nil {
			return result{}, err
		} else if r != nil {
			pending, err := r.start(t)
			return result{Pending: pending}, err
		}
	}
	return result{Outputs: now.outputs()}, nil
}

// patch sends the fields that differ. The shared sets among them are lists of strings.
func patch[S any](fields []abi.Field) step[S] {
	return func(w sdk.Write[S, outputs], now resource[S]) (*request, error) {
		want, have, body := sdk.Encode(w.Spec), sdk.Encode(now.Spec), object{}
		for _, field := range fields {
			if !sdk.Changed(w.Changes, field.Name) {
				continue
			}
			body[field.Name] = want[field.Name]
			if field.Compare == abi.CompareSharedSet {
				var wanted, current []string
				_, _ = json.Unmarshal(want[field.Name], &wanted), json.Unmarshal(have[field.Name], &current) // either may be absent
				body[field.Name], _ = sdk.MergeSet(w.Changes, field.Name, current, wanted)
			}
		}
		if len(body) == 0 {
			return nil, nil
		}
		if now.Fingerprint != "" {
			body["fingerprint"] = now.Fingerprint
		}
		// Google's description of the API has the name as required in a firewall's patch.
		body["name"] = now.Name
		return &request{"PATCH", pathOf(now.Link), body}, nil
	}
}

func relabel[S any](w sdk.Write[S, outputs], now resource[S]) (*request, error) {
	unwanted, err := sdk.Unwanted[string](w.Changes, labelsField.Name)
	labels := map[string]string{}
	maps.Copy(labels, now.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(unwanted, key) })
	maps.Copy(labels, w.Cluster.Tags)
	if err != nil || maps.Equal(labels, now.Labels) {
		return nil, err
	}
	return &request{"POST", pathOf(now.Link) + "/setLabels", object{"labels": labels, "labelFingerprint": now.LabelFingerprint}}, nil
}

func createOnly(names ...string) []abi.Field { return sdk.Fields(abi.ChangeCreateOnly, names...) }
