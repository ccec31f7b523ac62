// Package graph runs tasks in dependency order, each the moment that its own
// dependencies are done. It imports only the standard library, since the node
// agent links it.
package graph

import (
	"context"
	"time"
)

// Task is one unit of work.
type Task struct {
	// Name is unique within the graph.
	Name string
	// After names the tasks that must be done first.
	After []string
	// Mutex makes the tasks that share it run one at a time. A task holds it
	// from its first attempt to its last. A barrier ignores it.
	Mutex string
	// Lane names the slots that it shares with other tasks. Work that may wait long
	// in its slot, as for a rate limit, takes a lane of its own.
	Lane string
	// Timeout bounds all attempts together, from the start of the first. The
	// context given to Run carries it. Zero means no bound.
	Timeout time.Duration
	// Run does the work, and may return [Retry] or [Pending] to be called again.
	// A task without it is a barrier, which is done as soon as its dependencies
	// are, and takes no slot.
	Run func(ctx context.Context) error
}

// Options tune a [Run]. The zero value is usable.
type Options struct {
	// Limit is the most attempts in flight at once in one lane. Zero means 64.
	Limit int
	// Stop, once closed, ends the run gently: nothing new starts, waiting tasks
	// are abandoned, and attempts in flight end with their contexts intact.
	Stop <-chan struct{}
	// OnEvent is called on the goroutine that called [Run]. Nothing is scheduled
	// until it returns.
	OnEvent func(Event)
}

// Status is what has become of a task.
type Status string

// Every task ends as exactly one of Done, Failed, Skipped and Stopped.
const (
	Started  Status = "started"  // its first attempt began; never said of a barrier
	Retrying Status = "retrying" // an attempt returned [Retry]
	Done     Status = "done"
	Failed   Status = "failed"
	Skipped  Status = "skipped" // a dependency failed
	Stopped  Status = "stopped" // the run was stopped or cancelled first
)

// Event reports a change in a task's status.
type Event struct {
	Task   string
	Status Status
	// Err is the cause of Retrying or Failed. With Stopped it is the cause of the
	// last retry, if there was one.
	Err error
	// Elapsed is the time since the task's first attempt began.
	Elapsed time.Duration
}

// Result is what a [Run] did.
type Result struct {
	// Tasks is in the order in which the tasks were given.
	Tasks []Outcome
}

// Outcome is how one task ended.
type Outcome struct {
	Task   string
	Status Status
	// Err is as in [Event].
	Err error
	// Start is zero for a task that never began.
	Start    time.Time
	Elapsed  time.Duration
	Attempts int
}

// Run checks the tasks and then runs them. A failure, or a panic, skips
// the task's dependents and lets the rest finish. When more tasks are ready than
// there are slots, those that the longest chain waits for go first.
//
// The error is nil only if every task is done. It lists the failures, each as
// "name: cause", and matches [ErrStopped] if the run was cut short. Cancelling
// ctx is like [Options.Stop], but cancels the attempts in flight too. Either way
// Run returns only once they have ended.
func Run(ctx context.Context, tasks []Task, opts Options) (Result, error) {
	nodes, err := link(tasks)
	if err != nil {
		return Result{}, err
	}
	return newScheduler(ctx, nodes, opts).run()
}
