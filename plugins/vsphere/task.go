package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var taskProperties = properties{typeTask, []string{"info.state", "info.error", "info.result", "info.descriptionId"}}

// task is the zero task once vCenter has forgotten it, some minutes after its end.
type task struct{ object }

func (all objects) task(id string) task { return task{all[ref{typeTask, id}]} }

func (t task) running() bool {
	return t.text("info.state") == "queued" || t.text("info.state") == "running"
}

// failure returns the zero fault unless the task has failed in a way other than those that are harmless.
func (t task) failure(harmless ...string) fault {
	faults := t.Properties["info.result"].Volumes
	if t.text("info.state") == "error" {
		f := t.Properties["info.error"].fault
		f.Type = cmp.Or(f.Type, "MethodFault")
		faults = append(faults, f)
	}
	for _, f := range faults {
		if f.Type = localName(f.Type); !slices.Contains(harmless, f.Type) {
			return f
		}
	}
	return fault{}
}

// err is for a task that has ended. To ask again would give the same answer, so it is never to be retried.
func (t task) err(doing string, harmless ...string) error {
	f := t.failure(harmless...)
	if f == (fault{}) {
		return nil
	}
	err := f.explain(doing)
	if err.Class == abi.ErrorRetry {
		err.Class, err.Mend = abi.ErrorFatal, "run the command again"
	}
	return err
}

// busy returns a task that is at work on an entity and has word in its description.
// The entity's recentTask must have been read, and followed.
func (all objects) busy(entity ref, word string) (id string) {
	for _, r := range all[entity].Properties["recentTask"].Refs {
		if t := all.task(r.ID); t.running() && strings.Contains(t.text("info.descriptionId"), word) {
			return r.ID
		}
	}
	return ""
}

// pollDeletions follows tokens that are tasks' IDs.
func pollDeletions(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	q := ask(taskProperties)
	for _, id := range tokens {
		q.of(ref{typeTask, id})
	}
	found, err := q.run()
	results := make([]sdk.Progress[outputs], len(tokens))
	for i, id := range tokens {
		if t := found.task(id); !t.exists() {
			results[i].State = abi.PollResume // its outcome is unknown
		} else if !t.running() {
			results[i] = sdk.Progress[outputs]{State: abi.PollDone, Err: t.err("deleting it", faultGone, "NotFound")}
		}
	}
	return results, err
}
