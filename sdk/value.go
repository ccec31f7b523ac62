package sdk

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
)

// Value is a member of a spec that holds either a T or, in a model, a
// placeholder for one. Its zero value holds neither, and omitzero leaves it out.
type Value[T any] struct {
	value       T
	known       bool
	placeholder *abi.Placeholder
}

// Known returns a Value that holds v.
func Known[T any](v T) Value[T] {
	return Value[T]{value: v, known: true}
}

// Output returns a placeholder for an output of another task, which the task
// that holds it then waits for:
//
//	sdk.Output[string](network.Ref("main"), "id")
func Output[T any](task abi.Ref, output string) Value[T] {
	task.Output = output
	return Value[T]{placeholder: &abi.Placeholder{Ref: &task}}
}

// MachineName returns a placeholder, for a template, for the machine's name.
func MachineName() Value[string] {
	return Value[string]{placeholder: &abi.Placeholder{Machine: abi.MachineName}}
}

// MachineSlot returns a placeholder, for a template, for [abi.MachineSlot].
func MachineSlot() Value[int] {
	return Value[int]{placeholder: &abi.Placeholder{Machine: abi.MachineSlot}}
}

// Get returns the T that v holds, or the zero T. The host fills in every
// placeholder before a write.
func (v Value[T]) Get() T { return v.value }

// IsZero reports whether v holds nothing.
func (v Value[T]) IsZero() bool { return !v.known && v.placeholder == nil }

// MarshalJSON implements [json.Marshaler].
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if v.placeholder != nil {
		return json.Marshal(v.placeholder)
	}
	return json.Marshal(v.value)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	*v = Value[T]{known: true}
	return json.Unmarshal(data, &v.value)
}
