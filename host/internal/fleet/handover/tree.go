package handover

import (
	"fmt"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"
)

// leaf is a value of a cluster file that holds no other.
type leaf struct {
	value any
	set   func(any)
}

// leaves returns them by their keys, as a problem spells those.
func leaves(file map[string]any) map[string]leaf {
	all := map[string]leaf{}
	var walk func(key string, at leaf)
	members := func(prefix string, table map[string]any) {
		for name, member := range table {
			walk(prefix+toml.Key{name}.String(), leaf{member, func(v any) { table[name] = v }})
		}
	}
	walk = func(key string, at leaf) {
		switch v := at.value.(type) {
		case map[string]any:
			if members(key+".", v); len(v) == 0 {
				all[key] = leaf{value: empty("{}")}
			}
		case []any:
			for i, item := range v {
				walk(fmt.Sprintf("%s[%d]", key, i), leaf{item, func(item any) { v[i] = item }})
			}
			if len(v) == 0 {
				all[key] = leaf{value: empty("[]")}
			}
		default:
			all[key] = at
		}
	}
	members("", file)
	return all
}

// empty stands for a table or a list with nothing in it, which need not mean the same as none.
type empty string

// table returns nil if there is none at that path.
func table(file map[string]any, path ...string) map[string]any {
	for _, name := range path {
		file, _ = file[name].(map[string]any)
	}
	return file
}

// differences names the keys in which two files differ. It shows no value, since one may be a secret.
// sameFile says whether a path of the first and a key of the second stand for the same content.
func differences(file, spec map[string]any, sameFile func(path, key string) bool) (lines []string) {
	ours, theirs := leaves(file), leaves(spec)
	keys := maps.Clone(ours)
	maps.Copy(keys, theirs)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		our, their := ours[key].value, theirs[key].value
		path, isPath := our.(string)
		name, isName := their.(string)
		switch {
		case isPath && isName && sameFile(path, name), sameValue(our, their):
		case our == nil:
			lines = append(lines, key+" is only in the Cluster")
		case their == nil:
			lines = append(lines, key+" is only in the file")
		default:
			lines = append(lines, key+" has another value in the Cluster")
		}
	}
	return lines
}

// sameValue allows for JSON, in which 2.0 is 2.
func sameValue(ours, theirs any) bool {
	number, whole := theirs.(int64)
	return ours == theirs || whole && ours == float64(number)
}
