package main

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// object is a JSON object in a request.
type object = map[string]any

// head is what every resource has.
type head struct {
	ID     int64             `json:"id"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

func (h head) header() head { return h }

func (h head) belongsTo(cluster abi.Cluster) bool {
	owner, _ := sdk.Classify(cluster, h.Labels)
	return owner.Class == abi.ClassManaged
}

type resource interface{ header() head }

type byID struct {
	ID int64 `json:"id"`
}

func idText(id int64) string { return strconv.FormatInt(id, 10) }

// collection is the API's word for one of the resources of type T, such as "server".
type collection[T resource] string

func (c collection[T]) path() string { return "/" + string(c) + "s" }

func (c collection[T]) at(id string) string { return c.path() + "/" + url.PathEscape(id) }

func (c collection[T]) action(id int64, command string, body any) *step {
	return &step{command: command, path: c.at(idText(id)) + "/actions/" + command, body: body}
}

const nextPage = "meta/pagination/next_page"

func (c collection[T]) page(filter url.Values, cursor string) ([]T, string, error) {
	query := url.Values{"page": {cmp.Or(cursor, "1")}, "per_page": {"50"}}
	for name, values := range filter {
		query[name] = values
	}
	return sdk.List[T](api, c.path()+"?"+query.Encode(), string(c)+"s", nextPage)
}

func (c collection[T]) all(filter url.Values) ([]T, error) {
	return sdk.AllPages(func(cursor string) ([]T, string, error) { return c.page(filter, cursor) })
}

// labelled picks by a label selector, in an order that holds from page to page.
func labelled(selector string) url.Values {
	return url.Values{"label_selector": {selector}, "sort": {"id"}}
}

// namedLike picks the resources of the cluster and of its namesakes.
func namedLike(cluster abi.Cluster) url.Values {
	return labelled(sdk.LabelCluster + "=" + cluster.Name)
}

// ours maps IDs to the cluster's own resources.
func (c collection[T]) ours(cluster abi.Cluster) (map[int64]T, error) {
	all, err := c.all(namedLike(cluster))
	own := map[int64]T{}
	for _, found := range all {
		if h := found.header(); h.belongsTo(cluster) {
			own[h.ID] = found
		}
	}
	return own, err
}

// find returns nil if nothing has the ID.
func (c collection[T]) find(id string) (*T, error) {
	return sdk.Find[T](api, c.at(id), string(c))
}

// get is find for what must be there.
func (c collection[T]) get(id string) (none T, err error) {
	found, err := c.find(id)
	if found == nil {
		return none, cmp.Or(err, kit.Gone(string(c), id))
	}
	return *found, nil
}

// lookUp finds what the user has named, by ID or else by name. The filter narrows
// a search by name.
func (c collection[T]) lookUp(idOrName string, filter url.Values) (*T, error) {
	if _, err := strconv.ParseUint(idOrName, 10, 63); err == nil {
		return c.find(idOrName)
	}
	query := url.Values{"name": {idOrName}}
	for name, values := range filter {
		query[name] = values
	}
	found, _, err := c.page(query, "")
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// remove succeeds if the resource is gone already.
func (c collection[T]) remove(id string) (pending string, err error) {
	var reply started
	response, err := api.Do(sdk.Request{Method: "DELETE", URL: c.at(id)})
	if sdk.IsNotFound(err) || err == nil && len(response.Body) == 0 {
		return "", nil
	} else if err == nil {
		err = reply.decode(response.Body)
	}
	return reply.deletion(), err
}

// named says how the user can find each of the resources that still exists and
// of which matters, unless it is nil, holds.
func (c collection[T]) named(ids []int64, matters func(T) bool) (names []string, err error) {
	const most = 5
	for _, id := range ids {
		if len(names) == most {
			return append(names, "and maybe more"), nil
		}
		found, err := c.find(idText(id))
		if err != nil {
			return nil, err
		}
		if found != nil && (matters == nil || matters(*found)) {
			names = append(names, fmt.Sprintf("%s %s (ID %d)", c, (*found).header().Name, id))
		}
	}
	return names, nil
}
