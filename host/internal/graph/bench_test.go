package graph

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkMakespan compares a run of 500 sleeping tasks with the least time
// that their graph allows. There are slots for all, since otherwise no schedule
// could reach it.
func BenchmarkMakespan(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 3))
	tasks, order := randomGraph(rng, 500)
	critical := sleepers(rng, tasks, order, 20*time.Millisecond, 200*time.Millisecond)
	for b.Loop() {
		if _, err := Run(b.Context(), tasks, Options{Limit: len(tasks)}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(critical), "makespan/critical-path")
}

// BenchmarkSchedule100k checks and runs 100,000 empty tasks with about 150,000 edges.
func BenchmarkSchedule100k(b *testing.B) {
	tasks, _ := randomGraph(rand.New(rand.NewPCG(1, 4)), maxTasks)
	for i := range tasks {
		tasks[i].Run = func(context.Context) error { return nil }
	}
	for b.Loop() {
		if _, err := Run(b.Context(), tasks, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
