package abi

// ModelRequest asks what the cluster should consist of.
type ModelRequest struct {
	Cluster Cluster `json:"cluster"`
	// Pools may hold a name more than once, with different settings, while
	// outgoing machines exist.
	Pools []Pool `json:"pools"`
}

// ModelResponse is the wanted state.
type ModelResponse struct {
	// Tasks are the resources that belong to no single machine.
	Tasks []Task `json:"tasks,omitempty"`
	// Templates has at least one entry for each pool.
	Templates []Template `json:"templates,omitempty"`
	// Pins are new choices, such as an image found by name. The host stores
	// them, and hands them back in [Cluster.Pins] ever after, but see [ImagePinPrefix].
	Pins map[string]string `json:"pins,omitempty"`
	// Account identifies the account that the credential belongs to, if the
	// cloud tells. A cluster keeps it for life.
	Account string `json:"account,omitempty"`
}

// ImagePinPrefix starts the key of every pin that holds the choice of an image. The
// host drops those pins to have the newest images chosen. Facts about an image,
// which its machines go on needing, belong under other keys.
const ImagePinPrefix = "image/"

// Template holds the tasks of one machine of a pool in one zone. The host
// spreads the pool over its templates' zones and expands one for each machine.
type Template struct {
	// Pool is an index into [ModelRequest.Pools].
	Pool int    `json:"pool"`
	Zone string `json:"zone,omitempty"`
	// Settings are the pool's, with the plugin's choices filled in. A machine
	// is outdated once they differ from those that it was made with.
	Settings Settings `json:"settings,omitzero"`
	// Tasks have names that are appended to the machine's. The machine's own
	// task has an empty one.
	Tasks []Task `json:"tasks"`
}

// Task is one wanted resource.
type Task struct {
	Kind string `json:"kind"`
	// Name is unique within the kind. Observe reports the resource under it.
	Name string `json:"name"`
	// Spec holds the kind's fields. A [Placeholder] may stand for any value in
	// it, at any depth.
	Spec      Values    `json:"spec,omitempty"`
	Lifecycle Lifecycle `json:"lifecycle,omitempty"`
	// After lists tasks that must finish first although no data flows.
	After []Ref `json:"after,omitempty"`
	// Mutex makes the tasks that share it run one at a time.
	Mutex string `json:"mutex,omitempty"`
}

// Lifecycle says how far Slipway manages a resource.
type Lifecycle string

// The lifecycles. Only resources under [LifecycleSync] are ever deleted.
const (
	LifecycleSync     Lifecycle = "sync"     // create, update or replace; the default
	LifecycleValidate Lifecycle = "validate" // missing or different is an error
	LifecycleWarn     Lifecycle = "warn"     // missing or different is a warning
	LifecycleIgnore   Lifecycle = "ignore"   // not compared
)

// Ref names a task, or one of its outputs.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Own, in a template, names a task of the same machine.
	Own    bool   `json:"own,omitempty"`
	Output string `json:"output,omitempty"`
}

// Placeholder is a JSON object with a single member, which the host replaces
// as a whole. Strings are never searched for placeholders.
type Placeholder struct {
	// Ref stands for another task's output, and makes this task wait for it.
	Ref *Ref `json:"$ref,omitempty"`
	// Machine, in a template, stands for a fact about the machine.
	Machine MachineFact `json:"$machine,omitempty"`
}

// MachineFact names something that only the host knows about a machine.
type MachineFact string

// The facts about a machine.
const (
	MachineName MachineFact = "name"
	// MachineSlot is a number that no other machine of the pool has. A new machine
	// gets the lowest that is free, counting from 0, and keeps it for life.
	MachineSlot MachineFact = "slot"
)
