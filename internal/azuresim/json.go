package azuresim

import (
	"encoding/json"
	"strings"
)

func encode(value any) string {
	text, _ := json.Marshal(value) // it is plain data
	return string(text)
}

func clone(o Object) (copied Object) {
	_ = json.Unmarshal([]byte(encode(o)), &copied) // it has just been encoded
	return copied
}

// At follows a path of names joined by "/". In a list, a name picks the entry that has it.
func At(value any, path string) any {
	for name := range strings.SplitSeq(path, "/") {
		list, isList := value.([]any)
		members, _ := value.(Object)
		if value = members[name]; isList {
			for _, entry := range list {
				if strings.EqualFold(text(entry, "name"), name) {
					value = entry
				}
			}
		}
	}
	return value
}

func text(value any, path string) string {
	found, _ := At(value, path).(string)
	return found
}

func member(value any, path string) Object {
	found, _ := At(value, path).(Object)
	return found
}

func entries(value any, path string) (all []Object) {
	list, _ := At(value, path).([]any)
	for _, entry := range list {
		if members, ok := entry.(Object); ok {
			all = append(all, members)
		}
	}
	return all
}

// Append adds to the list that an object at path has under name.
func Append(value any, path, name string, added ...any) {
	parent := member(value, path)
	list, _ := parent[name].([]any)
	parent[name] = append(list, added...)
}

// walk visits each object, outer ones first.
func walk(value any, visit func(Object)) {
	switch value := value.(type) {
	case Object:
		visit(value)
		for _, inner := range value {
			walk(inner, visit)
		}
	case []any:
		for _, inner := range value {
			walk(inner, visit)
		}
	}
}

func setDefaults(o, defaults Object) {
	for name, value := range defaults {
		if o[name] == nil {
			o[name] = value
		}
	}
}
