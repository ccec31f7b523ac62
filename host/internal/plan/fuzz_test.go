package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// referencesIn finds the references in a value by the words of [abi.Placeholder].
func referencesIn(raw json.RawMessage) (refs []abi.Ref) {
	var items []json.RawMessage
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &items) != nil && json.Unmarshal(raw, &members) == nil {
		var ref *abi.Ref
		if len(members) == 1 && json.Unmarshal(members["$ref"], &ref) == nil && ref != nil {
			return []abi.Ref{*ref}
		}
		items = slices.Collect(maps.Values(members))
	}
	for _, item := range items {
		refs = append(refs, referencesIn(item)...)
	}
	return refs
}

// FuzzReferences requires that a plugin's model is refused, or else has each task once,
// which needs just what it refers to, and comes after all of that.
func FuzzReferences(f *testing.F) {
	f.Add([]byte(`[{"kind": "a", "name": "y", "spec": {"f": [{"g": {"$ref": {"kind": "a", "name": "x", "output": "id"}}}]}}, {"kind": "a", "name": "x"}]`),
		[]byte(`[{"kind": "m", "spec": {"f": {"$ref": {"kind": "a", "name": "-d", "own": true, "output": "id"}}}, "after": [{"kind": "a", "name": "y"}]},
			{"kind": "a", "name": "-d", "spec": {"f": [{"$machine": "name"}, {"$machine": "slot"}]}}]`))
	fields := []abi.Field{{Name: "f"}, {Name: "g"}}
	kinds := []abi.Kind{{Name: "a", Fields: fields}, {Name: "m", Fields: fields, Machine: true}}
	f.Fuzz(func(t *testing.T, sharedText, templateText []byte) {
		var shared []abi.Task
		var template abi.Template
		if json.Unmarshal(sharedText, &shared) != nil || json.Unmarshal(templateText, &template.Tasks) != nil {
			return
		}
		model, err := Expand(kinds, shared, []Instance{{Machine: "one", Template: template}, {Machine: "two", Template: template, Slot: 1}})
		if err != nil {
			return
		}
		needs := map[Key]map[Key]bool{}
		for machine, tasks := range map[string][]abi.Task{"": shared, "one": template.Tasks, "two": template.Tasks} {
			for _, task := range tasks {
				refs, keys := slices.Clone(task.After), map[Key]bool{}
				for _, raw := range task.Spec {
					refs = append(refs, referencesIn(raw)...)
				}
				for _, ref := range refs {
					if ref.Own {
						ref.Name = machine + ref.Name
					}
					keys[Key{ref.Kind, ref.Name}] = true
				}
				needs[Key{task.Kind, machine + task.Name}] = keys
			}
		}
		done := map[Key]bool{}
		for _, task := range model.Tasks {
			want := needs[task.Key]
			if want == nil || done[task.Key] || len(task.Needs) != len(want) || slices.ContainsFunc(task.Needs, func(need Key) bool { return !want[need] || !done[need] }) {
				t.Fatalf("%q needs %q and follows %v, and refers to %v", task.Key, task.Needs, done, want)
			}
			if done[task.Key] = true; strings.ContainsFunc(task.Name, func(r rune) bool { return r <= ' ' || r > '~' }) {
				t.Errorf("a task is named %q", task.Name)
			}
		}
		if len(done) != len(shared)+2*len(template.Tasks) {
			t.Errorf("it has the tasks %v", done)
		}
	})
}
