// Package steps is the node agent's work: it brings a machine in line with a
// plan, checking before each change.
package steps

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/redact"
)

const (
	workDir     = "/var/lib/slipway"
	stepTimeout = 20 * time.Minute
)

// runner is one run of a plan.
type runner struct {
	// root is "/", except in tests.
	root    string
	plan    protocol.Plan
	log     *log.Logger
	store   assets.Store
	inbox   *inbox
	secrets redact.Set

	mu     sync.Mutex
	events *json.Encoder
}

// action is one kind of step.
type action interface {
	// satisfied reports whether there is nothing to do.
	satisfied(ctx context.Context) bool
	// apply makes the change. asset is the path of the step's asset, if it has one.
	apply(ctx context.Context, asset string) error
}

// Run reads a plan from the host and carries it out below root. It goes on if
// the host is lost, as far as it can, so that no step is left half done.
func Run(ctx context.Context, root string, fromHost io.Reader, toHost io.Writer) error {
	r := &runner{root: root, events: json.NewEncoder(toHost)}
	r.store = assets.Store{Dir: r.path(workDir, "assets")}
	input := bufio.NewReader(fromHost)
	line, err := input.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &r.plan)
	}
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}

	resetUmask()
	r.secrets.Add(r.plan.Secrets...)
	for _, variable := range r.plan.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %s: %w", name, err)
		}
	}

	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	logFile, err := r.openLog()
	if err != nil {
		return err
	}
	defer func() { _ = logFile.Close() }()
	r.log = log.New(logFile, "", log.LstdFlags|log.Lmicroseconds|log.LUTC)

	tasks, err := r.tasks()
	if err != nil {
		return err
	}
	r.inbox = newInbox(r.store, input)
	if err := r.guarded(ctx, func() error {
		_, err := graph.Run(ctx, tasks, graph.Options{OnEvent: r.report})
		return err
	}); err != nil {
		return err
	}
	// What was installed is in place, and a failed run keeps its downloads.
	if err := os.RemoveAll(r.store.Dir); err != nil {
		return err
	}
	r.emit(protocol.Event{Done: true})
	return nil
}

func (r *runner) path(parts ...string) string {
	return filepath.Join(append([]string{r.root}, parts...)...)
}

func (r *runner) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(r.path(workDir, "done"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(r.path(workDir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		r.emit(protocol.Event{Note: "waiting for an earlier run to end"})
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the node: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

func (r *runner) openLog() (*os.File, error) {
	path := r.path(protocol.LogPath)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (r *runner) emit(event protocol.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.events.Encode(event) // the host may be gone
}

func (r *runner) report(event graph.Event) {
	if event.Status == graph.Failed {
		// It may quote a unit's journal, and only an apply knows the secrets on the host's side.
		cause := string(r.secrets.Known([]byte(event.Err.Error())))
		r.log.Printf("%s: failed: %s", event.Task, cause)
		r.emit(protocol.Event{Failed: event.Task, Error: cause})
	}
}

func (r *runner) tasks() (tasks []graph.Task, err error) {
	for _, step := range r.plan.Steps {
		act, err := r.actionFor(step)
		if err != nil {
			return nil, fmt.Errorf("the step %q %w", step.Name, err)
		}
		task := graph.Task{Name: step.Name, After: slices.Concat(step.After, step.Follows), Timeout: stepTimeout}
		if step.Packages != nil {
			task.Mutex = "packages"
		}
		var asset string
		if step.Asset != nil {
			// Fetching need not wait for all that the step does, so it is a task of its own.
			fetch := graph.Task{Name: "fetch " + step.Name, After: r.plan.FetchAfter, Timeout: stepTimeout, Run: func(ctx context.Context) (err error) {
				if !act.satisfied(ctx) {
					asset, err = r.fetch(ctx, *step.Asset)
				}
				return err
			}}
			tasks = append(tasks, fetch)
			task.After = append(task.After, fetch.Name)
		}
		task.Run = func(ctx context.Context) error {
			if step.Asset != nil && asset == "" || step.Asset == nil && act.satisfied(ctx) {
				r.log.Printf("%s: nothing to do", step.Name)
				return nil
			}
			r.log.Printf("%s: started", step.Name)
			r.emit(protocol.Event{Note: step.Name})
			if err := (job{r, step}).unstamp(); err != nil {
				return err
			}
			if err := act.apply(ctx, asset); err != nil {
				return err
			}
			r.log.Printf("%s: done", step.Name)
			return nil
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func (r *runner) fetch(ctx context.Context, asset assets.Asset) (string, error) {
	if path, ok := assets.Find(r.plan.AssetDir, asset); ok {
		return path, nil
	}
	if !r.plan.Push {
		return r.store.Fetch(ctx, asset)
	}
	if path, ok := assets.Find(r.store.Dir, asset); ok {
		return path, nil
	}
	return r.inbox.receive(ctx, asset, func() { r.emit(protocol.Event{Need: asset.SHA256}) })
}

func (r *runner) actionFor(step protocol.Step) (action, error) {
	var found []action
	add := func(is bool, act action) {
		if is {
			found = append(found, act)
		}
	}
	base := job{r, step}
	add(step.File != nil, file{base})
	add(step.Packages != nil, packages{base})
	add(step.Kernel != nil, kernel{base})
	add(step.Unit != nil, unit{base})
	add(step.Command != nil && len(step.Command.Args) > 0, command{base})
	add(step.Asset != nil && step.Program != "", program{base})
	add(step.Asset != nil && step.Archive != nil, archive{base})
	add(step.Asset != nil && step.Image, image{base})
	add(step.Address != "", address{base})
	add(step.System, system{base})
	add(step.Boot, boot{base})
	add(step.Kubeadm != nil, kubeadm{base})
	add(step.Swap != nil, swap{base})
	add(step.Probe != nil, probe{base})
	add(step.Claim, claims{base})
	add(step.Trust != nil, trust{base})
	add(step.Keys != nil, keys{base})
	add(step.PackageProxy != nil, packageProxy{base})
	if len(found) != 1 {
		return nil, errors.New("must be of exactly one kind that this agent knows")
	}
	return found[0], nil
}
