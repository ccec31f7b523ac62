package graph

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// randomGraph returns barriers in shuffled order, each after up to three others,
// and the indexes in which dependencies come first.
func randomGraph(rng *rand.Rand, size int) (tasks []Task, order []int) {
	tasks, order = make([]Task, size), rng.Perm(size)
	for i, at := range order {
		tasks[at].Name = fmt.Sprint("t", i)
		for range min(i, rng.IntN(4)) {
			tasks[at].After = append(tasks[at].After, fmt.Sprint("t", rng.IntN(i)))
		}
	}
	return tasks, order
}

// world watches a run from inside its tasks, trusting nothing that Run reports.
type world struct {
	t     *testing.T
	limit int
	stop  chan struct{}

	mu       sync.Mutex
	tasks    map[string]Task
	fails    map[string]error
	done     map[string]bool
	attempts map[string]int
	holders  map[string]string
	running  map[string]int // by lane
}

func (w *world) satisfied(name string) bool {
	task := w.tasks[name]
	if task.Run != nil {
		return w.done[name]
	}
	return !slices.ContainsFunc(task.After, func(dep string) bool { return !w.satisfied(dep) })
}

func (w *world) enter(task Task) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dep := range task.After {
		if !w.satisfied(dep) {
			w.t.Errorf("%s ran although %s was not done", task.Name, dep)
		}
	}
	if w.running[task.Lane]++; w.running[task.Lane] > w.limit {
		w.t.Errorf("%v tasks ran at once, with a limit of %d", w.running, w.limit)
	}
	if holder := w.holders[task.Mutex]; task.Mutex != "" && holder != "" && holder != task.Name {
		w.t.Errorf("%s ran while %s held their mutex", task.Name, holder)
	}
	select {
	case <-w.stop:
		w.t.Errorf("%s ran after the stop", task.Name)
	default:
	}
	w.holders[task.Mutex] = task.Name
	w.attempts[task.Name]++
	return w.attempts[task.Name]
}

func (w *world) leave(task Task, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running[task.Lane]--; w.running[task.Lane] == 0 {
		delete(w.running, task.Lane)
	}
	if last {
		w.holders[task.Mutex] = ""
		w.done[task.Name] = w.fails[task.Name] == nil
	}
}

// animate gives a task work that takes time, may wait, and may fail.
func (w *world) animate(rng *rand.Rand, task *Task) {
	if rng.IntN(4) == 0 {
		task.Mutex = fmt.Sprint("m", rng.IntN(3))
	}
	if rng.IntN(3) == 0 {
		task.Lane = "other"
	}
	if rng.IntN(12) == 0 {
		w.fails[task.Name] = errors.New("broke")
	}
	took, waits := time.Duration(rng.IntN(50))*time.Millisecond, rng.IntN(3)
	wait := []error{Pending(took), Retry(errors.New("busy"), 0)}[rng.IntN(2)]
	task.Run = func(context.Context) error {
		last := w.enter(*task) > waits
		defer w.leave(*task, last)
		time.Sleep(took)
		if last {
			return w.fails[task.Name]
		}
		return wait
	}
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runRandomGraph(t, seed) })
		})
	}
}

func runRandomGraph(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	w := &world{
		t: t, limit: 1 + rng.IntN(8), stop: make(chan struct{}),
		tasks: map[string]Task{}, fails: map[string]error{}, done: map[string]bool{},
		attempts: map[string]int{}, holders: map[string]string{}, running: map[string]int{},
	}
	tasks, order := randomGraph(rng, 1+rng.IntN(60))
	for i := range tasks {
		if rng.IntN(8) > 0 {
			w.animate(rng, &tasks[i])
		}
		w.tasks[tasks[i].Name] = tasks[i]
	}
	stopping := seed%4 == 0
	if stopping {
		// The odd nanosecond keeps the stop from falling on the instant of a start.
		defer time.AfterFunc(time.Duration(rng.IntN(900))*time.Millisecond+1, func() { close(w.stop) }).Stop()
	}

	ends := map[string][]Status{}
	result, err := Run(t.Context(), tasks, Options{Limit: w.limit, Stop: w.stop, OnEvent: func(e Event) {
		if e.Status != Started && e.Status != Retrying {
			ends[e.Task] = append(ends[e.Task], e.Status)
		}
	}})

	want := map[string]Status{}
	allDone := true
	for _, i := range order {
		name, got := tasks[i].Name, result.Tasks[i]
		switch {
		case slices.ContainsFunc(tasks[i].After, func(dep string) bool { return want[dep] == Failed || want[dep] == Skipped }):
			want[name] = Skipped
		case stopping && got.Status == Stopped && !w.satisfied(name):
			want[name] = Stopped
		case w.fails[name] != nil:
			want[name] = Failed
		default:
			want[name] = Done
		}
		allDone = allDone && want[name] == Done
		if got.Task != name || got.Status != want[name] || got.Attempts != w.attempts[name] || (got.Status == Done) != w.satisfied(name) {
			t.Errorf("got %+v, want %s %s after %d attempts", got, name, want[name], w.attempts[name])
		}
		if !slices.Equal(ends[name], []Status{want[name]}) {
			t.Errorf("%s ended with the events %v, want just %s", name, ends[name], want[name])
		}
		if cause := map[Status]error{Failed: w.fails[name], Stopped: ErrStopped}[want[name]]; cause != nil && !errors.Is(err, cause) {
			t.Errorf("%s is %s, but the error is %v", name, want[name], err)
		}
	}
	if allDone != (err == nil) || len(w.running) != 0 {
		t.Errorf("all done: %v, still running: %v, error: %v", allDone, w.running, err)
	}
}

// sleepers makes every task sleep for a random time, and returns the critical path.
func sleepers(rng *rand.Rand, tasks []Task, order []int, least, most time.Duration) time.Duration {
	var longest time.Duration
	finish := map[string]time.Duration{}
	for _, i := range order {
		took := least + time.Duration(rng.Int64N(int64(most-least)))
		tasks[i].Run = func(context.Context) error { time.Sleep(took); return nil }
		var start time.Duration
		for _, dep := range tasks[i].After {
			start = max(start, finish[dep])
		}
		finish[tasks[i].Name] = start + took
		longest = max(longest, start+took)
	}
	return longest
}

func TestAFullLaneHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tasks []Task
		for i := range 10 {
			made := fmt.Sprint("make ", i)
			tasks = append(tasks,
				Task{Name: made, Lane: "slow", Run: func(context.Context) error { time.Sleep(time.Minute); return nil }},
				Task{Name: fmt.Sprint("use ", i), After: []string{made}, Run: func(context.Context) error { return nil }})
		}
		result, err := Run(t.Context(), tasks, Options{Limit: 1})
		if err != nil {
			t.Fatal(err)
		}
		for pair := range slices.Chunk(result.Tasks, 2) {
			if waited := pair[1].Start.Sub(pair[0].Start) - pair[0].Elapsed; waited != 0 {
				t.Errorf("%s waited %v for a slot", pair[1].Task, waited)
			}
		}
	})
}

func TestThereAreNoWaves(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			tasks, order := randomGraph(rng, 50)
			critical := sleepers(rng, tasks, order, time.Second, time.Minute)
			start := time.Now()
			if _, err := Run(t.Context(), tasks, Options{}); err != nil || time.Since(start) != critical {
				t.Errorf("seed %d: took %v on the fake clock, want %v; error: %v", seed, time.Since(start), critical, err)
			}
		})
	}
}
