// Package fake is the Acme cloud's API, in memory. It boots no machine.
//
// Keep it as strict as the real cloud: a mistake that it lets pass is one that users find.
package fake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Cloud is an [http.Handler] for the paths below /v1.
type Cloud struct {
	// PageSize is the most items on a page. It starts at 2, so that paging is always tried.
	PageSize int
	// Quota is the most servers that there may be.
	Quota int

	token string
	mux   *http.ServeMux

	mu       sync.Mutex
	lastID   int
	networks []*Network
	servers  []*Server
}

// New returns an empty cloud that takes one bearer token.
func New(token string) *Cloud {
	c := &Cloud{PageSize: 2, Quota: 200, token: token, mux: http.NewServeMux()}
	for pattern, handle := range map[string]func(*http.Request) reply{
		"GET /v1/types":            func(r *http.Request) reply { return page(c, r, types, nil) },
		"GET /v1/images":           func(r *http.Request) reply { return page(c, r, images, nil) },
		"GET /v1/networks":         func(r *http.Request) reply { return page(c, r, c.networks, nil) },
		"POST /v1/networks":        c.createNetwork,
		"GET /v1/networks/{id}":    func(r *http.Request) reply { return get(r, c.networks, nil) },
		"PATCH /v1/networks/{id}":  func(r *http.Request) reply { return relabel(r, c.networks) },
		"DELETE /v1/networks/{id}": c.deleteNetwork,
		"GET /v1/servers":          func(r *http.Request) reply { return page(c, r, c.servers, (*Server).advance) },
		"POST /v1/servers":         c.createServer,
		"GET /v1/servers/{id}":     func(r *http.Request) reply { return get(r, c.servers, (*Server).advance) },
		"PATCH /v1/servers/{id}":   func(r *http.Request) reply { return relabel(r, c.servers) },
		"DELETE /v1/servers/{id}":  func(r *http.Request) reply { return remove(r, &c.servers) },
		"/":                        notFound,
	} {
		c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(r).write(w) })
	}
	return c
}

// ServeHTTP answers one request at a time.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer "+c.token {
		refuse(http.StatusUnauthorized, "unauthorized", "the token is not valid").write(w)
		return
	}
	c.mux.ServeHTTP(w, r)
}

type reply struct {
	status int
	body   any
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // the client may have gone
	}
}

func refuse(status int, code, format string, args ...any) reply {
	return reply{status, map[string]map[string]string{"error": {"code": code, "message": fmt.Sprintf(format, args...)}}}
}

func invalid(format string, args ...any) reply {
	return refuse(http.StatusUnprocessableEntity, "invalid", format, args...)
}

func malformed(err error) reply {
	return refuse(http.StatusBadRequest, "invalid", "the request is malformed: %v", err)
}

func notFound(r *http.Request) reply {
	return refuse(http.StatusNotFound, "not_found", "there is nothing at %s", r.URL.Path)
}

func decode(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Meta is what every resource has. Names need not be unique.
type Meta struct {
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

type resource interface{ meta() *Meta }

func (m *Meta) meta() *Meta { return m }

// setLabels never changes the old map, which a test may hold.
func (m *Meta) setLabels(labels map[string]string) {
	if m.Labels = labels; labels == nil {
		m.Labels = map[string]string{}
	}
}

// matches reports whether the labels pass every filter, each KEY or KEY=VALUE.
func (m *Meta) matches(filters []string) bool {
	return !slices.ContainsFunc(filters, func(filter string) bool {
		key, want, exact := strings.Cut(filter, "=")
		value, ok := m.Labels[key]
		return !ok || exact && value != want
	})
}

// newMeta gives IDs that sort by age, which makes them cursors.
func (c *Cloud) newMeta(name string, labels map[string]string) Meta {
	c.lastID++
	m := Meta{ID: strconv.Itoa(1_000_000 + c.lastID), Name: name}
	m.setLabels(labels)
	return m
}

// page lists what follows the cursor, and calls seen, if it is set, for each item.
func page[T resource](c *Cloud, r *http.Request, all []T, seen func(T)) reply {
	query, err := url.ParseQuery(r.URL.RawQuery)
	for name := range query {
		if name != "label" && name != "cursor" {
			err = fmt.Errorf("there is no parameter %q", name)
		}
	}
	if err != nil {
		return malformed(err)
	}
	body := struct {
		Items []T    `json:"items"`
		Next  string `json:"next,omitempty"`
	}{Items: []T{}}
	for _, item := range all {
		if m := item.meta(); m.ID <= query.Get("cursor") || !m.matches(query["label"]) {
			continue
		}
		if len(body.Items) == c.PageSize {
			body.Next = body.Items[c.PageSize-1].meta().ID
			break
		}
		if body.Items = append(body.Items, item); seen != nil {
			seen(item)
		}
	}
	return reply{http.StatusOK, body}
}

func indexOf[T resource](all []T, id string) int {
	return slices.IndexFunc(all, func(item T) bool { return item.meta().ID == id })
}

func get[T resource](r *http.Request, all []T, seen func(T)) reply {
	i := indexOf(all, r.PathValue("id"))
	if i < 0 {
		return notFound(r)
	}
	if seen != nil {
		seen(all[i])
	}
	return reply{http.StatusOK, all[i]}
}

// relabel replaces all of a resource's labels.
func relabel[T resource](r *http.Request, all []T) reply {
	var in struct{ Labels map[string]string }
	if err := decode(r, &in); err != nil {
		return malformed(err)
	}
	return get(r, all, func(item T) { item.meta().setLabels(in.Labels) })
}

func remove[T resource](r *http.Request, all *[]T) reply {
	i := indexOf(*all, r.PathValue("id"))
	if i < 0 {
		return notFound(r)
	}
	*all = slices.Delete(*all, i, i+1)
	return reply{status: http.StatusNoContent}
}

func snapshot[T any](c *Cloud, all *[]*T) (copies []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, item := range *all {
		copies = append(copies, *item)
	}
	return copies
}
