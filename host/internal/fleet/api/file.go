package api

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// File is a cluster file as JSON has it: maps, lists, strings, booleans, int64 and float64.
type File map[string]any

// ParseFile reads TOML. It refuses what JSON cannot hold, and checks no key.
func ParseFile(text []byte) (File, error) {
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	if _, taken := tree[fleetKey]; taken {
		return nil, errors.New("fleet: a cluster file has no such key; remove it")
	}
	return commonTable("", tree)
}

// TOML returns the cluster file, with the object's name unless it has its own.
func (c *Cluster) TOML() ([]byte, error) {
	tree, err := commonTable("spec.", c.File)
	if err != nil {
		return nil, err
	}
	if _, named := tree["name"]; !named {
		tree["name"] = c.Name
	}
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err = encoder.Encode(tree)
	return []byte(text.String()), err
}

func commonTable(prefix string, table map[string]any) (map[string]any, error) {
	out := make(map[string]any, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		// The parser drops items of a list whose key is empty, and says nothing.
		if name == "" {
			return nil, fmt.Errorf(`%s"": a key cannot be empty; give it a name`, prefix)
		}
		var err error
		if out[name], err = common(prefix+toml.Key{name}.String(), table[name]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func commonList[T any](key string, list []T) ([]any, error) {
	out := make([]any, len(list))
	for i, item := range list {
		var err error
		if out[i], err = common(fmt.Sprintf("%s[%d]", key, i), item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// common copies a value that both TOML and JSON can hold.
func common(key string, value any) (any, error) {
	switch v := value.(type) {
	case map[string]any:
		return commonTable(key+".", v)
	case []map[string]any:
		return commonList(key, v)
	case []any:
		return commonList(key, v)
	case string, bool, int64:
		return v, nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("%s: Kubernetes cannot store the number %v; put it in quotes", key, v)
		}
		return v, nil
	case nil:
		return nil, fmt.Errorf("%s: is null, which a cluster file cannot hold; remove it, or write {} for an empty table", key)
	}
	return nil, fmt.Errorf("%s: Kubernetes cannot store a date or a time; put it in quotes", key)
}
