package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/slipway/slipway/sdk"
)

const pageSize = 100

// keyed is an item of a list.
type keyed interface{ key() string }

// page is one of a list, whatever its shape. A total that is not told is zero.
type page[T any] struct {
	items                  []T
	totalItems, totalPages int
}

// readPage takes a bare array, an object with that array in "data" beside the
// totals, or such an object in the "data" of another. Anything else is an error,
// since an empty list would have the cluster made again.
func readPage[T any](body []byte) (p page[T], err error) {
	for range 3 {
		if body = bytes.TrimSpace(body); bytes.HasPrefix(body, []byte("[")) {
			err := json.Unmarshal(body, &p.items)
			return p, err
		}
		var wrapper struct {
			Data       json.RawMessage `json:"data"`
			TotalItems int             `json:"total_items"`
			TotalPages int             `json:"total_pages"`
		}
		if json.Unmarshal(body, &wrapper) != nil {
			break
		}
		body, p.totalItems, p.totalPages = wrapper.Data, wrapper.TotalItems, wrapper.TotalPages
	}
	return p, errors.New("the reply is no list")
}

// list reads all the pages of a list.
func list[T keyed](path string, filter url.Values) ([]T, error) {
	return walk[T](path, func(number int) ([]byte, error) {
		query := url.Values{"page": {strconv.Itoa(number)}, "limit": {strconv.Itoa(pageSize)}}
		maps.Copy(query, filter)
		reply, err := api.Do(sdk.Request{Method: "GET", URL: path + "?" + query.Encode()})
		if number > 1 && sdk.IsNotFound(err) {
			return []byte("[]"), nil
		}
		return reply.Body, err
	})
}

// walk takes no short page for the last, since the Engine may cap their size. With
// no totals it goes on until a page brings nothing new, which also ends a list
// that ignores paging.
func walk[T keyed](what string, fetch func(number int) ([]byte, error)) (all []T, err error) {
	seen, total := map[string]bool{}, 0
	for number := 1; ; number++ {
		body, err := fetch(number)
		if err != nil {
			return nil, err
		}
		p, err := readPage[T](body)
		if err != nil {
			return nil, sdk.Retry("reading %s: %v", what, err)
		}
		if p.totalItems > 0 && p.totalItems < total {
			// Later items have moved up, perhaps to a page that has been read.
			return nil, sdk.Retry("the list %s shrank while it was read", what)
		}
		before := len(all)
		for _, item := range p.items {
			if item.key() == "" {
				return nil, fmt.Errorf("an item of %s has no identifier", what)
			} else if !seen[item.key()] {
				seen[item.key()], all = true, append(all, item)
			}
		}
		total = p.totalItems
		switch fresh := len(all) > before; {
		case len(p.items) == 0, total > 0 && len(all) >= total:
			return all, nil
		case !fresh && number >= p.totalPages, total == 0 && p.totalPages > 0 && number >= p.totalPages:
			return all, nil
		}
	}
}

// whole reads a list that has no pages.
func whole[T any](path string) ([]T, error) {
	reply, err := api.Do(sdk.Request{Method: "GET", URL: path})
	if err != nil {
		return nil, err
	}
	p, err := readPage[T](reply.Body)
	if err != nil {
		return nil, sdk.Retry("reading %s: %v", path, err)
	}
	return p.items, nil
}
