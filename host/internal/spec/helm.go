package spec

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"
)

// Values are a chart's values: JSON's types, with a [Secret] for each string that comes from the environment.
type Values map[string]any

// helmValues reads a table, or a string of YAML, which can say null.
func (v value) helmValues() Values {
	switch d := v.data.(type) {
	case map[string]any:
		values, ok := v.helmValue().(map[string]any)
		if !ok {
			v.fail("cannot come from the environment as a whole", `give each secret its own key, as in password = { from_env = "NAME" }`)
		}
		return values
	case string:
		return v.yamlValues("", []byte(d))
	}
	v.mistyped("a table, or a string of YAML", "write { key = value }")
	return nil
}

func (v value) helmValue() any {
	switch d := v.data.(type) {
	case map[string]any:
		if _, secret := d[fromEnv]; secret {
			return v.secret()
		}
		table := map[string]any{}
		for name, entry := range v.entries() {
			table[name] = entry.helmValue()
		}
		return table
	case []any, []map[string]any:
		list := []any{}
		for _, item := range v.tables() {
			list = append(list, item.helmValue())
		}
		return list
	case time.Time:
		v.fail("is a date to TOML, and charts have none", "put it in quotes")
	case float64:
		if math.IsNaN(d) || math.IsInf(d, 0) {
			v.fail("is not a number that a chart can take", "put it in quotes")
		}
	}
	return v.data
}

// valuesFile reads the path of a file of YAML.
func (v value) valuesFile() Values {
	path := v.path()
	if path == "" {
		return nil
	}
	data, err := v.r.world.ReadFile(path)
	if err != nil {
		v.fail(err.Error(), "name a file of values, relative to the cluster file")
		return nil
	}
	return v.yamlValues(path+" ", data)
}

func (v value) yamlValues(origin string, data []byte) (merged Values) {
	documents, err := yamlDocuments(data)
	for _, document := range documents {
		var values Values
		decoder := json.NewDecoder(bytes.NewReader(document))
		if decoder.UseNumber(); decoder.Decode(&values) != nil {
			v.fail(origin+"is not a mapping", "write the chart's keys, with their values")
		}
		merged = merged.With(values)
	}
	if err != nil {
		v.fail(origin+"cannot be read: "+err.Error(), "correct it")
	}
	return merged
}

// With lays other values over these, as helm does: tables are merged, and all else is replaced.
func (v Values) With(over Values) Values {
	merged := Values{}
	maps.Copy(merged, v)
	for key, value := range over {
		below, isTable := merged[key].(map[string]any)
		if table, ok := value.(map[string]any); ok && isTable {
			value = map[string]any(Values(below).With(table))
		}
		merged[key] = value
	}
	return merged
}

// Fill returns a copy in which each secret is replaced by what fill makes of it.
func (v Values) Fill(fill func(Secret) any) map[string]any {
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case Secret:
			return fill(value)
		case []any:
			list := make([]any, len(value))
			for i := range value {
				list[i] = walk(value[i])
			}
			return list
		case map[string]any:
			table := map[string]any{}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				table[key] = walk(value[key])
			}
			return table
		}
		return value
	}
	return walk(map[string]any(v)).(map[string]any)
}
