package host

import (
	"cmp"
	"fmt"

	"github.com/slipway/slipway/host/internal/genesis"
)

// addonProgress turns the genesis pod's statuses into events.
type addonProgress struct {
	cluster *Cluster
	// last is by release.
	last map[string]genesis.Outcome
}

func releaseTask(outcome genesis.Outcome) string {
	return fmt.Sprintf("%s release/%s", outcome.Verb, printable(outcome.Release))
}

func (p *addonProgress) show(status genesis.Status) {
	if p.last == nil {
		p.last = map[string]genesis.Outcome{}
	}
	for _, now := range status.Releases {
		was, seen := p.last[now.Release]
		// A task keeps its name, and one that cannot even be looked at has no verb.
		now.Verb = cmp.Or(was.Verb, now.Verb, "check")
		p.last[now.Release] = now
		event := Event{Task: releaseTask(now), Elapsed: now.Elapsed}
		if !seen {
			p.cluster.emit(Event{Task: event.Task, Kind: EventStarted})
		}
		switch {
		case was.Done || was.Failed:
			continue
		case now.Done:
			event.Kind = EventDone
		case now.Failed:
			event.Kind, event.Message = EventFailed, now.Cause()
		case now.Failures > was.Failures:
			event = Event{Task: event.Task, Kind: EventWorking, Message: "trying again: " + now.Cause()}
		default:
			continue
		}
		p.cluster.emit(event)
	}
}

// end closes the tasks that are no longer followed.
func (p *addonProgress) end() {
	for _, outcome := range p.last {
		if !outcome.Done && !outcome.Failed {
			p.cluster.emit(Event{Task: releaseTask(outcome), Kind: EventStopped})
		}
	}
}
