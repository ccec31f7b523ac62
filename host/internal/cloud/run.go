package cloud

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/plan"
)

const writeTimeout = 30 * time.Minute

// Run carries out one plan.
type Run struct {
	Cloud
	Journal Journal
	// AuthorizedKeys are those with which the host logs in.
	AuthorizedKeys []string
	// Access returns the keys for a machine that is about to be made.
	Access func(machine string) *abi.Access
	// Made is called once a machine exists, before anything that needs it.
	Made func(machine string) error

	poller poller

	mu      sync.Mutex
	outputs map[plan.Key]abi.Values
	owned   plan.Owned
}

// Tasks returns the graph of a plan, named as [plan.Plan.Operations] names it.
func (r *Run) Tasks(p *plan.Plan) []graph.Task {
	r.outputs, r.owned = map[plan.Key]abi.Values{}, plan.Owned{}
	var tasks []graph.Task
	for _, operation := range p.Operations() {
		// In a shared lane, writes that wait for a rate limit would keep the machines that exist from being prepared.
		task := graph.Task{Name: operation.Name, After: operation.After, Mutex: operation.Mutex, Lane: "cloud", Timeout: writeTimeout}
		switch step := operation.Step; {
		case operation.Deletion != nil:
			task.Run = r.deletion(*operation.Deletion)
		case step != nil && step.Action != plan.Keep:
			task.Run = (&change{run: r, step: step}).advance
		case step != nil && step.Actual != nil:
			r.outputs[step.Key] = step.Actual.Outputs
		}
		tasks = append(tasks, task)
	}
	return tasks
}

func (r *Run) outputsOf(key plan.Key) (abi.Values, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outputs[key], true
}

// Resources returns tasks that are done, with their outputs.
func (r *Run) Resources(keys []plan.Key) []abi.Resource {
	return Resources(keys, r.outputsOf)
}

// Resources pairs tasks with their outputs.
func Resources(keys []plan.Key, outputs plan.Outputs) []abi.Resource {
	resources := make([]abi.Resource, len(keys))
	for i, key := range keys {
		values, _ := outputs(key)
		resources[i] = abi.Resource{Kind: key.Kind, Name: key.Name, Outputs: values}
	}
	return resources
}

// Owned returns our entries in the shared sets of all that has been written.
func (r *Run) Owned() plan.Owned {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.owned)
}

func (r *Run) deletion(deletion plan.Deletion) func(context.Context) error {
	w := r.newWrite(r.Plugin.Delete, abi.WriteRequest{Task: abi.Task{Kind: deletion.Kind, Name: deletion.Name}, Actual: &deletion.Item})
	w.landed = func(items []abi.Item) (bool, *abi.Item) {
		for _, item := range items {
			if item.ID == deletion.Item.ID {
				return false, nil
			}
		}
		return true, nil
	}
	return func(ctx context.Context) error {
		err := w.advance(ctx)
		if err == nil {
			r.deleted(deletion)
		}
		return err
	}
}
