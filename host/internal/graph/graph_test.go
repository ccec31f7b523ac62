package graph

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var errBusy = errors.New("busy")

func returns(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// sequence returns each error in turn, and then nil.
func sequence(errs ...error) func(context.Context) error {
	return func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

func statuses(r Result) string {
	var words []string
	for _, o := range r.Tasks {
		words = append(words, string(o.Status))
	}
	return strings.Join(words, " ")
}

func TestCheck(t *testing.T) {
	many := make([]Task, maxTasks+1)
	for i := range many {
		many[i] = Task{Name: fmt.Sprint(i), Run: returns(nil)}
	}
	for want, tasks := range map[string][]Task{
		`two tasks are named "a"`:                        {{Name: "a"}, {Name: "a"}},
		`task "a" comes after "b", which does not exist`: {{Name: "a", After: []string{"b"}}},
		"cycle: a after a":                               {{Name: "a", After: []string{"a"}}},
		"cycle: a after b after a": {
			{Name: "behind", After: []string{"a"}},
			{Name: "free", Run: func(context.Context) error { t.Error("a task ran"); return nil }},
			{Name: "a", After: []string{"free", "b"}},
			{Name: "b", After: []string{"a"}},
		},
		"the limit is 100000": many,
	} {
		if _, err := Run(t.Context(), tasks, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	many[0].Run = nil
	if _, err := link(many); err != nil {
		t.Errorf("a barrier was counted: %v", err)
	}
	if _, err := Run(t.Context(), nil, Options{}); err != nil {
		t.Errorf("an empty graph: %v", err)
	}
}

func TestLongestChainGoesFirst(t *testing.T) {
	var order []string
	_, err := Run(t.Context(), []Task{
		{Name: "lone", Run: returns(nil)},
		{Name: "head", Run: returns(nil)},
		{Name: "barrier", After: []string{"head"}},
		{Name: "middle", After: []string{"barrier"}, Run: returns(nil)},
		{Name: "tail", After: []string{"middle"}, Run: returns(nil)},
	}, Options{Limit: 1, OnEvent: func(e Event) {
		if e.Status == Started {
			order = append(order, e.Task)
		}
	}})
	if want := []string{"head", "middle", "lone", "tail"}; err != nil || !slices.Equal(order, want) {
		t.Errorf("got %v, %v; want %v", order, err, want)
	}
}

func TestRetryBacksOffUntilTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls []time.Time
		retrying := 0
		result, err := Run(t.Context(), []Task{{Name: "a", Timeout: 2 * time.Minute, Run: func(ctx context.Context) error {
			calls = append(calls, time.Now())
			if deadline, _ := ctx.Deadline(); !deadline.Equal(calls[0].Add(2 * time.Minute)) {
				t.Errorf("attempt %d has the deadline %v", len(calls), deadline)
			}
			return fmt.Errorf("create: %w", Retry(errBusy, 0))
		}}}, Options{OnEvent: func(e Event) {
			if e.Status == Retrying && errors.Is(e.Err, errBusy) {
				retrying++
			}
		}})
		if !errors.Is(err, errBusy) || !errors.Is(err, context.DeadlineExceeded) || err.Error() != "a: timed out after 2m0s: create: busy" {
			t.Errorf("got %v", err)
		}
		if o := result.Tasks[0]; o.Elapsed != 2*time.Minute || o.Attempts != len(calls) || retrying != len(calls) || len(calls) < 12 {
			t.Errorf("got %+v after %d calls and %d events", o, len(calls), retrying)
		}
		want := firstBackoff
		for i := 1; i < len(calls); i++ {
			if gap := calls[i].Sub(calls[i-1]); gap < want*3/4 || gap > want*5/4 {
				t.Errorf("pause %d was %v, want about %v", i, gap, want)
			}
			want = min(2*want, maxBackoff)
		}
	})
}

func TestWaitingFreesTheSlotAndKeepsTheMutex(t *testing.T) {
	for name, wait := range map[string]error{"pending": Pending(time.Hour), "retry": Retry(errBusy, time.Hour)} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			result, err := Run(t.Context(), []Task{
				{Name: "waits", Mutex: "m", Run: sequence(wait)},
				{Name: "shares", Mutex: "m", Timeout: time.Second, Run: returns(nil)},
				{Name: "free", Run: returns(nil)},
			}, Options{Limit: 1})
			r := result.Tasks
			if err != nil || r[0].Elapsed != time.Hour || r[1].Start.Sub(start) != time.Hour || !r[2].Start.Equal(start) {
				t.Errorf("%s: got %+v, %v", name, r, err)
			}
		})
	}
}

func TestTimeoutKeepsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tried := false
		_, err := Run(t.Context(), []Task{
			{Name: "polls", Timeout: time.Second, Run: returns(Pending(time.Hour))},
			{Name: "hangs", Timeout: time.Minute, Run: func(ctx context.Context) error {
				if tried {
					<-ctx.Done()
					return ctx.Err()
				}
				tried = true
				return Retry(errBusy, 0)
			}},
		}, Options{})
		want := "polls: timed out after 1s: still pending\nhangs: timed out after 1m0s: busy (last attempt: context deadline exceeded)"
		if err == nil || err.Error() != want {
			t.Errorf("got %v", err)
		}
	})
}

func TestInnerGraphIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := Run(t.Context(), []Task{{Name: "outer", Timeout: time.Hour, Run: func(ctx context.Context) error {
			_, err := Run(ctx, []Task{{Name: "inner", Timeout: time.Second, Run: returns(Retry(errBusy, 0))}}, Options{})
			return err
		}}}, Options{})
		if !errors.Is(err, errBusy) || result.Tasks[0].Attempts != 1 {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}

func TestStopAndCancel(t *testing.T) {
	for _, cancelling := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stop := make(chan struct{})
			halt, want := func() { close(stop) }, "done stopped stopped"
			if cancelling {
				halt, want = cancel, "failed skipped stopped"
			}
			time.AfterFunc(time.Second, halt)
			start := time.Now()
			result, err := Run(ctx, []Task{
				{Name: "writes", Run: func(ctx context.Context) error { time.Sleep(time.Minute); return ctx.Err() }},
				{Name: "next", After: []string{"writes"}, Run: returns(nil)},
				{Name: "waits", Run: returns(Pending(time.Hour))},
			}, Options{Stop: stop})
			if statuses(result) != want || time.Since(start) != time.Minute {
				t.Errorf("got %q after %v, want %q", statuses(result), time.Since(start), want)
			}
			if !errors.Is(err, ErrStopped) || errors.Is(err, context.Canceled) != cancelling {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPanicIsAFailure(t *testing.T) {
	result, err := Run(t.Context(), []Task{
		{Name: "panics", Mutex: "m", Run: func(context.Context) error { panic("oops") }},
		{Name: "exits", Mutex: "m", Run: func(context.Context) error { runtime.Goexit(); return nil }},
		{Name: "fine", Mutex: "m", Run: returns(Retry(nil, 0))},
	}, Options{})
	if statuses(result) != "failed failed done" || err == nil || !strings.HasPrefix(err.Error(), "panics: panic: oops") {
		t.Errorf("got %q, %v", statuses(result), err)
	}
}

func TestErrorIsCappedButMatchesAll(t *testing.T) {
	var tasks []Task
	for i := range 24 {
		tasks = append(tasks, Task{Name: fmt.Sprint(i), Run: returns(errors.New("broke"))})
	}
	_, err := Run(t.Context(), append(tasks, Task{Name: "last", Run: returns(errBusy)}), Options{Limit: 1})
	if !errors.Is(err, errBusy) || errors.Is(err, ErrStopped) || !strings.HasSuffix(err.Error(), "\n9: broke\nand 15 more") {
		t.Errorf("got %v", err)
	}
}
