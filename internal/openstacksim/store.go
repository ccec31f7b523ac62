package openstacksim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// doc is a resource or a request as JSON has it. Which members it may have is for
// the API's description to say.
type doc map[string]any

func (d doc) text(name string) string {
	text, _ := d[name].(string)
	return text
}

func (d doc) id() string { return d.text("id") }

func (d doc) object(name string) doc { return asDoc(d[name]) }

func asDoc(value any) doc {
	if members, ok := value.(map[string]any); ok {
		return members
	}
	d, _ := value.(doc)
	return d
}

func (d doc) objects(name string) (all []doc) {
	list, _ := d[name].([]any)
	for _, element := range list {
		all = append(all, asDoc(element))
	}
	return all
}

// first returns a list's first object, or nil.
func (d doc) first(name string) doc { return append(d.objects(name), nil)[0] }

func (d doc) texts(name string) (all []string) {
	list, _ := d[name].([]any)
	for _, element := range list {
		all = append(all, fmt.Sprint(element))
	}
	return all
}

// fill adds the members that are missing.
func (d doc) fill(defaults doc) {
	for name, value := range defaults {
		if _, given := d[name]; !given {
			d[name] = value
		}
	}
}

// kind describes a collection. A hook that is nil accepts all.
type kind struct {
	service, path, one string
	// detail follows the path of a list.
	detail string
	// stock is what the cloud offers, and no resource of the project's.
	stock bool
	// create completes a new resource, which is not stored yet. It also gets the whole request.
	create func(it *item, request doc) *fault
	update func(it *item, changes doc) *fault
	// remove calls drop, now or later.
	remove func(it *item, r *http.Request) *fault
	// show adds what depends on other resources.
	show func(it *item, shown doc)
}

type item struct {
	doc
	kind *kind
	// parent is the ID in its path: a member's pool.
	parent string
	// within is the load balancer or the pool that it is a part of.
	within *item
	// born is zero for what never lags.
	born     time.Time
	userData string
}

func (it *item) view() doc {
	shown := maps.Clone(it.doc)
	if it.kind.show != nil {
		it.kind.show(it, shown)
	}
	return shown
}

func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	return fmt.Sprintf("%x-%x-4%.3s-8%.3s-%x", b[:4], b[4:6], fmt.Sprintf("%x", b[6:8]), fmt.Sprintf("%x", b[8:10]), b[10:])
}

// where returns the resources of a kind that have some members, given as pairs of a name and a value.
func (c *Cloud) where(one string, pairs ...string) (all []*item) {
items:
	for _, it := range c.items {
		if it.kind.one != one {
			continue
		}
		for pair := range slices.Chunk(pairs, 2) {
			if it.text(pair[0]) != pair[1] && !slices.Contains(it.texts(pair[0]), pair[1]) {
				continue items
			}
		}
		all = append(all, it)
	}
	return all
}

func (c *Cloud) find(one, id string) (*item, *fault) {
	if found := c.where(one, "id", id); len(found) > 0 && !slices.Contains(c.conditions.Withdrawn, found[0].text("name")) {
		return found[0], nil
	}
	return nil, refuse(http.StatusNotFound, "%s%s %s could not be found.", strings.ToUpper(one[:1]), one[1:], id)
}

func (c *Cloud) drop(gone ...*item) {
	c.items = slices.DeleteFunc(c.items, func(it *item) bool { return slices.Contains(gone, it) })
}

// add makes a resource, of which the request has the member that the kind names.
func (c *Cloud) add(k *kind, parent string, request doc) (*item, *fault) {
	it := &item{doc: request.object(k.one), kind: k, parent: parent}
	if it.doc == nil {
		return nil, refuse(http.StatusBadRequest, "BadRequest: the body has no %s", k.one)
	}
	if limit, limited := c.conditions.Quota[k.one]; limited && len(c.where(k.one)) >= limit {
		return nil, overQuota(k, limit)
	}
	it.fill(doc{"id": newID()})
	if k.service == Neutron || k.service == Octavia {
		it.fill(doc{"description": "", "tenant_id": Project})
	}
	if k.create != nil {
		if f := k.create(it, request); f != nil {
			return nil, f
		}
	}
	c.items = append(c.items, it)
	return it, nil
}

func overQuota(k *kind, limit int) *fault {
	switch k.service {
	case Neutron:
		return refuse(http.StatusConflict, "OverQuota: Quota exceeded for resources: ['%s'].", k.one)
	case Octavia:
		return refuse(http.StatusForbidden, "Quota has been met for resources: %s", k.one)
	}
	return refuse(http.StatusForbidden, "Quota exceeded for instances: Requested 1, but already used %d of %[1]d instances", limit)
}

// route serves a collection in the way that all the services have in common.
func (c *Cloud) route(k *kind) {
	base := k.service + k.path
	one := func(pattern string, status int, handler func(*item, *http.Request, doc) (doc, *fault)) {
		c.handle(pattern, status, func(r *http.Request, body doc) (doc, *fault) {
			it, f := c.find(k.one, r.PathValue("id"))
			if f != nil {
				return nil, f
			}
			return handler(it, r, body)
		})
	}
	c.handle("GET "+base+k.detail, http.StatusOK, func(r *http.Request, _ doc) (doc, *fault) { return c.list(k, r) })
	one("GET "+base+"/{id}", http.StatusOK, func(it *item, _ *http.Request, _ doc) (doc, *fault) {
		if k.service == Glance {
			return c.shown(it), nil
		}
		return doc{k.one: c.shown(it)}, nil
	})
	if k.stock {
		return
	}
	made := cmp.Or(map[string]int{"server": 202, "volume": 202, "server_group": 200}[k.one], http.StatusCreated)
	c.handle("POST "+base, made, func(r *http.Request, body doc) (doc, *fault) {
		it, f := c.add(k, r.PathValue("parent"), body)
		if f != nil {
			return nil, f
		}
		if it.born = time.Now(); k.one == "server" {
			return doc{k.one: doc{"id": it.id(), "links": []any{}, "OS-DCF:diskConfig": "MANUAL", "security_groups": []any{}}}, nil
		}
		return doc{k.one: it.view()}, nil
	})
	one("PUT "+base+"/{id}", http.StatusOK, func(it *item, _ *http.Request, body doc) (doc, *fault) {
		if k.update != nil {
			if f := k.update(it, body.object(k.one)); f != nil {
				return nil, f
			}
		}
		maps.Copy(it.doc, body.object(k.one))
		return doc{k.one: it.view()}, nil
	})
	one("PUT "+base+"/{id}/tags", http.StatusOK, func(it *item, _ *http.Request, body doc) (doc, *fault) {
		if it.text("status") == "BUILD" {
			return nil, refuse(http.StatusConflict, "Cannot 'update tag' instance %s while it is in vm_state building", it.id())
		}
		it.doc["tags"] = body["tags"]
		return body, nil
	})
	one("DELETE "+base+"/{id}", cmp.Or(map[string]int{"volume": 202}[k.one], http.StatusNoContent), func(it *item, r *http.Request, _ doc) (doc, *fault) {
		if k.remove != nil {
			return nil, k.remove(it, r)
		}
		c.drop(it)
		return nil, nil
	})
}

func (c *Cloud) shown(it *item) doc {
	shown := it.view()
	for _, name := range []string{"tags", "security_groups", "security_group_rules", "allowed_cidrs"} {
		if set, ok := shown[name].([]any); ok && c.conditions.Shuffle {
			set = slices.Clone(set)
			mathrand.Shuffle(len(set), func(i, j int) { set[i], set[j] = set[j], set[i] })
			shown[name] = set
		}
	}
	return shown
}

func (it *item) fits(query url.Values) bool {
	for name := range query {
		value := query.Get(name)
		switch name {
		case "limit", "marker", "offset":
		case "tags", "security_groups":
			if !slices.Contains(it.texts(name), value) {
				return false
			}
		default:
			if fmt.Sprint(it.doc[name]) != value {
				return false
			}
		}
	}
	return true
}

// list shows every project's resources unless it is told whose, as to an administrator.
func (c *Cloud) list(k *kind, r *http.Request) (doc, *fault) {
	query := r.URL.Query()
	marker := query.Get("marker")
	if marker != "" && len(c.where(k.one, "id", marker)) == 0 {
		return nil, refuse(http.StatusBadRequest, "BadRequest: marker [%s] not found", marker)
	}
	all := slices.DeleteFunc(c.where(k.one), func(it *item) bool {
		return it.id() <= marker || it.parent != r.PathValue("parent") || time.Since(it.born) < c.conditions.Lag ||
			!it.fits(query) || k.stock && slices.Contains(c.conditions.Withdrawn, it.text("name"))
	})
	slices.SortFunc(all, func(a, b *item) int { return cmp.Compare(a.id(), b.id()) })
	offset, _ := strconv.Atoi(query.Get("offset")) // the description has checked both
	limit, _ := strconv.Atoi(query.Get("limit"))
	limit = min(cmp.Or(limit, 1000), cmp.Or(c.conditions.PageSize, 1000))
	all = all[min(offset, len(all)):min(offset+limit, len(all))]
	page := []any{}
	for _, it := range all {
		page = append(page, c.shown(it))
	}
	reply := doc{k.one + "s": page}
	if len(all) == 0 || k.one == "server_group" {
		return reply, nil
	}

	if k.service == Octavia {
		query = url.Values{} // it forgets the filter
	}
	link := func(relation string, from *item) doc {
		query := maps.Clone(query)
		query.Set("limit", strconv.Itoa(limit))
		if query.Set("marker", from.id()); relation == "previous" {
			query.Set("page_reverse", "True")
		}
		return doc{"rel": relation, "href": origin(r) + r.URL.Path + "?" + query.Encode()}
	}
	var links []any
	if k.service == Octavia && marker != "" {
		links = append(links, link("previous", all[0]))
	}
	if next := link("next", all[len(all)-1]); len(all) == limit && k.service == Glance {
		reply["next"] = strings.TrimPrefix(next.text("href"), origin(r)+"/image")
	} else if len(all) == limit {
		links = append(links, next)
	}
	if k.service == Neutron {
		links = append(links, link("previous", all[0]))
	}
	if len(links) > 0 {
		reply[k.one+"s_links"] = links
	}
	return reply, nil
}

func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// ids lists resources as one refers to its parts.
func ids(all []*item) []any {
	list := []any{}
	for _, it := range all {
		list = append(list, doc{"id": it.id()})
	}
	return list
}
