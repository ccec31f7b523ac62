package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/builtin"
)

// ChangeOptions are optional settings for the methods that build or change a cluster.
type ChangeOptions struct {
	// Confirm is shown the plan before anything changes, and can refuse it with
	// an error.
	Confirm func(*Plan) error
	// Stop, once closed, lets the work in flight end and be recorded, and starts
	// no more. Ending the context stops that work too.
	Stop <-chan struct{}
	// Wait is how long a machine may take to answer, and a node to run a pod.
	Wait time.Duration
}

// operation is one command's hold on a cluster.
type operation struct {
	*Cluster
	draft
	options ChangeOptions
	// scope is apply's and plan's. The other commands leave the file's changes alone, and have none.
	scope *PlanOptions
	// repair, if set, limits the operation to what heal does.
	repair *repair

	// lock is nil for an operation that only looks.
	lock   *state.Lock
	writer *state.Writer
	source *assets.Source
	nodes  *provision.Run
	hangUp func()

	survey survey
	run    runMemory
	// hostWarnings are what the checks of existing servers add to the plan.
	hostWarnings []string
}

// repair is what heal is to do.
type repair struct {
	// machines are those to replace, by name.
	machines map[string]verdict
	// held is [lifecycle.Want.Held].
	held []string
}

type verdict struct {
	reason string
	// rank is [lifecycle.Machine.Rank], and repairs what the successor's count becomes.
	rank, repairs int
}

// begin locks and unseals a cluster that exists, and reads its cloud. The context that it
// returns ends if the lock is lost, and is the one to work with. The caller must call finish.
func (c *Cluster) begin(ctx context.Context, command string, options ChangeOptions) (context.Context, *operation, error) {
	return c.beginFrom(ctx, command, options, c.unsealed)
}

type loader func(context.Context) (*state.State, error)

// beginFrom is given the way to load the state, which is called with the lock held.
func (c *Cluster) beginFrom(ctx context.Context, command string, options ChangeOptions, load loader) (_ context.Context, o *operation, err error) {
	o = &operation{Cluster: c, options: options}
	if o.source, err = c.openAssets(); err != nil {
		return ctx, nil, err
	}
	if o.lock, err = c.store.Lock(ctx, command); err != nil {
		return ctx, nil, err
	}
	ctx = o.lock.Context()
	o, err = o.open(ctx, load)
	return ctx, o, err
}

// look is begin with no lock, for an operation that saves nothing.
func (c *Cluster) look(ctx context.Context, options ChangeOptions) (*operation, error) {
	return (&operation{Cluster: c, options: options}).open(ctx, c.unsealed)
}

func (o *operation) open(ctx context.Context, load loader) (_ *operation, err error) {
	defer func() {
		if err != nil {
			o.finish(&err)
		}
	}()
	if o.state, err = load(ctx); err != nil {
		return nil, err
	}
	o.writer = o.lock.Writer(o.state)
	if o.plugin, o.hangUp, err = o.connect(o.state.Cluster, o.source, o.lock); err != nil {
		return nil, err
	}
	o.cloud = cloud.Cloud{Plugin: o.plugin, Manifest: o.module.Manifest(), Cluster: o.state.Cluster}
	o.nodes = &provision.Run{
		World: o.world, Plugin: o.plugin, State: o.writer, Assets: o.source, Agent: builtin.Agent, Restore: o.restorePlan,
		Stop:     o.options.Stop,
		Patience: cmp.Or(o.options.Wait, DefaultWait),
		Note:     func(task, text string) { o.emit(Event{Task: task, Kind: EventWorking, Message: text}) },
	}
	return o, o.read(ctx)
}

// finish ends an operation that has the lock. It is given the operation's error.
func (o *operation) finish(err *error) {
	o.blameLoss(o.lock, err)
	o.end()
}

// blameLoss replaces the error of work that has lost its lock. That error says little, or
// misleads: what the next holder has made looks like machines that nobody knows of.
func (c *Cluster) blameLoss(lock *state.Lock, err *error) {
	if *err == nil {
		return
	}
	if lost := lock.Verify(); lost != nil {
		*err = c.safe(lost)
	}
}

func (o *operation) end() {
	if o.nodes != nil {
		o.nodes.Close()
	}
	if o.hangUp != nil {
		o.hangUp()
	}
	if o.lock != nil {
		o.lock.Release()
	}
}

func (o *operation) confirm(p *Plan) error {
	if o.options.Confirm != nil {
		if err := o.options.Confirm(p); err != nil {
			return err
		}
	}
	return o.lock.Check() // the question may have stood for days
}

// do runs one piece of work, and reports its progress.
func (o *operation) do(ctx context.Context, task string, work func(ctx context.Context, note func(string)) error) error {
	return o.execute(ctx, []graph.Task{{Name: task, Run: func(ctx context.Context) error {
		return work(ctx, func(text string) { o.nodes.Note(task, text) })
	}}}, o.options.Stop)
}

// execute runs a graph, and reports its progress.
func (c *Cluster) execute(ctx context.Context, tasks []graph.Task, stop <-chan struct{}) error {
	started := map[string]bool{}
	kinds := map[graph.Status]EventKind{graph.Started: EventStarted, graph.Retrying: EventWorking, graph.Done: EventDone, graph.Failed: EventFailed, graph.Stopped: EventStopped}
	_, err := graph.Run(capability.Impatient(ctx, stop), tasks, graph.Options{Stop: stop, OnEvent: func(event graph.Event) {
		if started[event.Task] = started[event.Task] || event.Status == graph.Started; !started[event.Task] {
			return
		}
		report := Event{Task: printable(event.Task), Kind: kinds[event.Status], Elapsed: event.Elapsed}
		switch event.Status {
		case graph.Retrying:
			report.Message = "trying again: " + event.Err.Error()
		case graph.Failed:
			report.Message = event.Err.Error()
		}
		c.emit(report)
	}})
	return resumable(err)
}

func resumable(err error) error {
	if errors.Is(err, graph.ErrStopped) {
		return fmt.Errorf("%w; nothing is lost: run the same command again to go on", err)
	}
	return err
}

// untilStopped is for a long wait, which has nothing to finish when it is told to stop.
func untilStopped(ctx context.Context, stop <-chan struct{}) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-stop:
			cancel(graph.ErrStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
