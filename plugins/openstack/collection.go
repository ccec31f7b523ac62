package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// object is a JSON object in a request.
type object = map[string]any

// head is what nearly every resource has.
type head struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
}

func (h head) header() head { return h }

type resource interface{ header() head }

type byID struct {
	ID string `json:"id"`
}

// owner goes by the description. Names may repeat, and Neutron takes tags only in a
// second request, but a description comes with the first.
func (h head) owner(cluster abi.Cluster) (sdk.Owner, bool) {
	return sdk.ClassifyMark(cluster, h.Description)
}

func (h head) belongsTo(cluster abi.Cluster) bool {
	owner, ok := h.owner(cluster)
	return ok && owner.Class == abi.ClassManaged
}

// collection is where a service keeps the resources of type T.
type collection[T resource] struct {
	api  sdk.API
	path string
	// one is the member that holds a resource. With "s" it holds a list of them.
	one string
	// detail is added to the path of a list.
	detail string
}

func (c collection[T]) at(id string) string { return c.path + "/" + url.PathEscape(id) }

// page asks for the page after a marker, and follows no link: Octavia's lose the
// filter, and behind a proxy they may name another host. A cursor is a "+" for each
// time that the list was begun again, and then the marker.
func (c collection[T]) page(filter url.Values, cursor string) ([]T, string, error) {
	marker := strings.TrimLeft(cursor, "+")
	rounds := strings.TrimSuffix(cursor, marker)
	query := url.Values{"limit": {"500"}}
	if maps.Copy(query, filter); marker != "" {
		query.Set("marker", marker)
	}
	links := c.one + "s_links/href"
	if c.api.Endpoint == glance.Endpoint {
		links = "next"
	}
	found, link, err := sdk.List[T](c.api, c.path+c.detail+"?"+query.Encode(), c.one+"s", links)
	const mostRounds = 100
	switch status := sdk.Status(err); {
	case marker != "" && (status == statusNotFound || status == statusBadRequest) && len(rounds) < mostRounds:
		return nil, rounds + "+", nil // the marker has been deleted meanwhile
	case len(found) == 0, link == "", marker == "" && strings.Contains(link, "page_reverse"):
		// On a later page the link back may come first, and hide the one onward.
		return found, "", err
	}
	return found, rounds + found[len(found)-1].header().ID, nil
}

func (c collection[T]) all(filter url.Values) ([]T, error) {
	all, err := sdk.AllPages(func(cursor string) ([]T, string, error) { return c.page(filter, cursor) })
	seen, once := map[string]bool{}, all[:0]
	for _, found := range all {
		if id := found.header().ID; !seen[id] {
			seen[id], once = true, append(once, found)
		}
	}
	return once, err
}

const zonesPath = "/os-availability-zone"

// project is the ID of the one that the host has logged in to, which comes with
// any reply. This request is cheap, and the model makes it too.
func project() (string, error) {
	reply, err := nova.Do(sdk.Request{Method: "GET", URL: zonesPath})
	return reply.Account, err
}

// inProject is a page of the project's own resources, among which are the cluster's.
// Neutron and Octavia would show an administrator every project's.
func (c collection[T]) inProject(cluster abi.Cluster, cursor string) ([]T, string, error) {
	filter := url.Values{}
	if parameter := map[string]string{neutron.Endpoint: "tenant_id", octavia.Endpoint: "project_id"}[c.api.Endpoint]; parameter != "" {
		id, err := project()
		if err != nil {
			return nil, "", err
		}
		filter.Set(parameter, id)
	} else if c.api.Endpoint == nova.Endpoint {
		filter.Set("tags", serverTag(cluster))
	}
	found, next, err := c.page(filter, cursor)
	balancing := c.api.Endpoint == octavia.Endpoint
	absent := (balancing || c.api.Endpoint == cinder.Endpoint) && errors.Is(err, sdk.ErrNoService)
	if absent || balancing && sdk.Status(err) == statusForbidden && doesWithoutOctavia(cluster) {
		return nil, "", nil
	}
	return found, next, err
}

// picked maps IDs to those of the project's resources of which wanted holds.
func (c collection[T]) picked(cluster abi.Cluster, wanted func(T) bool) (map[string]T, error) {
	all, err := sdk.AllPages(func(cursor string) ([]T, string, error) { return c.inProject(cluster, cursor) })
	picked := map[string]T{}
	for _, found := range all {
		if wanted(found) {
			picked[found.header().ID] = found
		}
	}
	return picked, err
}

func (c collection[T]) ours(cluster abi.Cluster) (map[string]T, error) {
	return c.picked(cluster, func(found T) bool { return found.header().belongsTo(cluster) })
}

// find returns nil if nothing has the ID.
func (c collection[T]) find(id string) (*T, error) {
	within := c.one
	if c.api.Endpoint == glance.Endpoint {
		within = "."
	}
	return sdk.Find[T](c.api, c.at(id), within)
}

// get is find for what must be there.
func (c collection[T]) get(id string) (none T, err error) {
	found, err := c.find(id)
	if found == nil {
		return none, cmp.Or(err, c.gone(id))
	}
	return *found, nil
}

func (c collection[T]) gone(id string) error {
	return kit.Gone(c.one, id)
}

func (c collection[T]) create(body object) (T, error) { return c.post(object{c.one: body}) }

func (c collection[T]) post(request object) (made T, err error) {
	var reply map[string]json.RawMessage
	if err = c.api.JSON("POST", c.path, request, &reply); err == nil {
		err = json.Unmarshal(reply[c.one], &made)
	}
	return made, err
}

func (c collection[T]) change(id string, body object) error {
	return c.api.JSON("PUT", c.at(id), object{c.one: body}, nil)
}

// remove succeeds if the resource is gone already. Whatever has Neutron call a
// resource in use, and is not named beforehand, is the cluster's own and on its way out.
func (c collection[T]) remove(id string) error {
	address := c.at(id)
	if c.one == "loadbalancer" {
		address += "?cascade=true"
	}
	switch err := c.api.JSON("DELETE", address, nil, nil); {
	case sdk.IsNotFound(err):
		return nil
	case sdk.Status(err) == statusConflict && says(err, "InUse: "):
		return sdk.Retry("%v", err)
	default:
		return err
	}
}

// deletionToken starts the token of a deletion. Any other is a resource's ID.
const deletionToken = "delete "

// pollEach asks after each token's resource by its ID. state is given nil for one that is gone.
func (c collection[T]) pollEach(state func(id string, deleted bool, found *T) progress) func(abi.Cluster, []string) ([]progress, error) {
	return func(_ abi.Cluster, tokens []string) (all []progress, err error) {
		known := map[string]*T{}
		for _, token := range tokens {
			id, deleted := strings.CutPrefix(token, deletionToken)
			if _, asked := known[id]; !asked {
				if known[id], err = c.find(id); err != nil {
					return nil, err
				}
			}
			all = append(all, state(id, deleted, known[id]))
		}
		return all, nil
	}
}

func isUUID(text string) bool {
	return len(text) == 36 && strings.Count(text, "-") == 4 && strings.Trim(text, "0123456789abcdefABCDEF-") == ""
}
