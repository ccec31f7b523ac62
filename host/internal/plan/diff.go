package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// Action is what happens to a resource.
type Action string

// The actions.
const (
	Keep    Action = ""
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	// Await follows a creation that an earlier apply began.
	Await Action = "await"
)

// OwnedFields maps a shared set's field to our entries in it.
type OwnedFields = map[string][]json.RawMessage

// Owned holds the OwnedFields of each "kind/name".
type Owned = map[string]OwnedFields

// Step is what happens to one task.
type Step struct {
	*Task
	Action Action
	// Actual is the resource as found, or nil.
	Actual *abi.Item
	Fields []FieldDiff

	kind abi.Kind
	// owned is what we had put in its shared sets, and claimed what we may have
	// in them at any time during this plan.
	owned, claimed OwnedFields
}

// Plan is the difference between a model and the world.
type Plan struct {
	// Steps has one entry for each task, in the model's order.
	Steps []*Step
	// Deletions are of resources that no task wants, users before what they use.
	Deletions []Deletion
	Warnings  []string
	// KeepsMachines says that a destroy leaves machines, or may.
	KeepsMachines bool
	// KeepsLeftovers says that a lifecycle keeps one that a destroy would delete.
	KeepsLeftovers bool

	kinds map[string]abi.Kind
	steps map[Key]*Step
	// unwanted holds our entries in resources that exist and have no task. One
	// that outlives this plan may be wanted again.
	unwanted Owned
}

// Diff plans the changes that bring the world in line with the model. Of machines,
// it deletes only those that are named as retired.
func Diff(model *Model, world World, lifecycles Lifecycles, owned Owned, retired ...string) (*Plan, error) {
	found, err := index(world)
	if err != nil {
		return nil, err
	}
	steps := make(map[Key]*Step, len(model.Tasks))
	p := &Plan{kinds: model.kinds, steps: steps, unwanted: Owned{}}
	outputs := func(key Key) (abi.Values, bool) {
		switch step := steps[key]; {
		case step.Action == Create || step.Action == Replace:
			return nil, false
		case step.Actual == nil:
			return nil, true
		default:
			return step.Actual.Outputs, step.Action == Keep && step.Actual.Pending == ""
		}
	}

	var refusals []error
	for _, task := range model.Tasks {
		step := &Step{Task: task, Actual: found[task.Key], kind: model.kinds[task.Kind], owned: owned[task.String()]}
		steps[task.Key] = step
		p.Steps = append(p.Steps, step)
		want, err := task.resolve(outputs)
		if err != nil {
			return nil, errors.Join(append(refusals, err)...)
		}
		refusals = append(refusals, p.decide(step, want, lifecycles.of(task.Key, task.Lifecycle), world[task.Kind].Forbidden))
		step.claim(want)
	}
	for key := range found {
		if fields := owned[key.String()]; steps[key] == nil && len(fields) > 0 {
			p.unwanted[key.String()] = fields
		}
	}
	p.Deletions = deletions(model.kinds, world, func(kind abi.Kind, item abi.Item) bool {
		key := Key{kind.Name, item.Name}
		if item.Class != abi.ClassManaged || steps[key] != nil || kind.Machine && !slices.Contains(retired, item.Name) {
			return false
		}
		lifecycle := lifecycles.of(key, abi.LifecycleSync)
		if kind.Machine && lifecycle != abi.LifecycleSync {
			refusals = append(refusals, fmt.Errorf("%s is to be removed, and its lifecycle %q forbids deleting it; set it to \"sync\" in [lifecycle]", key, lifecycle))
		}
		return lifecycle == abi.LifecycleSync
	})
	for _, deletion := range p.Deletions {
		if model.kinds[deletion.Kind].Address && !deletion.Duplicate {
			refusals = append(refusals, fmt.Errorf("%s would have to be deleted, which would change the API server's address; undo that change", deletion.Key))
		}
	}
	return p, errors.Join(refusals...)
}

// decide sets the step's action, or says why the task cannot be met.
func (p *Plan) decide(step *Step, want map[string]any, lifecycle abi.Lifecycle, forbidden error) (err error) {
	referenced := step.Actual != nil && step.Actual.Class == abi.ClassReferenced
	if lifecycle == abi.LifecycleSync && referenced {
		lifecycle = abi.LifecycleValidate
	}
	step.Lifecycle = lifecycle
	if step.kind.Machine && step.Actual == nil && lifecycle != abi.LifecycleSync {
		return fmt.Errorf("%s does not exist, and its lifecycle %q forbids making it; set it to \"sync\" in [lifecycle]", step.Key, lifecycle)
	}
	if lifecycle == abi.LifecycleIgnore {
		return nil
	}

	var fault string
	switch {
	case forbidden != nil && lifecycle != abi.LifecycleWarn:
		return forbidden
	case forbidden != nil:
		fault = "could not be read: " + forbidden.Error()
	case step.Actual == nil && lifecycle == abi.LifecycleSync:
		step.Action, step.Fields = Create, initial(step.kind, want)
		return nil
	case step.Actual == nil:
		fault = "does not exist"
	default:
		diffs, err := compare(step.kind, want, step.Actual.Spec, step.owned)
		if err != nil {
			return fmt.Errorf("comparing %s: %w", step.Key, err)
		}
		if lifecycle == abi.LifecycleSync {
			return step.sync(diffs)
		}
		if len(diffs) == 0 {
			return nil
		}
		fault = "differs: " + describe(diffs)
	}

	switch {
	case lifecycle == abi.LifecycleWarn:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s %s", step.Key, fault))
		return nil
	case referenced:
		return fmt.Errorf("%s %s; it is your own, so change it or the cluster file", step.Key, fault)
	}
	return fmt.Errorf("%s %s; its lifecycle is \"validate\", so mend it yourself or set it to \"sync\" in [lifecycle]", step.Key, fault)
}

func (s *Step) sync(diffs []FieldDiff) error {
	s.Fields = diffs
	forcing := slices.DeleteFunc(slices.Clone(diffs), func(diff FieldDiff) bool { return diff.Change != abi.ChangeReplace })
	switch {
	case len(forcing) > 0 && s.kind.Machine:
		return fmt.Errorf("%s would have to be replaced (%s), which would remove a live machine; undo that change", s.Key, describe(forcing))
	case len(forcing) > 0 && s.kind.Address:
		return fmt.Errorf("%s would have to be replaced (%s), which would change the API server's address; undo that change", s.Key, describe(forcing))
	case len(forcing) > 0:
		s.Action = Replace
	case s.Actual.Pending != "":
		s.Action = Await
	case len(diffs) > 0:
		s.Action = Update
	}
	return nil
}

func initial(kind abi.Kind, want map[string]any) (fields []FieldDiff) {
	for _, field := range kind.Fields {
		if value, ok := want[field.Name]; ok {
			fields = append(fields, FieldDiff{Field: field, New: encode(value)})
		}
	}
	return fields
}

func describe(diffs []FieldDiff) string {
	parts := make([]string, len(diffs))
	for i, diff := range diffs {
		parts[i] = fmt.Sprintf("%s is %s, not %s", diff.Name, diff.Old, diff.New)
		if diff.Sensitive {
			parts[i] = diff.Name + " has another value"
		}
	}
	return strings.Join(parts, ", ")
}

func (s *Step) claim(want map[string]any) {
	if s.Lifecycle != abi.LifecycleSync {
		s.claimed = s.owned
		return
	}
	s.claimed = ownedIn(s.kind, want)
	for _, diff := range s.Fields {
		if len(diff.Remove) > 0 {
			s.claimed[diff.Name] = append(s.claimed[diff.Name], diff.Remove...)
		}
	}
}

// Owned returns the entries to record as ours before the plan is carried out,
// so that none is forgotten if it is cut short.
func (p *Plan) Owned() Owned {
	owned := Owned{}
	maps.Copy(owned, p.unwanted)
	for _, step := range p.Steps {
		if len(step.claimed) > 0 {
			owned[step.String()] = step.claimed
		}
	}
	return owned
}

// IsMachine reports whether the step's resource becomes a node.
func (s *Step) IsMachine() bool { return s.kind.Machine }

// Write is a step made ready to send.
type Write struct {
	Task abi.Task
	// Changes are the fields in which the resource found still differs.
	Changes []abi.FieldChange
	// Owned lists our entries in its shared sets, once the write is done.
	Owned OwnedFields
}

// Write fills in the step's references, once the tasks that it needs are done.
func (s *Step) Write(outputs Outputs) (Write, error) {
	want, err := s.resolve(outputs)
	if err != nil {
		return Write{}, err
	}
	w := Write{Task: abi.Task{Kind: s.Kind, Name: s.Name, Spec: abi.Values{}}, Owned: ownedIn(s.kind, want)}
	for _, field := range s.kind.Fields {
		if value, ok := want[field.Name]; ok {
			w.Task.Spec[field.Name] = encode(value)
		}
	}
	if s.Actual == nil || s.Action == Replace {
		return w, nil
	}
	diffs, err := compare(s.kind, want, s.Actual.Spec, s.owned)
	for _, diff := range diffs {
		w.Changes = append(w.Changes, abi.FieldChange{Field: diff.Name, Remove: diff.Remove})
	}
	return w, err
}

// Lacks returns what an update must add to a resource whose creation was cut short.
func (s *Step) Lacks(outputs Outputs, item abi.Item) (changes []abi.FieldChange, err error) {
	want, err := s.resolve(outputs)
	if err != nil {
		return nil, err
	}
	diffs, err := compare(s.kind, want, item.Spec, s.owned)
	for _, diff := range diffs {
		if diff.Change == abi.ChangeUpdate {
			changes = append(changes, abi.FieldChange{Field: diff.Name, Remove: diff.Remove})
		}
	}
	return changes, err
}

// Known gives the outputs that a task is sure to have once the plan is carried out.
func (p *Plan) Known(key Key) (abi.Values, bool) {
	if step := p.steps[key]; step.Actual != nil && step.Action != Replace {
		return step.Actual.Outputs, step.Action == Keep
	}
	return nil, false
}
