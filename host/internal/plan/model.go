// Package plan compares a plugin's model with what exists, in the same way for
// every cloud. It does no I/O.
package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
)

// maxTasks is the documented limit on the size of a model.
const maxTasks = 100_000

// Names reach terminals and graphs, so they hold no spaces or control characters.
var validName = regexp.MustCompile(`^[!-~]{1,253}$`)

// Key identifies a task.
type Key struct {
	Kind, Name string
}

func (k Key) String() string { return k.Kind + "/" + k.Name }

// Task is a wanted resource, with its machine's facts filled in.
type Task struct {
	Key
	// Machine is the machine whose template it came from, if any.
	Machine   string
	Lifecycle abi.Lifecycle
	Mutex     string
	// Needs lists the tasks that must be done first.
	Needs []Key

	slot int
	spec map[string]any
}

// Instance is a machine and the template of its tasks.
type Instance struct {
	Machine  string
	Template abi.Template
	Slot     int
}

// Model is the wanted resources, each after those that it needs.
type Model struct {
	Tasks []*Task

	kinds     map[string]abi.Kind
	byKey     map[Key]*Task
	byMachine map[string][]Key
	// decoded holds the fields of templates by their JSON, which all machines of a pool share.
	decoded map[string]any
}

// Expand checks a plugin's tasks and makes each machine's from its template.
func Expand(kinds []abi.Kind, shared []abi.Task, instances []Instance) (*Model, error) {
	m := &Model{kinds: indexKinds(kinds), byKey: map[Key]*Task{}, byMachine: map[string][]Key{}, decoded: map[string]any{}}
	total := len(shared)
	for _, instance := range instances {
		total += len(instance.Template.Tasks)
	}
	if total > maxTasks {
		return nil, fmt.Errorf("it has %d tasks, and the limit is %d", total, maxTasks)
	}
	for _, task := range shared {
		if err := m.add(task, Instance{}); err != nil {
			return nil, err
		}
	}
	for _, instance := range instances {
		machines := 0
		for _, task := range instance.Template.Tasks {
			if err := m.add(task, instance); err != nil {
				return nil, err
			}
			if m.kinds[task.Kind].Machine {
				machines++
			}
		}
		if machines != 1 {
			return nil, fmt.Errorf("a template has %d tasks of a machine's kind, and must have one", machines)
		}
	}
	return m, m.sort()
}

func indexKinds(kinds []abi.Kind) map[string]abi.Kind {
	index := make(map[string]abi.Kind, len(kinds))
	for _, kind := range kinds {
		index[kind.Name] = kind
	}
	return index
}

func (m *Model) add(source abi.Task, of Instance) error {
	machine := of.Machine
	task := &Task{
		Key:     Key{source.Kind, machine + source.Name},
		Machine: machine, slot: of.Slot, Mutex: source.Mutex,
		Lifecycle: cmp.Or(source.Lifecycle, abi.LifecycleSync),
		spec:      make(map[string]any, len(source.Spec)),
	}
	kind, known := m.kinds[source.Kind]
	switch {
	case !known:
		return fmt.Errorf("the task %q is of a kind that the manifest does not declare", task.Key)
	case kind.Sweep:
		return fmt.Errorf("the task %q is of a kind that is only swept", task.Key)
	case !validName.MatchString(task.Name):
		return fmt.Errorf("the task %q needs a name of 1 to 253 printable ASCII characters, without spaces", task.Key)
	case m.byKey[task.Key] != nil:
		return fmt.Errorf("it has the task %s twice", task.Key)
	case kind.Machine && (machine == "" || source.Name != ""):
		return fmt.Errorf("the machine %s must be a template's task with an empty name", task.Key)
	case !slices.Contains([]abi.Lifecycle{abi.LifecycleSync, abi.LifecycleValidate, abi.LifecycleWarn, abi.LifecycleIgnore}, task.Lifecycle):
		return fmt.Errorf("the task %s has the unknown lifecycle %q", task.Key, task.Lifecycle)
	}
	for _, ref := range source.After {
		task.need(ref)
	}
	for name, raw := range source.Spec {
		if !slices.ContainsFunc(kind.Fields, func(field abi.Field) bool { return field.Name == name }) {
			return fmt.Errorf("the task %s has the field %q, which the manifest does not declare", task.Key, name)
		}
		value, err := m.decode(raw)
		if err == nil {
			task.spec[name], err = rewrite(value, task.fill)
		}
		if err != nil {
			return fmt.Errorf("the field %s of %s: %w", name, task.Key, err)
		}
	}
	slices.SortFunc(task.Needs, compareKeys)
	task.Needs = slices.Compact(task.Needs)
	m.Tasks = append(m.Tasks, task)
	m.byKey[task.Key] = task
	m.byMachine[machine] = append(m.byMachine[machine], task.Key)
	return nil
}

// decode returns a value that must not be modified.
func (m *Model) decode(raw json.RawMessage) (value any, err error) {
	value, known := m.decoded[string(raw)]
	if !known {
		if value, err = decode(raw); err == nil {
			m.decoded[string(raw)] = value
		}
	}
	return value, err
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func (t *Task) need(ref abi.Ref) Key {
	key := Key{ref.Kind, ref.Name}
	if ref.Own {
		key.Name = t.Machine + ref.Name
	}
	t.Needs = append(t.Needs, key)
	return key
}

// fill replaces a placeholder with a machine's fact or a reference.
func (t *Task) fill(value any) (any, bool, error) {
	p, ok, err := placeholder(value)
	switch {
	case !ok:
		return nil, false, err
	case p.Ref != nil && p.Ref.Output == "":
		return nil, false, errors.New("a reference names no output")
	case p.Ref != nil:
		return reference{t.need(*p.Ref), p.Ref.Output}, true, nil
	case p.Machine == abi.MachineName && t.Machine != "":
		return t.Machine, true, nil
	case p.Machine == abi.MachineSlot && t.Machine != "":
		return json.Number(strconv.Itoa(t.slot)), true, nil
	}
	return nil, false, fmt.Errorf("there is no machine's fact %q here", p.Machine)
}

// sort puts every task after those that it needs, and otherwise keeps the order.
func (m *Model) sort() error {
	sorted := make([]*Task, 0, len(m.Tasks))
	finished := make(map[*Task]bool, len(m.Tasks)) // false while being visited
	var visit func(*Task) error
	visit = func(task *Task) error {
		if done, seen := finished[task]; done {
			return nil
		} else if seen {
			return fmt.Errorf("the task %s depends on itself, through a cycle", task.Key)
		}
		finished[task] = false
		for _, key := range task.Needs {
			if m.byKey[key] == nil {
				return fmt.Errorf("the task %s refers to %q, which is not a task", task.Key, key)
			}
			if err := visit(m.byKey[key]); err != nil {
				return err
			}
		}
		finished[task] = true
		sorted = append(sorted, task)
		return nil
	}
	for _, task := range m.Tasks {
		if err := visit(task); err != nil {
			return err
		}
	}
	m.Tasks = sorted
	return nil
}

// Closure returns the tasks of some machines, and all that those need. The empty
// name stands for the tasks that belong to no machine.
func (m *Model) Closure(machines ...string) []Key {
	var all []Key
	for _, machine := range machines {
		all = append(all, m.byMachine[machine]...)
	}
	seen := map[Key]bool{}
	for _, key := range all {
		seen[key] = true
	}
	for i := 0; i < len(all); i++ {
		for _, need := range m.byKey[all[i]].Needs {
			if !seen[need] {
				seen[need] = true
				all = append(all, need)
			}
		}
	}
	return all
}

// Outputs gives a task's outputs, and whether those are all that it will have.
type Outputs func(Key) (values abi.Values, final bool)

// resolve fills in the task's references.
func (t *Task) resolve(outputs Outputs) (map[string]any, error) {
	resolved, err := rewrite(t.spec, func(value any) (any, bool, error) {
		ref, ok := value.(reference)
		if !ok {
			return nil, false, nil
		}
		values, final := outputs(ref.Key)
		if raw, ok := values[ref.output]; ok {
			output, err := decode(raw)
			return output, true, err
		}
		if final {
			return nil, false, fmt.Errorf("%s needs the output %q of %s, which does not exist or has no such output", t.Key, ref.output, ref.Key)
		}
		return unknown{}, true, nil
	})
	spec, _ := resolved.(map[string]any)
	return spec, err
}
