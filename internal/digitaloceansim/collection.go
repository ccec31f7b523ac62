package digitaloceansim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

type resource interface{ identity() (id, name string) }

// collection holds the resources of one kind.
type collection[T resource] struct {
	cloud *Cloud
	// word is the API's for one of them.
	word  string
	items []T
	born  map[string]time.Time
	// view, if set, adds what follows from other resources.
	view func(T) any
}

// serve routes the reading of one resource and, with a filter that may be nil, of the list.
func (c *collection[T]) serve(cloud *Cloud, path, word string, filter func(*http.Request) (func(T) bool, error)) {
	c.cloud, c.word, c.born = cloud, word, map[string]time.Time{}
	cloud.route("GET "+path+"/{id}", c.at(func(_ *http.Request, item T) (reply, error) { return c.reply(http.StatusOK, item), nil }))
	cloud.route("GET "+path, func(r *http.Request) (_ reply, err error) {
		wanted := func(T) bool { return true }
		if filter != nil {
			if wanted, err = filter(r); err != nil {
				return reply{}, err
			}
		}
		var shown []any
		for _, item := range c.items {
			if id, _ := item.identity(); wanted(item) && time.Since(c.born[id]) >= cloud.conditions.Lag {
				shown = append(shown, c.shown(item))
			}
		}
		return page(cloud, r, word+"s", shown), nil
	})
}

func page[T any](c *Cloud, r *http.Request, key string, all []T) reply {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	number, size = max(number, 1), min(cmp.Or(max(size, 0), 20), cmp.Or(c.conditions.PageSize, 200))
	pages, links := members{}, members{}
	link := func(name string, to int) {
		query.Set("page", strconv.Itoa(to))
		pages[name], links["pages"] = "https://api.digitalocean.com"+r.URL.Path+"?"+query.Encode(), pages
	}
	if number > 1 {
		link("first", 1)
		link("prev", number-1)
	}
	if number*size < len(all) {
		link("next", number+1)
		link("last", (len(all)+size-1)/size)
	}
	items := all[min((number-1)*size, len(all)):min(number*size, len(all))]
	return reply{http.StatusOK, members{key: orEmpty(items), "links": links, "meta": members{"total": len(all)}}}
}

func (c *collection[T]) shown(item T) any {
	if c.view != nil {
		return c.view(item)
	}
	return item
}

func (c *collection[T]) reply(status int, item T) reply {
	return reply{status, members{c.word: c.shown(item)}}
}

// at finds the resource whose ID the path has.
func (c *collection[T]) at(h func(*http.Request, T) (reply, error)) handler {
	return func(r *http.Request) (reply, error) {
		item, ok := c.find(r.PathValue("id"))
		if !ok {
			return reply{}, errNotFound
		}
		return h(r, item)
	}
}

// change is at for a request with a body.
func change[T resource, In any](c *collection[T], h func(T, In) (reply, error)) handler {
	return c.at(func(r *http.Request, item T) (reply, error) {
		return with(func(_ *http.Request, in In) (reply, error) { return h(item, in) })(r)
	})
}

func (c *collection[T]) find(id string) (T, bool) {
	return c.first(func(item T) bool { own, _ := item.identity(); return own == id })
}

func (c *collection[T]) first(matches func(T) bool) (none T, ok bool) {
	if i := slices.IndexFunc(c.items, matches); i >= 0 {
		return c.items[i], true
	}
	return none, false
}

func (c *collection[T]) has(matches func(T) bool) bool { return slices.ContainsFunc(c.items, matches) }

func (c *collection[T]) add(status int, item T) reply {
	id, _ := item.identity()
	c.items, c.born[id] = append(c.items, item), time.Now()
	return c.reply(status, item)
}

func (c *collection[T]) remove(item T) {
	c.items = slices.DeleteFunc(c.items, func(other T) bool { return resource(other) == resource(item) })
}

// removeAtOnce is the deletion of what nothing can hold back.
func (c *collection[T]) removeAtOnce() handler {
	return c.at(func(_ *http.Request, item T) (reply, error) {
		c.remove(item)
		return noContent, nil
	})
}

func (c *collection[T]) resources() (all []Resource) {
	for _, item := range c.items {
		id, name := item.identity()
		all = append(all, Resource{Kind: c.word, ID: id, Name: name, JSON: encode(item)})
	}
	return all
}

// byUUID and byNumber are the two ways in which a resource is identified.
type (
	byUUID struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	byNumber struct {
		ID   int64  `json:"id"`
		Name string `json:"name"`
	}
)

func (b byUUID) identity() (id, name string)   { return b.ID, b.Name }
func (b byNumber) identity() (id, name string) { return text(b.ID), b.Name }

func text(number int64) string { return strconv.FormatInt(number, 10) }

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(entry T) bool { return entry == unwanted })
}
