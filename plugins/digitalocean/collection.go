package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// object is a JSON object in a request.
type object = map[string]any

// id is a resource's. The API gives some as numbers, and the rest as text.
type id string

func (i *id) UnmarshalJSON(data []byte) error {
	*i = id(strings.Trim(string(data), `"`))
	return nil
}

// numberOrText is the form in which a request must give an ID, or a slug in its place.
func numberOrText(text string) any {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number
	}
	return text
}

// head is what nearly every resource has.
type head struct {
	ID   id     `json:"id"`
	Name string `json:"name"`
}

func (h head) header() head { return h }

func (h head) named(kind string) string { return fmt.Sprintf("%s %s (ID %s)", kind, h.Name, h.ID) }

// collection is where resources of type T lie, and the API's word for one of them.
type collection[T any] struct{ path, word string }

func (c collection[T]) at(i id) string { return c.path + "/" + url.PathEscape(string(i)) }

const nextPage = "links/pages/next"

// page takes only the number from the link to the next page. So the filter holds,
// and so does an endpoint that the user has set.
func (c collection[T]) page(filter url.Values, cursor string) ([]T, string, error) {
	query := url.Values{"page": {cmp.Or(cursor, "1")}, "per_page": {"200"}}
	maps.Copy(query, filter)
	items, next, err := sdk.List[T](api, c.path+"?"+query.Encode(), c.word+"s", nextPage)
	if next == "" {
		return items, "", err
	}
	link, err := url.Parse(next)
	if err != nil || link.Query().Get("page") == "" {
		return nil, "", fmt.Errorf("GET %s: the link to the next page, %q, names no page", c.path, next)
	}
	return items, link.Query().Get("page"), nil
}

func (c collection[T]) all(filter url.Values) ([]T, error) {
	return sdk.AllPages(func(cursor string) ([]T, string, error) { return c.page(filter, cursor) })
}

// find returns nil if nothing has the ID.
func (c collection[T]) find(i id) (*T, error) {
	return sdk.Find[T](api, c.at(i), c.word)
}

// get is find for what must be there.
func (c collection[T]) get(i id) (none T, err error) {
	found, err := c.find(i)
	if found == nil {
		return none, cmp.Or(err, c.gone(i))
	}
	return *found, nil
}

func (c collection[T]) gone(i id) error {
	return kit.Gone(c.word, string(i))
}

// send makes a request whose reply holds a resource.
func (c collection[T]) send(method, path string, body any) (found T, err error) {
	var reply map[string]json.RawMessage
	if err := api.JSON(method, path, body, &reply); err != nil {
		return found, err
	}
	if err := json.Unmarshal(reply[c.word], &found); err != nil {
		return found, sdk.Retry("reading the reply to %s %s: %v", method, path, err)
	}
	return found, nil
}

func (c collection[T]) create(body any) (T, error) { return c.send("POST", c.path, body) }

// remove succeeds if the resource is gone already.
func (c collection[T]) remove(i string) error {
	return sdk.IgnoreNotFound(api.JSON("DELETE", c.at(id(i)), nil, nil))
}

// outputs are those of every kind.
type outputs struct {
	ID      string `json:"id"`
	Public  string `json:"public,omitempty"`
	Private string `json:"private,omitempty"`
	// Range is a VPC's, and Volumes are those on a droplet.
	Range   string `json:"range,omitempty"`
	Volumes []id   `json:"volumes,omitempty"`
}

type (
	result   = sdk.Result[outputs]
	progress = sdk.Progress[outputs]
	nothing  = struct{}
)

// A token for poll is a resource's ID, with this before it for a deletion.
const deleting = "delete "

// removeSlowly starts a deletion that takes time.
func (c collection[T]) removeSlowly(i string) (pending string, err error) {
	return deleting + i, c.remove(i)
}

// pollEach is for a kind of which a cluster has few.
func (c collection[T]) pollEach(judge func(T) progress) func(abi.Cluster, []string) ([]progress, error) {
	return func(_ abi.Cluster, tokens []string) ([]progress, error) {
		all := make([]progress, len(tokens))
		for i, token := range tokens {
			text, deletion := strings.CutPrefix(token, deleting)
			switch found, err := c.find(id(text)); {
			case err != nil:
				return nil, err
			case found == nil && deletion:
				all[i].State = abi.PollDone
			case found == nil:
				all[i].Err = c.gone(id(text))
			case !deletion:
				all[i] = judge(*found)
			}
		}
		return all, nil
	}
}
