package host

import (
	"fmt"
	"time"
)

// Event is a piece of progress.
type Event struct {
	// Task names the work that it is about. It is empty for an [EventNotice].
	Task    string
	Kind    EventKind
	Message string
	// Elapsed is the time that the task took, once it has ended.
	Elapsed time.Duration
}

// EventKind says what an [Event] tells. Later versions may add more.
type EventKind string

// The kinds of event.
const (
	EventStarted EventKind = "started"
	// EventWorking says what a task is doing, or waiting for.
	EventWorking EventKind = "working"
	EventDone    EventKind = "done"
	EventFailed  EventKind = "failed"
	// EventStopped ends a task that was interrupted.
	EventStopped EventKind = "stopped"
	// EventNotice is something that the user should read.
	EventNotice EventKind = "notice"
)

func (c *Cluster) emit(event Event) {
	if c.onEvent != nil {
		event.Message = printable(c.secrets.String(event.Message))
		c.eventMu.Lock()
		defer c.eventMu.Unlock()
		c.onEvent(event)
	}
}

func (c *Cluster) notice(format string, args ...any) {
	c.emit(Event{Kind: EventNotice, Message: fmt.Sprintf(format, args...)})
}
