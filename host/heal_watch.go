package host

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// watchEvery is how often Kubernetes and etcd are asked.
	watchEvery = 10 * time.Second
	// surveyEvery is how often the cloud is read while they say nothing new. Clouds ration requests.
	surveyEvery = 2 * time.Minute
	// longestRest is the most that a watch waits after failures in a row. Meanwhile
	// the lock is free, for an operator to mend the cause.
	longestRest = 5 * time.Minute
)

// watch is a heal that goes on.
type watch struct {
	*Cluster
	options HealOptions
	onsets  onsets

	// view is the cluster as it was opened, with no lock, at the time viewed.
	view   *operation
	viewed time.Time
	// saved is the state's revision.
	saved string
	// seen is the gist of the last look, and told that of the last news.
	seen, told string
	// rest is the pause after the last failure, or zero.
	rest time.Duration
}

func (w *watch) run(ctx context.Context) error {
	defer w.forget()
	// A cluster that cannot be opened at all is a mistake, and not something to wait out.
	if _, err := w.unsealed(ctx); err != nil {
		return w.safe(err)
	}
	for wait := time.Duration(0); pause(ctx, w.options.Stop, wait); {
		wait = watchEvery
		if w.othersAtWork(ctx) {
			continue
		}
		report, failed, err := w.round(ctx)
		stopped := !pause(ctx, w.options.Stop, time.Millisecond)
		repaired := report != nil && len(report.Changes) > 0
		if news := gist(report, err); repaired || news != w.told && !stopped {
			w.told = news
			w.options.Watch(report, w.safe(err))
		}
		if !failed {
			w.rest = 0
		} else {
			w.rest = min(max(2*w.rest, 2*watchEvery), longestRest)
			wait = w.rest
		}
		for i := 0; report != nil && !failed && i < len(report.Unhealthy); i++ {
			if due := report.Unhealthy[i].Due; !due.IsZero() {
				wait = min(wait, max(time.Until(due), time.Second))
			}
		}
	}
	return ctx.Err()
}

// othersAtWork reports whether the state has been written since the last round.
func (w *watch) othersAtWork(ctx context.Context) bool {
	revision, err := w.store.Revision(ctx)
	if err != nil || revision == w.saved {
		return false
	}
	first := w.saved == ""
	w.saved = revision
	w.forget()
	return !first
}

func (w *watch) forget() {
	if w.view != nil {
		w.view.end()
		w.view = nil
	}
}

// round looks, and repairs what is due. It has failed if to try again at once would be a waste.
func (w *watch) round(ctx context.Context) (report *HealReport, failed bool, err error) {
	d, err := w.glance(ctx)
	if err != nil {
		w.forget()
		return nil, true, err
	}
	if !d.hasWork {
		return d.report, false, d.obstacle
	}
	// What was seen with no lock is only a hint. All is read and judged again.
	ctx, o, err := w.begin(ctx, "heal --watch", w.options.ChangeOptions)
	if err != nil {
		return d.report, false, err
	}
	defer o.finish(&err)
	w.forget()
	report, err = o.heal(ctx, w.onsets)
	w.saved = ""
	_, failed = errors.AsType[repairError](err)
	return report, failed || report == nil, err
}

// glance diagnoses with no lock. It reads the cloud again if anything has changed.
func (w *watch) glance(ctx context.Context) (d diagnosis, err error) {
	ctx, cancel := untilStopped(ctx, w.options.Stop)
	defer cancel()
	if w.view != nil && time.Since(w.viewed) < surveyEvery {
		if d, err = w.view.diagnose(ctx, w.onsets); err != nil || gist(d.report, d.obstacle) == w.seen {
			return d, err
		}
	}
	w.forget()
	if w.view, err = w.look(ctx, w.options.ChangeOptions); err != nil {
		return d, err
	}
	d, err = w.view.diagnose(ctx, w.onsets)
	w.viewed, w.seen = time.Now(), gist(d.report, d.obstacle)
	return d, err
}

// gist is the same for two outcomes of which the second is no news.
func gist(report *HealReport, err error) string {
	var b strings.Builder
	fmt.Fprintln(&b, err)
	if report != nil {
		fmt.Fprintln(&b, len(report.Changes), report.Warnings)
		for _, m := range report.Unhealthy {
			fmt.Fprintln(&b, m.Name, m.Reason, m.Repair, m.Note)
		}
	}
	return b.String()
}
