package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/slipway/slipway/abi"
)

// List reads one page of a JSON list, and has the host pick from each item what
// the struct T has fields for, as [API.Select] does. The items lie at itemsPath,
// where a lone object counts as a list of one. The next page's cursor, a string
// or a number, lies at nextPath, and is empty on the last page.
//
//	servers, next, err := sdk.List[server](api, "/servers?page=2", "servers", "meta/next_page")
func List[T any](api API, url, itemsPath, nextPath string) (items []T, next string, err error) {
	fields, err := selection(reflect.TypeFor[*T]())
	if err != nil {
		return nil, "", err
	}
	req := Request{Method: "GET", URL: url}
	reply, err := api.send(req, &abi.Select{Format: abi.FormatJSON, Fields: map[string]abi.Selector{
		"items": {Path: itemsPath, List: true, Fields: fields},
		"next":  {Path: nextPath},
	}})
	if err != nil {
		return nil, "", err
	}
	var page struct {
		Items []T             `json:"items"`
		Next  json.RawMessage `json:"next"`
	}
	if err := decodeReply(req, reply, &page); err != nil {
		return nil, "", err
	}
	if json.Unmarshal(page.Next, &next) != nil {
		next = string(page.Next)
	}
	return page.Items, next, nil
}

// AllPages joins the pages of a list, starting from an empty cursor. It is for
// look-ups: in Observe the host asks for each page by itself.
func AllPages[T any](page func(cursor string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	for cursor := ""; !seen[cursor]; {
		seen[cursor] = true
		items, next, err := page(cursor)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		cursor = next
	}
	return nil, errors.New("the pages of a list go round in a circle")
}

// Find is [List] for a URL that names one resource, which lies at path in the reply, or is
// all of it with ".". It returns nil if the status is 404.
//
//	found, err := sdk.Find[server](api, "/servers/42", "server")
func Find[T any](api API, url, path string) (*T, error) {
	found, _, err := List[T](api, url, path, "-")
	if err != nil {
		return nil, IgnoreNotFound(err)
	} else if len(found) == 0 {
		return nil, fmt.Errorf("the reply to GET %s has no %s", url, path)
	}
	return &found[0], nil
}
