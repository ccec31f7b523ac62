package graph

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const defaultLimit = 64

// node is a task and its progress. Only the scheduler's goroutine writes to it.
type node struct {
	*Task
	index      int
	lane       *lane
	dependents []*node
	unmet      int // dependencies that are not done
	rank       int // tasks in the longest chain that starts here

	status   Status // empty until it has ended
	err      error  // the cause of the last retry, and then of the failure
	start    time.Time
	elapsed  time.Duration
	attempts int
	retries  int // in a row
	wake     time.Time
}

func (n *node) deadline() time.Time { return n.start.Add(n.Timeout) }

func (n *node) overdue() bool {
	return n.Timeout > 0 && n.attempts > 0 && !time.Now().Before(n.deadline())
}

type lane struct {
	ready   queue // wants a slot
	running int
}

type mutex struct {
	holder *node
	queue  queue
}

// report is the end of one attempt.
type report struct {
	node *node
	err  error
}

type scheduler struct {
	ctx   context.Context
	opts  Options
	nodes []node

	lanes   []*lane
	asleep  queue // waits for its next attempt
	mutexes map[string]*mutex
	running int
	reports chan report

	faults []error
}

func newScheduler(ctx context.Context, nodes []node, opts Options) *scheduler {
	if opts.Limit <= 0 {
		opts.Limit = defaultLimit
	}
	var lanes []*lane
	byName := map[string]*lane{}
	for i := range nodes {
		n := &nodes[i]
		if n.lane = byName[n.Lane]; n.lane == nil {
			n.lane = &lane{ready: queue{before: byRank}}
			byName[n.Lane], lanes = n.lane, append(lanes, n.lane)
		}
	}
	return &scheduler{
		ctx: ctx, opts: opts, nodes: nodes, lanes: lanes,
		asleep:  queue{before: byWake},
		mutexes: map[string]*mutex{},
		reports: make(chan report, min(opts.Limit*len(lanes), len(nodes))),
	}
}

func (s *scheduler) run() (Result, error) {
	var roots []*node
	for i := range s.nodes {
		if s.nodes[i].unmet == 0 {
			roots = append(roots, &s.nodes[i])
		}
	}
	s.admit(roots)

	for s.dispatch(); s.running+s.asleep.Len() > 0 && s.halted() == nil; s.dispatch() {
		s.wait()
	}
	for s.running > 0 {
		s.settle(<-s.reports)
	}
	return s.result()
}

// halted returns why nothing more may start, or nil.
func (s *scheduler) halted() error {
	if s.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrStopped, context.Cause(s.ctx))
	}
	select {
	case <-s.opts.Stop:
		return ErrStopped
	default:
		return nil
	}
}

// wait blocks until there may be something new to dispatch.
func (s *scheduler) wait() {
	var alarm <-chan time.Time
	if s.asleep.Len() > 0 {
		alarm = time.After(time.Until(s.asleep.nodes[0].wake))
	}
	select {
	case r := <-s.reports:
		s.settle(r)
	case <-alarm:
	case <-s.opts.Stop:
	case <-s.ctx.Done():
	}
	// Take in all that has ended, so that the free slots go to the best of it.
	for len(s.reports) > 0 {
		s.settle(<-s.reports)
	}
	for s.asleep.Len() > 0 && !s.asleep.nodes[0].wake.After(time.Now()) {
		if n := s.asleep.take(); !s.expire(n) {
			n.enqueue()
		}
	}
}

func (n *node) enqueue() { n.lane.ready.add(n) }

// open returns a lane that has both a free slot and a task for it, or nil.
func (s *scheduler) open() *lane {
	for _, l := range s.lanes {
		if l.running < s.opts.Limit && l.ready.Len() > 0 {
			return l
		}
	}
	return nil
}

// dispatch fills the free slots.
func (s *scheduler) dispatch() {
	for l := s.open(); l != nil && s.halted() == nil; l = s.open() {
		n := l.ready.take()
		if s.expire(n) || !s.lock(n) {
			continue
		}
		if n.attempts++; n.attempts == 1 {
			n.start = time.Now()
			s.emit(Event{Task: n.Name, Status: Started})
		}
		s.running++
		l.running++
		go s.attempt(n)
	}
}

func (s *scheduler) attempt(n *node) {
	err := errors.New("its goroutine exited") // stands only after runtime.Goexit
	defer func() {
		if p := recover(); p != nil {
			err = panicError(p)
		}
		s.reports <- report{n, err}
	}()
	ctx := s.ctx
	if n.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, n.deadline())
		defer cancel()
	}
	err = n.Run(ctx)
}

// settle acts on the end of an attempt.
func (s *scheduler) settle(r report) {
	n := r.node
	s.running--
	n.lane.running--
	if r.err == nil {
		s.end(n, Done, nil)
		s.admit(n.release(nil))
		return
	}

	// An attempt that the deadline cut short says less than the one before it.
	cause := r.err
	if n.err != nil && n.overdue() && errors.Is(r.err, context.DeadlineExceeded) {
		cause = fmt.Errorf("%w (last attempt: %w)", n.err, r.err)
	}
	var v verdict
	switch {
	case n.overdue():
		s.fail(n, &timeoutError{n.Timeout, cause})
	case errors.As(cause, &v) && v.repeat() != nil:
		s.sleep(n, cause, v.repeat())
	default:
		s.fail(n, cause)
	}
}

func (s *scheduler) sleep(n *node, err error, a *again) {
	wait := a.wait
	if a.cause == nil {
		n.err, n.retries = nil, 0
	} else {
		wait = max(wait, backoff(n.retries))
		n.err = err
		n.retries++
		if s.halted() == nil {
			s.emit(Event{Task: n.Name, Status: Retrying, Err: err, Elapsed: time.Since(n.start)})
		}
	}
	n.wake = time.Now().Add(wait)
	if n.Timeout > 0 && n.wake.After(n.deadline()) {
		n.wake = n.deadline()
	}
	s.asleep.add(n)
}

// expire fails a task whose time ran out between attempts.
func (s *scheduler) expire(n *node) bool {
	if !n.overdue() {
		return false
	}
	cause := n.err
	if cause == nil {
		cause = Pending(0)
	}
	s.fail(n, &timeoutError{n.Timeout, cause})
	return true
}

// release appends to free the dependents that waited for n alone.
func (n *node) release(free []*node) []*node {
	for _, d := range n.dependents {
		if d.unmet--; d.unmet == 0 {
			free = append(free, d)
		}
	}
	return free
}

// admit queues tasks whose dependencies are done, and passes through barriers.
func (s *scheduler) admit(free []*node) {
	for i := 0; i < len(free); i++ {
		n := free[i]
		if n.Run != nil {
			n.enqueue()
			continue
		}
		n.start = time.Now()
		s.end(n, Done, nil)
		free = n.release(free)
	}
}

// fail ends n and skips all that depends on it.
func (s *scheduler) fail(n *node, err error) {
	s.faults = append(s.faults, fmt.Errorf("%s: %w", n.Name, err))
	s.end(n, Failed, err)
	for lost := []*node{n}; len(lost) > 0; lost = lost[1:] {
		for _, d := range lost[0].dependents {
			if d.status == "" {
				s.end(d, Skipped, nil)
				lost = append(lost, d)
			}
		}
	}
}

func (s *scheduler) end(n *node, status Status, err error) {
	n.status, n.err = status, err
	if n.attempts > 0 {
		n.elapsed = time.Since(n.start)
		s.unlock(n)
	}
	s.emit(Event{Task: n.Name, Status: status, Err: err, Elapsed: n.elapsed})
}

// lock takes n's mutex, or else queues n behind its holder.
func (s *scheduler) lock(n *node) bool {
	if n.Mutex == "" {
		return true
	}
	m := s.mutexes[n.Mutex]
	if m == nil {
		m = &mutex{queue: queue{before: byRank}}
		s.mutexes[n.Mutex] = m
	}
	if m.holder != nil && m.holder != n {
		m.queue.add(n)
		return false
	}
	m.holder = n
	return true
}

func (s *scheduler) unlock(n *node) {
	if m := s.mutexes[n.Mutex]; m != nil {
		m.holder = nil
		if m.queue.Len() > 0 {
			m.queue.take().enqueue()
		}
	}
}

func (s *scheduler) emit(e Event) {
	if s.opts.OnEvent != nil {
		s.opts.OnEvent(e)
	}
}

// result ends as stopped whatever has not ended yet.
func (s *scheduler) result() (Result, error) {
	outcomes := make([]Outcome, len(s.nodes))
	allDone := true
	for i := range s.nodes {
		n := &s.nodes[i]
		if n.status == "" {
			s.end(n, Stopped, n.err)
		}
		allDone = allDone && n.status == Done
		outcomes[i] = Outcome{Task: n.Name, Status: n.status, Err: n.err, Start: n.start, Elapsed: n.elapsed, Attempts: n.attempts}
	}
	if allDone {
		return Result{outcomes}, nil
	}
	return Result{outcomes}, &joined{faults: s.faults, halt: s.halted()}
}
