package addons

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/host/internal/spec"
)

// leaf is a value that is no table and no list, or an empty one.
type leaf struct {
	json   json.RawMessage
	hidden bool
}

var (
	plainKey = regexp.MustCompile(`^[\w-]+$`)
	// secretKey matches the paths of values that are taken for secrets wherever they come from.
	secretKey = regexp.MustCompile(`(?i)(password|passphrase|secret|token|(api|access|secret|private)[_.-]?key)"?(\[\d+\])?$|^Secret \S+\.(data|stringData)\.`)
	// secretsName matches those among them that only name a Secret.
	secretsName = regexp.MustCompile(`(?i)^values\..*(existing\w*|pull)secret$`)
)

func looksSecret(path string) bool {
	return secretKey.MatchString(path) && !secretsName.MatchString(path)
}

// leaves lists a release's values by their paths, such as values.hosts[0].name.
func (r *Release) leaves() map[string]leaf { return flatten(r.tree(), r.Objects != nil) }

func flatten(tree map[string]any, objects bool) map[string]leaf {
	leaves := map[string]leaf{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		table, _ := value.(map[string]any)
		list, _ := value.([]any)
		for key, member := range table {
			if !plainKey.MatchString(key) {
				key = strconv.Quote(key)
			}
			walk(path+"."+key, member)
		}
		for i, item := range list {
			walk(path+"["+strconv.Itoa(i)+"]", item)
		}
		if secret, is := value.(spec.Secret); is {
			leaves[path] = leaf{encode(secret.Text), true}
		} else if len(table)+len(list) == 0 {
			_, text := value.(string)
			leaves[path] = leaf{encode(value), text && looksSecret(path)}
		}
	}
	if objects {
		for name, object := range tree {
			walk(name, object)
		}
	} else if len(tree) > 0 {
		walk("values", tree)
	}
	return leaves
}

// Hidden lists the paths of the values that come from the environment.
func (r *Release) Hidden() (paths []string) {
	for path, value := range r.leaves() {
		if value.hidden && !looksSecret(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Field is a difference. Old or New is nil for a value that is absent, and both are if it is hidden.
type Field struct {
	Name     string
	Old, New json.RawMessage
	Hidden   bool
}

// compare lists the differences by their paths. hide says which old values are secret.
func compare(was, now map[string]leaf, hide func(path string) bool) (fields []Field) {
	all := maps.Clone(now)
	maps.Copy(all, was)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		old, wanted := was[path], now[path]
		switch {
		case sameValue(old.json, wanted.json):
		case old.hidden || wanted.hidden || old.json != nil && hide(path):
			fields = append(fields, Field{Name: path, Hidden: true})
		default:
			fields = append(fields, Field{Name: path, Old: old.json, New: wanted.json})
		}
	}
	return fields
}

// sameValue allows for helm, which keeps every number as a float.
func sameValue(a, b json.RawMessage) bool {
	x, errX := strconv.ParseFloat(string(a), 64)
	y, errY := strconv.ParseFloat(string(b), 64)
	return string(a) == string(b) || errX == nil && errY == nil && x == y
}

// compareObjects names an object that comes or goes as a whole, and not each of its fields.
func compareObjects(was, now map[string]any, hide func(string) bool) (fields []Field) {
	var added, removed []string
	was, now = maps.Clone(was), maps.Clone(now)
	for name, object := range was {
		if now[name] == nil {
			removed = append(removed, name)
			delete(was, name)
			continue
		}
		text, _ := object.(string)
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&object) // one that is no JSON is compared as it is
		was[name] = object
	}
	for name := range now {
		if was[name] == nil {
			added = append(added, name)
			delete(now, name)
		}
	}
	if slices.Sort(added); added != nil {
		fields = append(fields, Field{Name: "adds", New: encode(added)})
	}
	if slices.Sort(removed); removed != nil {
		fields = append(fields, Field{Name: "drops", New: encode(removed)})
	}
	return append(fields, compare(flatten(was, true), flatten(now, true), hide)...)
}
