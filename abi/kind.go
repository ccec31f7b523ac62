package abi

// Kind describes one kind of resource, so that the host can compare it.
type Kind struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields,omitempty"`
	// Uses lists the kinds that must outlive this one. It orders deletions,
	// which cannot rely on a model.
	Uses []string `json:"uses,omitempty"`
	// Machine marks the kind that becomes a node. Each template has exactly one
	// task of such a kind, and the diff never deletes or replaces one.
	Machine bool `json:"machine,omitempty"`
	// Address marks a kind that holds the API server's address, which is never
	// replaced.
	Address bool `json:"address,omitempty"`
	// Sweep marks a kind that has only leftovers and volumes. No task is of it,
	// and only destroy lists it.
	Sweep bool `json:"sweep,omitempty"`
}

// Field describes one top-level member of a task's spec.
type Field struct {
	Name string `json:"name"`
	// Change says what a difference leads to.
	Change ChangeMode `json:"change"`
	// Compare says what counts as a difference.
	Compare CompareMode `json:"compare,omitempty"`
	// Sensitive keeps the value out of plans and logs.
	Sensitive bool `json:"sensitive,omitempty"`
}

// ChangeMode is what the host does when a field differs.
type ChangeMode string

// The ways in which a field can change.
const (
	ChangeUpdate     ChangeMode = "update"
	ChangeReplace    ChangeMode = "replace"
	ChangeCreateOnly ChangeMode = "create_only" // sent on creation and never compared
)

// CompareMode is how the host compares a field. In every mode a member that is
// absent from the wanted value is not compared, while null, false and [] are.
type CompareMode string

// The ways in which a field can be compared.
const (
	// CompareValue compares lists in order and objects by the wanted members.
	CompareValue CompareMode = ""
	// CompareSet compares a list without regard to order or repeats, or all the
	// members of an object.
	CompareSet CompareMode = "set"
	// CompareSharedSet is for a list or an object that others write to as well.
	// Only the entries that Slipway wants, or once wanted, are compared.
	CompareSharedSet CompareMode = "shared_set"
)
