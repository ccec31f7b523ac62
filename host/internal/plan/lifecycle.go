package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
)

// Lifecycles is the [lifecycle] table: its keys are "kind/name", a name or a
// kind, and the first of those that matches wins.
type Lifecycles map[string]abi.Lifecycle

func (l Lifecycles) of(key Key, fallback abi.Lifecycle) abi.Lifecycle {
	return cmp.Or(l[key.String()], l[key.Name], l[key.Kind], fallback)
}

// Unmatched returns the keys that name nothing in the model or the world, and
// the words that they could have named.
func (l Lifecycles) Unmatched(model *Model, world World) (keys, known []string) {
	if len(l) == 0 {
		return nil, nil
	}
	words := map[string]bool{}
	for kind := range model.kinds {
		words[kind] = true
		for _, item := range world[kind].Items {
			words[item.Name], words[Key{kind, item.Name}.String()] = true, true
		}
	}
	for _, task := range model.Tasks {
		words[task.Name], words[task.String()] = true, true
	}
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if !words[key] {
			keys = append(keys, key)
		}
	}
	return keys, slices.Sorted(maps.Keys(words))
}
