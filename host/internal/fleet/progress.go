package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/host"
)

// progressEvery bounds the writes of a pass's progress.
const progressEvery = 3 * time.Second

// progress is how far a plan has come. The report's mutex guards it.
type progress struct {
	done int
	// running maps each task to what it last said.
	running map[string]string
	stop    func()
}

// hear is told of the engine's events, and never waits for the API server.
func (r *report) hear(event host.Event) {
	r.mu.Lock()
	p := r.progress
	switch {
	case p == nil || event.Kind == host.EventNotice:
	case event.Kind == host.EventStarted || event.Kind == host.EventWorking:
		p.running[event.Task] = event.Message
	default:
		if delete(p.running, event.Task); event.Kind == host.EventDone {
			p.done++
		}
	}
	r.mu.Unlock()
	// A notice of a plan would come again at each resync, which is to write nothing.
	if event.Kind == host.EventNotice && p != nil {
		r.event(reasonNotice, event.Message)
	} else if event.Kind == host.EventNotice {
		r.addWarnings(event.Message)
	}
}

// follow shows progress in a condition's message until unfollow is called.
func (r *report) follow(ctx context.Context, kind, summary string) {
	r.unfollow()
	var writer sync.WaitGroup
	stopped := make(chan struct{})
	p := &progress{running: map[string]string{}, stop: func() {
		close(stopped)
		writer.Wait()
	}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = p
	writer.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(progressEvery):
			}
			r.mu.Lock()
			message := summary + ". " + p.String()
			r.mu.Unlock()
			was := r.condition(kind)
			r.set(kind, was.Status, was.Reason, message)
			_ = r.save(ctx) // the pass's last save reports a failure that lasts
		}
	})
}

// listen makes events of notices until unfollow is called, and shows no progress.
func (r *report) listen() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = &progress{running: map[string]string{}, stop: func() {}}
}

func (r *report) unfollow() {
	r.mu.Lock()
	p := r.progress
	r.progress = nil
	r.mu.Unlock()
	if p != nil {
		p.stop()
	}
}

func (p *progress) String() string {
	var tasks []string
	for _, task := range slices.Sorted(maps.Keys(p.running)) {
		if note, _, _ := strings.Cut(p.running[task], "\n"); note != "" {
			task += " (" + tidy(note, 200) + ")"
		}
		tasks = append(tasks, task)
	}
	if len(tasks) == 0 {
		return count(p.done, "task") + " done."
	}
	return fmt.Sprintf("%s done; under way: %s.", count(p.done, "task"), some(tasks))
}
