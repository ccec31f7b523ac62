package host

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// releaseKind is the kind of the changes to add-ons.
const releaseKind = "release"

// addonWork is the add-ons' part of a draft.
type addonWork struct {
	resolver *resolver
	groups   addons.Groups
	// whole says that the groups are all, and not the pod network's alone.
	whole   bool
	changes []addons.Change
}

// planAddons fetches every chart, so that a fault in any is found before anything changes.
func (o *operation) planAddons(ctx context.Context, resources []abi.Resource) (err error) {
	if !o.state.Initialised {
		o.state.Addons.Images = o.bundledImages() // a node gets them all as it is prepared
	}
	r := o.resolver(o.state, o.plugin, o.source)
	work := &addonWork{resolver: r, whole: o.scope.Until != PhaseKubernetes}
	if work.whole {
		work.groups, err = r.all(ctx, resources)
		maps.DeleteFunc(o.state.Addons.Charts, func(key string, _ state.ChartPin) bool {
			return !slices.ContainsFunc(r.fetched, func(f fetchedChart) bool { return chartPin(f.Ref) == key })
		})
	} else {
		work.groups = r.network(ctx)
		err = r.err(ctx)
	}
	if err != nil || len(work.groups) == 0 && (!work.whole || len(o.state.Addons.Releases) == 0) {
		return err
	}
	world := addons.World{Owner: o.state.Cluster.ID, Record: o.state.Addons, Live: map[string]kube.Release{}}
	if o.state.Initialised {
		if world.Live, err = work.peek(ctx, *o.state); err != nil && ctx.Err() == nil {
			o.notice("The plan cannot compare the add-ons with those in the cluster, and goes by the last apply: %v.", err)
		}
	}
	if work.changes, err = o.addonChanges(world, work.groups); err != nil {
		return err
	}
	if work.whole {
		work.changes = append(work.changes, world.Removals(work.groups)...)
	}
	if len(work.groups) > 0 && work.groups[0].Name == networkGroup {
		// Nodes are not ready without it, so it cannot wait for them as the rest does.
		o.components = append(o.components, &component{name: o.state.Cluster.Network.CNI, install: o.applyNetwork})
	}
	o.addons = work
	return ctx.Err()
}

// peek is given a copy of the state, which may be sealed.
func (w *addonWork) peek(ctx context.Context, s state.State) (map[string]kube.Release, error) {
	api, hangUp, err := w.resolver.visit(ctx, &s)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	return api.Releases(ctx, w.groups.Has)
}

func (c *Cluster) addonChanges(world addons.World, groups addons.Groups) ([]addons.Change, error) {
	changes, err := world.Changes(groups)
	if taken, ok := errors.AsType[addons.Taken](err); ok {
		return nil, spec.Problems{c.spec.Problem(taken.Key, taken.Error(), taken.Mend())}
	}
	return changes, err
}

// digests tell a saved plan from one for other charts or values.
func (w *addonWork) digests() (digests []string) {
	if w != nil {
		for group, release := range w.groups.Releases() {
			digests = append(digests, group, release.ID(), release.Digest(w.resolver.state.Cluster.ID))
		}
	}
	return digests
}

// addTo puts the add-ons' changes into a plan, and returns it.
func (w *addonWork) addTo(report *Plan) *Plan {
	if w == nil {
		return report
	}
	var last int
	for _, change := range report.Changes {
		last = max(last, change.Step)
	}
	actions := map[genesis.Verb]Action{genesis.Install: ActionCreate, genesis.Upgrade: ActionUpdate, genesis.Remove: ActionDelete}
	var before, stage []string
	for i, from := range w.changes {
		if i == 0 || from.Stage != w.changes[i-1].Stage {
			if before, stage = stage, nil; last > 0 {
				last++
			}
		}
		change := Change{
			Action: actions[from.Verb], Kind: releaseKind, Name: printable(from.Release), Fields: []Field{},
			Reason: printable(from.Reason), After: before, Step: last,
		}
		if from.Stage == 0 && len(w.groups) > 0 && w.groups[0].Name == networkGroup {
			change.Step = 0
		}
		for _, field := range from.Fields {
			shown := Field{Name: printable(field.Name), Sensitive: field.Hidden}
			// A secret may have been copied into a value that is not marked as one.
			if text := slices.Concat(field.Old, field.New); !bytes.Equal(w.resolver.secrets.Known(text), text) {
				shown.Sensitive = true
			} else {
				shown.Old, shown.New = printableJSON(field.Old), printableJSON(field.New)
			}
			change.Fields = append(change.Fields, shown)
		}
		report.Changes, stage = append(report.Changes, change), append(stage, releaseKind+"/"+change.Name)
	}
	slices.SortStableFunc(report.Changes, func(a, b Change) int { return a.Step - b.Step })
	return report
}
