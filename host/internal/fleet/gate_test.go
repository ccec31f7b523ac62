package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// hang has passes enter that never leave before the test ends.
func hang(t *testing.T, g *gate, namespace string, errand errand, n int) {
	for range n {
		go func() {
			if leave, err := g.enter(t.Context(), namespace, errand); err == nil {
				<-t.Context().Done()
				leave()
			}
		}()
	}
	synctest.Wait()
}

func TestPassesThatHangKeepNoOtherWaitingLong(t *testing.T) {
	for name, c := range map[string]struct {
		crowd     func(*testing.T, *gate)
		namespace string
		want      time.Duration
	}{
		"fewer than the workers":   {func(t *testing.T, g *gate) { hang(t, g, "a", change, 3) }, "a", 0},
		"as many as the workers":   {func(t *testing.T, g *gate) { hang(t, g, "a", change, 4) }, "a", slowAfter},
		"a flood in one namespace": {func(t *testing.T, g *gate) { hang(t, g, "a", change, 500) }, "b", slowAfter},
		"an old flood": {func(t *testing.T, g *gate) {
			hang(t, g, "a", change, 500)
			time.Sleep(time.Hour)
		}, "b", 0},
		"retries everywhere": {func(t *testing.T, g *gate) {
			for i := range 100 {
				hang(t, g, fmt.Sprint(i), retry, 5)
			}
			time.Sleep(time.Hour)
		}, "1", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGate(4, slowAfter)
				c.crowd(t, g)
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				began := time.Now()
				leave, err := g.enter(ctx, c.namespace, resync)
				if err != nil || time.Since(began) != c.want {
					t.Fatalf("it waited %s, want %s: %v", time.Since(began), c.want, err)
				}
				leave()
			})
		})
	}
}

func TestAChangeGoesBeforeResyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1, slowAfter)
		hang(t, g, "a", resync, 50)
		began := time.Now()
		leave, _ := g.enter(t.Context(), "a", change)
		if leave(); time.Since(began) != slowAfter {
			t.Errorf("it waited %s", time.Since(began))
		}
	})
}

func TestTheGateKeepsItsBoundsAndLosesNoTurn(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			workers := 1 + r.IntN(3)
			g := newGate(workers, slowAfter)
			var passes sync.WaitGroup
			var mu sync.Mutex
			running := map[string]int{}
			note := func(n int, key string, most int) {
				mu.Lock()
				defer mu.Unlock()
				if running[key] += n; running[key] > most {
					t.Errorf("seed %d: %d run of %q, with %d workers", seed, running[key], key, workers)
				}
			}
			for range 100 {
				namespace, errand := fmt.Sprint(r.IntN(4)), errand(r.IntN(3))
				// Whole seconds have turns, cancellations and timers meet.
				start, length, patience := time.Duration(r.IntN(60))*time.Second, time.Duration(r.IntN(90))*time.Second, time.Duration(r.IntN(900))*time.Second
				count := func(n int) {
					note(n, "all", 4*workers)
					if note(n, namespace, 2*workers); errand == retry {
						note(n, "retries", workers)
					}
				}
				passes.Go(func() {
					time.Sleep(start)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if leave, err := g.enter(ctx, namespace, errand); err == nil {
						count(1)
						time.Sleep(length)
						count(-1)
						leave()
					}
				})
			}
			passes.Wait()
			if g.total != 0 || g.brisk != 0 || g.retries != 0 || len(g.running) != 0 || len(g.waiting) != 0 {
				t.Errorf("seed %d: the gate is left as %+v", seed, g)
			}
		})
	}
}
