package main

import (
	"maps"
	"strings"

	"github.com/slipway/slipway/sdk"
)

// spellTags writes the names of tags, whose case Azure ignores, as they are in wanted.
func spellTags(tags, wanted map[string]string) map[string]string {
	spelt := make(map[string]string, len(tags))
	for key, value := range tags {
		for name := range wanted {
			if strings.EqualFold(key, name) {
				key = name
			}
		}
		spelt[key] = value
	}
	return spelt
}

// patchTags keeps the tags of others. It returns nil if all are as wanted.
func patchTags[S any](w sdk.Write[S, outputs], url string, have map[string]string) (*request, error) {
	have = spellTags(have, w.Cluster.Tags)
	tags, err := w.Relabel(tagsField, have)
	if err != nil || maps.Equal(tags, have) {
		return nil, err
	}
	return &request{method: "PATCH", url: url, body: object{"tags": tags}}, nil
}

func retag[S, P any](c collection) step[S, P] {
	return func(s site, w sdk.Write[S, outputs], now current[P]) (*request, error) {
		return patchTags(w, c.url(s.id(c, w.Name)), now.Tags)
	}
}
