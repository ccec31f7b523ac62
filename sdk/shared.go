package sdk

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
)

// Unwanted returns what an update must take out of a shared set: elements of a
// list, or with T = string the keys of an object.
func Unwanted[T any](changes []abi.FieldChange, field string) (entries []T, err error) {
	for _, change := range changes {
		if change.Field != field {
			continue
		}
		for _, raw := range change.Remove {
			var entry T
			if err := json.Unmarshal(raw, &entry); err != nil {
				return nil, fmt.Errorf("reading an entry of %s: %w", field, err)
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Relabel returns all the labels that a resource should have after the write, for
// a cloud that replaces them as a whole. Of the current ones, which must have
// been read afresh, it drops only those that have left the shared set field.
func (w Write[S, O]) Relabel(field string, current map[string]string) (map[string]string, error) {
	unwanted, err := Unwanted[string](w.Changes, field)
	labels := map[string]string{}
	maps.Copy(labels, current)
	for _, key := range unwanted {
		delete(labels, key)
	}
	maps.Copy(labels, Labels(w.Cluster, w.Name))
	return labels, err
}

// MergeSet returns a shared set of strings as it should be after a write, and whether
// that is a change. What stays keeps its order.
func MergeSet(changes []abi.FieldChange, field string, current, wanted []string) (merged []string, changed bool) {
	unwanted, _ := Unwanted[string](changes, field) // they are strings of an earlier spec
	merged = slices.DeleteFunc(append([]string{}, current...), func(entry string) bool { return slices.Contains(unwanted, entry) })
	for _, entry := range wanted {
		if !slices.Contains(merged, entry) {
			merged = append(merged, entry)
		}
	}
	return merged, !slices.Equal(merged, current)
}
