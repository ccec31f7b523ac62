// Package cloud reads a cloud and carries plans out on it, through a plugin. It
// does the paging, waiting and retrying that a plugin never does.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/plan"
)

const (
	// readPatience is how long a read may go on failing. The cloud's rate limit
	// is no failure, and may hold it up until readTimeout.
	readPatience, readTimeout = 2 * time.Minute, 30 * time.Minute
	// maxItems ends a listing that never does.
	maxItems = 200_000
)

// Plugin is the resource interface of a plugin.
type Plugin interface {
	Model(context.Context, abi.ModelRequest) (abi.ModelResponse, error)
	Observe(context.Context, abi.ObserveRequest) (abi.ObserveResponse, error)
	Create(context.Context, abi.WriteRequest) (abi.WriteResponse, error)
	Update(context.Context, abi.WriteRequest) (abi.WriteResponse, error)
	Delete(context.Context, abi.WriteRequest) (abi.WriteResponse, error)
	Poll(context.Context, abi.PollRequest) (abi.PollResponse, error)
}

// Cloud is one cluster's view of a cloud.
type Cloud struct {
	Plugin   Plugin
	Manifest abi.Manifest
	Cluster  abi.Cluster
}

// Read asks the plugin what the cluster should consist of and, meanwhile, what exists.
func (c Cloud) Read(ctx context.Context, pools []abi.Pool) (model abi.ModelResponse, world plan.World, err error) {
	world, err = c.observe(ctx, func(kind abi.Kind) bool { return !kind.Sweep }, c.modelTask(pools, &model))
	return model, world, err
}

// Model asks only what the cluster should consist of.
func (c Cloud) Model(ctx context.Context, pools []abi.Pool) (model abi.ModelResponse, err error) {
	err = read(ctx, []graph.Task{c.modelTask(pools, &model)})
	return model, err
}

func (c Cloud) modelTask(pools []abi.Pool, model *abi.ModelResponse) graph.Task {
	return graph.Task{Name: "the model", Run: func(ctx context.Context) (err error) {
		if c.Manifest.Machines == abi.MachinesExisting {
			// Nothing is made, so every pool has one template with no tasks.
			for i, pool := range pools {
				model.Templates = append(model.Templates, abi.Template{Pool: i, Settings: pool.Settings})
			}
			return nil
		}
		*model, err = c.Plugin.Model(ctx, abi.ModelRequest{Cluster: c.Cluster, Pools: pools})
		return err
	}}
}

// Observe lists all kinds at once, those that are only swept too.
func (c Cloud) Observe(ctx context.Context) (plan.World, error) {
	return c.observe(ctx, func(abi.Kind) bool { return true })
}

func (c Cloud) observe(ctx context.Context, wanted func(abi.Kind) bool, tasks ...graph.Task) (plan.World, error) {
	kinds := slices.DeleteFunc(slices.Clone(c.Manifest.Kinds), func(kind abi.Kind) bool { return !wanted(kind) })
	listers := make([]lister, len(kinds))
	began := time.Now()
	for i, kind := range kinds {
		listers[i] = lister{cloud: c, kind: kind.Name}
		tasks = append(tasks, graph.Task{Name: kind.Name, Run: func(ctx context.Context) error {
			err := listers[i].list(ctx)
			if classOf(err) == abi.ErrorForbidden {
				listers[i].Listing, err = plan.Listing{Forbidden: err}, nil
			}
			return err
		}})
	}
	if err := read(capability.ShareReads(ctx), tasks); err != nil {
		return nil, err
	}
	world := plan.World{}
	for _, l := range listers {
		l.At = began
		world[l.kind] = l.Listing
	}
	return world, nil
}

// read runs and retries tasks, and returns the first failure alone: the others
// most often have the same cause.
func read(ctx context.Context, tasks []graph.Task) error {
	for i, task := range tasks {
		var failing failures
		tasks[i].Timeout = readTimeout
		tasks[i].Run = func(ctx context.Context) error { return failing.retry(task.Run(ctx), readPatience) }
	}
	result, err := graph.Run(ctx, tasks, graph.Options{})
	for _, outcome := range result.Tasks {
		if outcome.Status == graph.Failed {
			return outcome.Err
		}
	}
	return err
}

// lister reads one kind, and after a failure goes on from the same page.
type lister struct {
	plan.Listing
	cloud   Cloud
	kind    string
	cursor  string
	cursors map[string]bool
	ids     map[string]bool
}

func (l *lister) list(ctx context.Context) error {
	if l.ids == nil {
		l.cursors, l.ids = map[string]bool{}, map[string]bool{}
	}
	for {
		page, err := l.cloud.Plugin.Observe(ctx, abi.ObserveRequest{Cluster: l.cloud.Cluster, Kind: l.kind, Cursor: l.cursor})
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if item.ID == "" {
				return l.cloud.fault("it listed a %s with no ID", l.kind)
			}
			// A list that changes while it is read can show an item on two pages.
			if !l.ids[item.ID] {
				l.ids[item.ID] = true
				l.Items = append(l.Items, item)
			}
		}
		if page.Next == "" {
			return nil
		}
		if l.cursors[page.Next] || len(l.Items)+len(l.cursors) > maxItems {
			return l.cloud.fault("its list of the kind %s never ends", l.kind)
		}
		l.cursors[page.Next], l.cursor = true, page.Next
	}
}

func (c Cloud) fault(format string, args ...any) error {
	return fmt.Errorf("plugin %s: %s; report this to the plugin's author", c.Manifest.Name, fmt.Sprintf(format, args...))
}

func classOf(err error) abi.ErrorClass {
	if classed, ok := errors.AsType[*abi.Error](err); ok {
		return classed.Class
	}
	return ""
}

// failures is a run of attempts that have failed.
type failures struct{ since time.Time }

// retry is [retryable] until the run has lasted so long. A throttle ends the run.
func (f *failures) retry(err error, patience time.Duration) error {
	switch {
	case classOf(err) != abi.ErrorRetry:
	case errors.Is(err, capability.ErrThrottled):
		f.since = time.Time{}
	case f.since.IsZero():
		f.since = time.Now()
	case time.Since(f.since) > patience:
		return fmt.Errorf("gave up after %s: %w", patience, err)
	}
	return retryable(err)
}

// retryable marks an error for the graph to retry, if the plugin said so.
// A call that was cancelled is no failure: the graph that is stopping abandons it.
func retryable(err error) error {
	if errors.Is(err, context.Canceled) {
		return graph.Retry(err, 0)
	}
	if classed, ok := errors.AsType[*abi.Error](err); ok && classed.Class == abi.ErrorRetry {
		return graph.Retry(err, time.Duration(classed.RetryAfterMS)*time.Millisecond)
	}
	return err
}
