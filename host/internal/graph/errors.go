package graph

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"
)

// ErrStopped is matched by the error of a run that was stopped or cancelled.
var ErrStopped = errors.New("stopped before all tasks were done")

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// maxListed is how many faults an error spells out.
	maxListed = 10
)

// Retry marks err as one that may pass. The task is called again after a pause
// that doubles from about 100 ms to about 10 s, and is no less than atLeast,
// until its timeout. Meanwhile it keeps its mutex, but holds no slot and no
// goroutine. The result may be wrapped. Retry of nil is nil.
func Retry(err error, atLeast time.Duration) error {
	if err == nil {
		return nil
	}
	return &again{cause: err, wait: atLeast}
}

// Pending says that the work goes on elsewhere, and that the task is to be called
// again after wait. It waits as with [Retry], but this is no failure: there is no
// event, and the backoff starts afresh.
func Pending(wait time.Duration) error {
	return &again{wait: wait}
}

// verdict is the outermost error of this package in a chain. A whole run's error
// is one too, so that a task that runs a graph of its own is not retried on the
// strength of a retry that has already timed out inside.
type verdict interface {
	error
	repeat() *again
}

// again asks for another attempt. Its cause is nil for [Pending].
type again struct {
	cause error
	wait  time.Duration
}

func (a *again) Error() string {
	if a.cause == nil {
		return "still pending"
	}
	return a.cause.Error()
}

func (a *again) Unwrap() error  { return a.cause }
func (a *again) repeat() *again { return a }

// backoff is the pause that follows the given number of earlier retries.
func backoff(retries int) time.Duration {
	d := min(firstBackoff<<min(retries, 16), maxBackoff)
	return d*3/4 + rand.N(d/2)
}

type timeoutError struct {
	after time.Duration
	cause error
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("timed out after %v: %v", e.after, e.cause)
}

func (e *timeoutError) Unwrap() []error { return []error{e.cause, context.DeadlineExceeded} }

// joined prints the first few of its faults, and matches all of them.
type joined struct {
	faults []error
	// halt is why the run was cut short, if it was.
	halt error
}

func (j *joined) Error() string {
	var lines []string
	for _, err := range j.faults[:min(len(j.faults), maxListed)] {
		lines = append(lines, err.Error())
	}
	if more := len(j.faults) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if j.halt != nil {
		lines = append(lines, j.halt.Error())
	}
	return strings.Join(lines, "\n")
}

func (j *joined) Unwrap() []error {
	if j.halt == nil {
		return j.faults
	}
	return append([]error{j.halt}, j.faults...)
}

func (j *joined) repeat() *again { return nil }

// panicError must be called while the panic's stack is still there to be read.
func panicError(value any) error {
	return fmt.Errorf("panic: %v\n%s", value, bytes.TrimSpace(debug.Stack()))
}
