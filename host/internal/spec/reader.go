package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// reader gathers the problems of one file. A value that has one reads as absent,
// so that the checks can go on.
type reader struct {
	source
	world outside.World
	// tenant is nil for a file on this computer.
	tenant *Tenant
	// dir is the file's folder.
	dir string
	// manifest is nil if the plugin could not be found.
	manifest           *abi.Manifest
	problems           Problems
	faulty             map[string]bool
	tables             []*table
	files, secretFiles map[string]string
}

// add reports a problem, unless it may only follow from an earlier one.
func (r *reader) add(key, message, mend string) {
	if !r.isFaulty(key) {
		r.addAt(r.problem(key, message, mend))
	}
}

func (r *reader) addAt(p Problem) {
	p.File = r.file
	r.problems = append(r.problems, p)
	r.faulty[p.Key] = true
}

// isFaulty reports whether key, or a table or list that holds it, has a problem.
func (r *reader) isFaulty(key string) bool {
	for ; key != ""; key = parent(key) {
		if r.faulty[key] {
			return true
		}
	}
	return false
}

// table is a table with a fixed set of keys: those that the code asks it for.
// Whatever else it holds is reported by [reader.reportUnknown].
type table struct {
	value
	members map[string]any
	known   []string
}

// table reads as an empty one if v is absent.
func (v value) table() *table {
	t := &table{value: v, members: v.members()}
	v.r.tables = append(v.r.tables, t)
	return t
}

func (t *table) get(name string) value {
	t.known = append(t.known, name)
	return t.member(name, t.members[name])
}

// common gets a key that only a plugin can give effect to.
func (t *table) common(name string, key abi.CommonKey) value {
	v := t.get(name)
	if m := t.r.manifest; m != nil && v.data != nil && !slices.Contains(m.Supports, key) {
		message := fmt.Sprintf("the %s provider does not support this key", m.Name)
		if why := m.Lacks[key]; why != "" {
			message += ": " + why
		}
		v.fail(message, "remove it")
		v.data = nil
	}
	return v
}

// reportUnknown comes last, since it needs to know every table's keys.
func (r *reader) reportUnknown() {
	homes := map[string][]string{}
	for _, t := range r.tables {
		for _, name := range t.known {
			if home := t.describe(); !slices.Contains(homes[fold(name)], home) {
				homes[fold(name)] = append(homes[fold(name)], home)
			}
		}
	}
	misspelt := map[string]bool{}
	for _, t := range r.tables {
		for _, name := range slices.Sorted(maps.Keys(t.members)) {
			if slices.Contains(t.known, name) {
				continue
			}
			if meant := t.reportUnknown(name, homes[fold(name)]); meant != "" && t.members[meant] == nil {
				misspelt[child(t.key, meant)] = true
			}
		}
	}
	// That a misspelt key is missing is no second fault.
	maps.Copy(r.faulty, misspelt)
	r.problems = slices.DeleteFunc(r.problems, func(p Problem) bool { return misspelt[p.Key] && p.Message == required })
}

// reportUnknown is given the tables that do have a key of this name, and
// returns the key of this table that was probably meant.
func (t *table) reportUnknown(name string, homes []string) string {
	message, mend := "unknown key", "remove it, since this table takes no keys"
	near := Suggest(name, t.known)
	switch {
	case len(homes) > 0 && fold(near) != fold(name):
		message, mend, near = "this key is in the wrong table", "move it "+list("%s", homes), ""
	case strings.EqualFold(near, name):
		mend = fmt.Sprintf("letter case matters: did you mean `%s`?", near)
	case near != "":
		mend = fmt.Sprintf("did you mean `%s`?", near)
	case len(t.known) > 0:
		mend = "remove it, or use " + list("%s", t.known)
	}
	t.r.addAt(t.r.problem(child(t.key, name), message, mend))
	return near
}

// describe says where the table's keys go, in the same words for all workers.
func (t *table) describe() string {
	parts := strings.Split(t.key, ".")
	switch {
	case t.key == "":
		return "above the first [table]"
	case parts[0] == "workers" && len(parts) > 1:
		parts[1] = "NAME"
		if len(parts) > 2 {
			parts = []string{parts[0], parts[1], parts[len(parts)-1]}
		}
	}
	return "to [" + strings.Join(parts, ".") + "]"
}
