package fleet

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestABrakeIsGentleOnlyWithChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		looking := newBrake(t.Context())
		looking.pull(errSuperseded, editGrace)
		if looking.ctx.Err() == nil || !errors.Is(looking.setChanging(true), errSuperseded) {
			t.Error("a pass that only looked may go on")
		}

		changing, began := newBrake(t.Context()), time.Now()
		if err := changing.setChanging(true); err != nil {
			t.Fatal(err)
		}
		changing.pull(errSuperseded, editGrace)
		changing.pull(errStopping, stopGrace)
		if <-changing.ctx.Done(); !closed(changing.stop) || time.Since(began) != stopGrace || !errors.Is(changing.pulled(), errSuperseded) {
			t.Errorf("it was cut off after %s, since %v", time.Since(began), changing.pulled())
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: 5 * time.Second, 2: 10 * time.Second, 8: 640 * time.Second, 9: 15 * time.Minute, 1e6: 15 * time.Minute} {
		if got := backoff(failures, 15*time.Minute); got != want {
			t.Errorf("after %d failures it waits %s, want %s", failures, got, want)
		}
	}
}
