package host

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// Plan is a list of changes, each after those that it needs.
type Plan struct {
	Changes []Change `json:"changes"`
	// Disturbed names the machines whose pods are evicted, in order.
	Disturbed []string `json:"disturbed,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

	basis basis
}

// Action is what a [Change] does.
type Action string

// The actions.
const (
	ActionCreate  Action = "create"
	ActionUpdate  Action = "update"
	ActionReplace Action = "replace"
	ActionDelete  Action = "delete"
)

// nodeKind is the kind of the changes that are to Kubernetes, and not to the cloud.
const nodeKind = "node"

// Change is what happens to one resource of the cloud, or to one "node".
type Change struct {
	Action Action  `json:"action"`
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Fields []Field `json:"fields"`
	// Reason says why, where the fields do not.
	Reason string `json:"reason,omitempty"`
	// After lists, as "kind/name", resources that must be ready first.
	After []string `json:"after,omitempty"`
	// Step orders work that is done one piece at a time, from 1. Changes that have
	// none are made together, at the start.
	Step int `json:"step,omitempty"`
	// Disturbs says that the node's pods are evicted.
	Disturbs bool `json:"disturbs,omitempty"`
}

// Field is a value that is set or changed.
type Field struct {
	Name string `json:"name"`
	// Old and New are JSON. Neither is set if the field is sensitive. The string
	// "(known after apply)" stands for what another change will bring.
	Old               json.RawMessage `json:"old,omitempty"`
	New               json.RawMessage `json:"new,omitempty"`
	Sensitive         bool            `json:"sensitive,omitempty"`
	ForcesReplacement bool            `json:"forces_replacement,omitempty"`
}

func (p *Plan) addDeletions(changes *plan.Plan, reason string) {
	for _, deletion := range changes.Deletions {
		change := Change{Action: ActionDelete, Kind: deletion.Kind, Name: printable(deletion.Name), Fields: []Field{}, Reason: reason}
		switch {
		case deletion.Duplicate:
			change.Reason = printable(fmt.Sprintf("the one with the ID %s is a duplicate that nothing uses, left by a write whose answer was lost", deletion.Item.ID))
		case deletion.Item.Class == abi.ClassLeftover:
			change.Reason = "the cluster's controllers made it"
		case deletion.Item.Class == abi.ClassVolume:
			change.Reason = "its data goes with it"
		}
		p.Changes = append(p.Changes, change)
	}
	for _, warning := range changes.Warnings {
		p.Warnings = append(p.Warnings, printable(warning))
	}
}

func stepChange(step *plan.Step, replaces map[string]string) Change {
	change := Change{Action: Action(step.Action), Kind: step.Kind, Name: step.Name, Fields: []Field{}}
	var forcing []string
	for _, diff := range step.Fields {
		field := Field{Name: diff.Name, Sensitive: diff.Sensitive, ForcesReplacement: step.Action == plan.Replace && diff.Change == abi.ChangeReplace}
		if !diff.Sensitive {
			field.Old, field.New = printableJSON(ownPart(diff)), printableJSON(diff.New)
		}
		if field.ForcesReplacement {
			forcing = append(forcing, diff.Name)
		}
		change.Fields = append(change.Fields, field)
	}
	for _, need := range step.Needs {
		change.After = append(change.After, need.String())
	}
	switch {
	case step.Action == plan.Await:
		change.Action, change.Reason = ActionCreate, "an earlier apply began it"
	case step.Action == plan.Replace:
		change.Reason = strings.Join(forcing, " and ") + " cannot change in place"
	case step.IsMachine() && replaces[step.Machine] != "":
		change.Reason = "it takes the place of " + replaces[step.Machine]
	}
	return change
}

// ownPart is a field's old value without the entries that others have in a shared
// set, which would look as if they were about to be removed.
func ownPart(diff plan.FieldDiff) json.RawMessage {
	var entries, wanted []json.RawMessage
	if diff.Compare == abi.CompareSharedSet && json.Unmarshal(diff.Old, &entries) == nil && json.Unmarshal(diff.New, &wanted) == nil {
		ours := slices.Concat(wanted, diff.Remove)
		old, _ := json.Marshal(slices.DeleteFunc(entries, func(entry json.RawMessage) bool {
			return !slices.ContainsFunc(ours, func(own json.RawMessage) bool { return plan.Matches(own, entry) })
		}))
		return old
	}
	var have, want map[string]json.RawMessage
	if diff.Compare != abi.CompareSharedSet || json.Unmarshal(diff.Old, &have) != nil || json.Unmarshal(diff.New, &want) != nil {
		return diff.Old
	}
	maps.DeleteFunc(have, func(key string, _ json.RawMessage) bool {
		quoted, _ := json.Marshal(key)
		return want[key] == nil && !slices.ContainsFunc(diff.Remove, func(own json.RawMessage) bool { return state.SameValue(own, quoted) })
	})
	old, _ := json.Marshal(have) // it has just been decoded
	return old
}

func nodeChange(node provision.Change) Change {
	change := Change{Action: ActionCreate, Kind: nodeKind, Name: node.Machine.Name, Fields: []Field{}}
	switch node.Action {
	case provision.Init:
		change.Reason = "it starts the control plane"
	case provision.Join:
		change.Reason = "it joins as a " + string(node.Machine.Role) + " node"
	case provision.SetUp:
		change.Kind, change.Reason = string(abi.RoleBastion), "it is set up as the way in to the nodes"
	case provision.Finish:
		change.Action, change.Reason = ActionUpdate, "it has yet to be seen running a pod"
	case provision.Remove:
		change.Action, change.Reason = ActionDelete, "its machine is gone"
	case provision.Mark:
		change.Action = ActionUpdate
		was, now := markFields(node.Machine.Marks), markFields(node.Marks)
		for i, name := range []string{"labels", "taints"} {
			if !state.SameValue(was[i], now[i]) {
				change.Fields = append(change.Fields, Field{Name: name, Old: was[i], New: now[i]})
			}
		}
	}
	return change
}

func markFields(marks state.Marks) [2]json.RawMessage {
	labels, _ := json.Marshal(marks.Labels)
	taints, _ := json.Marshal(append([]state.Taint{}, marks.Taints...))
	return [2]json.RawMessage{labels, taints}
}
