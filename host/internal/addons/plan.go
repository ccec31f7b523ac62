package addons

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

// Change is what happens to one release.
type Change struct {
	Verb genesis.Verb
	// Release is an ID.
	Release, Reason string
	Fields          []Field
	// Stage counts the groups, from 0. Removals come after the last.
	Stage int
}

// World is what is known of the releases that exist.
type World struct {
	// Owner is the cluster's ID.
	Owner  string
	Record state.Addons
	// Live is nil if the cluster could not be asked.
	Live map[string]kube.Release
}

// Taken is the error for a release that is wanted, but is someone else's.
type Taken struct {
	*Release
	Owner string
}

func (t Taken) Error() string {
	return fmt.Sprintf("the release %s exists, and Slipway did not install it", t.ID())
}

// Mend says what to do about it.
func (t Taken) Mend() string {
	return fmt.Sprintf("choose another name, or hand it over with `kubectl label secret -n %s -l owner=helm,name=%s --overwrite %s=%s`",
		t.Namespace, t.Name, genesis.OwnerLabel, t.Owner)
}

func (w World) recorded(id string) state.Release {
	if i := slices.IndexFunc(w.Record.Releases, func(r state.Release) bool { return r.ID == id }); i >= 0 {
		return w.Record.Releases[i]
	}
	return state.Release{}
}

// Changes lists the installations and upgrades that it takes to have the groups.
func (w World) Changes(groups Groups) (changes []Change, err error) {
	for stage := range groups {
		for group, release := range groups[stage : stage+1].Releases() {
			change, err := w.change(release)
			if err != nil {
				return nil, err
			}
			if change.Verb != "" {
				change.Release, change.Stage = release.ID(), stage
				change.Reason = cmp.Or(change.Reason, release.Reason, "in the group "+group)
				changes = append(changes, change)
			}
		}
	}
	return changes, nil
}

func (w World) change(r *Release) (Change, error) {
	live, exists := w.Live[r.ID()]
	record := w.recorded(r.ID())
	switch {
	case w.Live == nil && record.Digest == r.Digest(w.Owner):
		return Change{}, nil
	case w.Live == nil && record.ID != "":
		return Change{Verb: genesis.Upgrade, Reason: "its chart or its values are not those of the last apply that finished"}, nil
	case !exists:
		return Change{Verb: genesis.Install, Fields: r.differences(kube.Revision{}, nil)}, nil
	case live.Labels[genesis.OwnerLabel] != w.Owner:
		return Change{}, Taken{r, w.Owner}
	case live.Status == kube.Deployed && live.Working.Description == r.inputs():
		return Change{}, nil
	case live.Working.Chart == "":
		return Change{Verb: genesis.Install, Reason: "its first installation is " + live.Status, Fields: r.differences(kube.Revision{}, nil)}, nil
	}
	_, ours := chartIn(live.Working.Description)
	// Nothing says which of the values that someone else set are secret.
	change := Change{Verb: genesis.Upgrade, Fields: r.differences(live.Working, func(path string) bool { return !ours || slices.Contains(record.Hidden, path) })}
	if live.Status != kube.Deployed {
		change.Reason = "its last revision is " + live.Status
	} else if !ours {
		change.Reason = "its last revision is not Slipway's"
	}
	return change, nil
}

func (r *Release) differences(was kube.Revision, hide func(path string) bool) (fields []Field) {
	if r.Objects != nil && (was.Chart == "" || was.Chart == r.Chart.Name) {
		return compareObjects(was.Values, r.tree(), hide)
	}
	chart := Field{Name: "chart", New: encode(r.Chart.Name + " " + r.Chart.Version)}
	if was.Chart != "" {
		chart.Old = encode(was.Chart + " " + was.Version)
	}
	if sum, ours := chartIn(was.Description); !sameValue(chart.Old, chart.New) {
		fields = append(fields, chart)
	} else if now := digest(r.Chart.Archive); ours && sum != now {
		fields = append(fields, Field{Name: "chart_sha256", Old: encode(sum), New: encode(now)})
	}
	switch {
	case r.Objects != nil:
		return append(fields, compareObjects(nil, r.tree(), hide)...)
	case was.Chart == manifestsChart().Name:
		was.Values = nil // they are whole objects, Secrets among them
	}
	return append(fields, compare(flatten(was.Values, false), r.leaves(), hide)...)
}

// Removals lists Slipway's releases that the groups lack, last installed first.
func (w World) Removals(groups Groups) (changes []Change) {
	var ids []string
	for _, record := range w.Record.Releases {
		ids = append(ids, record.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(w.Live)) {
		if w.recorded(id).ID == "" {
			ids = append(ids, id)
		}
	}
	for _, id := range slices.Backward(ids) {
		live, exists := w.Live[id]
		// A genesis pod that is still at work may yet install it.
		expected := !exists && (w.Live == nil || w.Record.Running != "")
		if !groups.Has(id) && (live.Labels[genesis.OwnerLabel] == w.Owner || expected) {
			changes = append(changes, Change{Verb: genesis.Remove, Release: id, Reason: "the file no longer has it", Stage: len(groups)})
		}
	}
	return changes
}
