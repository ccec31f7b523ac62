package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type outputs struct {
	ID string `json:"id,omitempty"`
	// IP is a public address's own, or the private one of an interface or a load balancer.
	IP string `json:"ip,omitempty"`
	// Principal is an identity's.
	Principal string `json:"principal,omitempty"`
}

type result = sdk.Result[outputs]

// link is the ID of another resource.
type link = sdk.Value[string]

// common is the part of a spec that every kind with tags has.
type common struct {
	Tags map[string]string `json:"tags,omitempty"`
	// Provisioned is false while Azure's last operation on the resource has failed.
	Provisioned bool `json:"provisioned"`
}

const tagsField = "tags"

// properties are those of one type of resource.
type properties interface{ state() state }

// current is a resource that has just been read.
type current[P any] struct {
	resource[P]
	body []byte
}

// step returns the request that brings one aspect of a resource in line, if that needs one.
type step[S, P any] func(site, sdk.Write[S, outputs], current[P]) (*request, error)

// managed makes a kind of the resources that have tags. A creation is one PUT.
type managed[S any, P properties] struct {
	from collection
	// view gives the spec that a resource has, and its outputs but for the ID.
	view func(site, resource[P], common) (S, outputs)
	// shape lays a spec over a resource, which is bare if it is new. The rest may be nil.
	shape func(s site, w sdk.Write[S, outputs], body object) error
	// suffix picks the kind's tasks, if it shares its collection.
	suffix string
	// steps make up an update. By default it sets the tags and, in Microsoft.Network, puts the shape.
	steps []step[S, P]
}

func (m managed[S, P]) kind(k sdk.Kind[S, outputs]) sdk.Kind[S, outputs] {
	if m.steps == nil {
		m.steps = []step[S, P]{retag[S, P](m.from)}
	}
	k.Fields = append(k.Fields, sdk.SharedSetField(tagsField))
	inNetwork := strings.HasPrefix(m.from.name, "Microsoft.Network/")
	if inNetwork {
		// First, since the tags of a resource that has failed cannot be patched.
		m.steps = slices.Insert(m.steps, 0, m.reshape)
	}
	if inNetwork || k.Machine {
		k.Fields = append(k.Fields, updated("provisioned")...)
	} else {
		k.Fields = append(k.Fields, createOnly("provisioned")...)
	}
	k.Observe, k.Create, k.Update, k.Poll = m.observe, m.write, m.write, watcher{m.from, m.sightings}.poll
	if k.Delete == nil {
		k.Delete = func(w sdk.Write[S, outputs]) (string, error) { return remove(m.from, w.Actual.Outputs.ID, w.Resume) }
	}
	return k
}

func (m managed[S, P]) read(s site, r resource[P]) (S, outputs) {
	spec, out := m.view(s, r, common{Tags: spellTags(r.Tags, s.Tags), Provisioned: !r.Properties.state().broken()})
	out.ID = s.dir(m.from) + "/" + strings.ToLower(r.Name)
	return spec, out
}

func (m managed[S, P]) page(s site, cursor string) ([]resource[P], string, error) {
	var filter []string
	if m.from == resourceGroups {
		filter = []string{"$filter", "tagName eq '" + sdk.LabelCluster + "' and tagValue eq '" + s.Name + "'"} // a DNS label
	}
	return page[resource[P]](m.from.url(s.dir(m.from), filter...), cursor)
}

func (m managed[S, P]) observe(cluster abi.Cluster, cursor string) (p sdk.Page[S, outputs], err error) {
	s := siteOf(cluster)
	found, next, err := m.page(s, cursor)
	for _, r := range found {
		owner, ok := s.owner(m.from, r.head)
		if !ok || !strings.HasSuffix(owner.Name, m.suffix) {
			continue
		}
		item := sdk.Item[S, outputs]{Owner: owner}
		item.Spec, item.Outputs = m.read(s, r)
		item.ID = item.Outputs.ID
		// Microsoft.Network has no word for a resource that is new.
		if now := r.Properties.state(); now == creating || now == updating && m.from != virtualMachines {
			item.Pending = token{Resource: item.ID}.String()
		}
		p.Items = append(p.Items, item)
	}
	p.Next = next
	return p, err
}

func (m managed[S, P]) sightings(s site, cursor string) (map[string]sighting, string, error) {
	found, next, err := m.page(s, cursor)
	seen := make(map[string]sighting, len(found))
	for _, r := range found {
		_, out := m.read(s, r)
		seen[strings.ToLower(r.Name)] = sighting{r.Properties.state(), out}
	}
	return seen, next, err
}

// get returns nil if the resource does not exist.
func (m managed[S, P]) get(id string) (*current[P], error) {
	var expand []string
	if m.from == virtualMachines {
		expand = []string{"$expand", "instanceView"}
	}
	body, err := fetch[json.RawMessage](m.from.url(id, expand...))
	if body == nil {
		return nil, err
	}
	now := &current[P]{body: *body}
	return now, json.Unmarshal(*body, &now.resource)
}

// write always reads first. A PUT would overwrite a resource that a list has failed to show,
// with all that others have put into it.
func (m managed[S, P]) write(w sdk.Write[S, outputs]) (result, error) {
	s, t := siteOf(w.Cluster), parseToken(w.Resume)
	t.Resource = s.id(m.from, w.Name)
	now, err := m.get(t.Resource)
	switch {
	case err != nil:
		return result{}, err
	case now != nil && !s.marked(now.Tags):
		return result{}, sdk.Fatal("give it back the tags "+sdk.LabelCluster+"="+s.Name+" and "+sdk.LabelID+"="+s.ID+" if it is the cluster's, or else delete it",
			"%s exists, and is not marked as this cluster's", t.Resource)
	case now != nil && t.Aim == creating && now.Properties.state() == succeeded:
		_, out := m.read(s, now.resource)
		return result{Outputs: out}, nil
	}
	if t.Operation != "" {
		_, failure, err := t.outcome()
		switch {
		case err != nil:
			return result{}, err
		case failure == nil:
		case t.final(failure) != nil:
			return m.giveUp(t, now, failure)
		case t.Aim == creating && (now == nil || m.from == virtualMachines):
			t.Tries++
			return m.create(s, w, t)
		default:
			t.Tries, t.Step = t.Tries+1, max(t.Step-1, 0)
		}
	}
	switch {
	case now != nil:
		return m.converge(s, w, t, now)
	case t.Aim == creating:
		return result{}, sdk.Retry("%s was made, and is not found yet", t.Resource)
	case w.Actual.ID != "":
		return result{}, sdk.Fatal("run the command again", "%s is gone", t.Resource)
	}
	return m.create(s, w, t)
}

// create makes the resource, or again a machine whose creation has just failed.
func (m managed[S, P]) create(s site, w sdk.Write[S, outputs], t token) (result, error) {
	put := request{method: "PUT", url: m.from.url(t.Resource), body: object{"location": s.Location, "tags": sdk.Labels(w.Cluster, w.Name)}}
	if m.shape != nil {
		if err := m.shape(s, w, put.body); err != nil {
			return result{}, err
		}
	}
	t.Aim = creating
	pending, reply, err := put.start(t)
	if pending != "" || err != nil {
		return result{Pending: pending}, err
	}
	var made resource[P]
	err = json.Unmarshal(reply, &made)
	_, out := m.read(s, made)
	return result{Outputs: out}, err
}

// giveUp deletes a machine that could not be made. It would otherwise pass for one that exists.
func (m managed[S, P]) giveUp(t token, now *current[P], failure *abi.Error) (result, error) {
	if m.from != virtualMachines || t.Aim != creating || now == nil {
		return result{}, failure
	}
	pending, _, err := request{method: "DELETE", url: m.from.url(t.Resource)}.start(token{Resource: t.Resource, Aim: deleting, Failure: failure})
	if pending == "" && err == nil {
		return result{}, failure
	}
	return result{Pending: pending}, err
}

func (m managed[S, P]) converge(s site, w sdk.Write[S, outputs], t token, now *current[P]) (result, error) {
	for t.Operation, t.Aim = "", ""; t.Step < len(m.steps); {
		if now.Properties.state().busy() {
			return result{Pending: t.String()}, nil
		}
		r, err := m.steps[t.Step](s, w, *now)
		if t.Step++; err != nil {
			return result{}, err
		} else if r == nil {
			continue
		}
		if pending, _, err := r.start(t); pending != "" || err != nil {
			return result{Pending: pending}, err
		}
		if now, err = m.get(t.Resource); now == nil {
			return result{}, cmp.Or(err, sdk.Fatal("run the command again", "%s is gone", t.Resource))
		}
	}
	_, out := m.read(s, now.resource)
	return result{Outputs: out}, nil
}

// reshape puts back what it has read, with the spec laid over it. If the CCM or anyone else
// has written in between, Azure refuses that, and the host has the write begun again.
func (m managed[S, P]) reshape(s site, w sdk.Write[S, outputs], now current[P]) (*request, error) {
	var body object
	if err := json.Unmarshal(now.body, &body); err != nil {
		return nil, err
	}
	before, _ := json.Marshal(body) // it came from JSON
	if err := m.shape(s, w, body); err != nil {
		return nil, err
	}
	if after, err := json.Marshal(body); err != nil || bytes.Equal(before, after) && !now.Properties.state().broken() {
		return nil, err
	}
	return &request{"PUT", m.from.url(s.id(m.from, w.Name)), body, text(body, "etag")}, nil
}

func createOnly(names ...string) []abi.Field { return sdk.Fields(abi.ChangeCreateOnly, names...) }

func updated(names ...string) []abi.Field { return sdk.Fields(abi.ChangeUpdate, names...) }

// onlyCommon is the view of a kind that has nothing else to compare.
func onlyCommon(_ site, _ resource[provisioning], c common) (common, outputs) { return c, outputs{} }
