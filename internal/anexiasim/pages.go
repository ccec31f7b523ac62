package anexiasim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Shape is that of a list.
type Shape string

// The shapes that Anexia's client reads.
const (
	Bare   Shape = "bare"   // [...]
	Flat   Shape = "flat"   // {"page", "total_pages", "data": [...]}
	Nested Shape = "nested" // {"state", "data": {"page", "total_pages", "data": [...]}}
)

const (
	defaultLimit = 10
	greatestPage = 100
)

// entry is an item of most lists, and a reference to another resource.
type entry struct {
	ID   string `json:"identifier"`
	Name string `json:"name"`
}

func paged[T any](c *Cloud, r *http.Request, shape Shape, items []T) (any, error) {
	number, limit := 1, defaultLimit
	for name, into := range map[string]*int{"page": &number, "limit": &limit} {
		if text := r.URL.Query().Get(name); text != "" {
			if *into, _ = strconv.Atoi(text); *into < 1 {
				return nil, fmt.Errorf("%s is %q", name, text)
			}
		}
	}
	limit = min(limit, cmp.Or(c.PageSize, greatestPage))
	data := append([]T{}, items[min((number-1)*limit, len(items)):min(number*limit, len(items))]...)
	flat := object{"page": number, "limit": limit, "total_items": len(items), "total_pages": (len(items) + limit - 1) / limit, "data": data}
	switch cmp.Or(c.Shape, shape) {
	case Bare:
		return data, nil
	case Nested:
		return object{"state": "success", "messages": []string{}, "data": flat}, nil
	}
	return flat, nil
}

// listed returns those of a kind that a list shows.
func (c *Cloud) listed(kind string) (all []*Resource) {
	for _, r := range c.resources {
		if r.Kind == kind && time.Since(r.born) >= c.Lag && c.finished(r.making) {
			all = append(all, r)
		}
	}
	if c.Shuffle {
		slices.SortFunc(all, func(a, b *Resource) int { return cmp.Compare(a.ID, b.ID) })
	}
	return all
}
