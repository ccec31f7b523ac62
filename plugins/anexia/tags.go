package main

import (
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var tagsField = sdk.SharedSetField("tags")

// tagsFor returns the file's tags as the Engine has them, which is as plain strings.
func tagsFor(cluster abi.Cluster) []string {
	tags := []string{}
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		if value := cluster.Tags[key]; value != "" {
			key += "=" + value
		}
		tags = append(tags, key)
	}
	return tags
}

func tagsOf(id string) (tags []string, err error) {
	resource, err := get[struct {
		Tags []entry `json:"tags"`
	}](below(pathResources, id))
	if resource != nil {
		for _, tag := range resource.Tags {
			tags = append(tags, tag.Name)
		}
	}
	return tags, err
}

// retag sets and removes single tags, and so leaves those of others alone.
func retag(id string, have, want []string, changes []abi.FieldChange) error {
	unwanted, err := sdk.Unwanted[string](changes, tagsField.Name)
	if err != nil {
		return err
	}
	for _, tag := range unwanted {
		if err := api.JSON("DELETE", below(pathResources, id, "tags", tag), nil, nil); sdk.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for _, tag := range want {
		if slices.Contains(have, tag) {
			continue
		}
		// 422 says that it has the tag already.
		switch err := api.JSON("POST", below(pathResources, id, "tags", tag), nil, nil); {
		case sdk.IsNotFound(err):
			return sdk.Retry("the resource %s cannot be tagged yet: %v", id, err)
		case err != nil && sdk.Status(err) != 422:
			return err
		}
	}
	return nil
}
