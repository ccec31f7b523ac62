package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	addonsTask = "install the add-ons"
	imagesTask = "bring the bundle's new images to the nodes"
)

// applyNetwork runs within a build, beside the nodes' tasks.
func (o *operation) applyNetwork(ctx context.Context) error {
	var name string
	o.writer.View(func(s *state.State) { name = s.Cluster.Network.CNI })
	note := func(text string) { o.nodes.Note("apply "+name, text) }
	groups := o.addons.groups[:1]
	changes, err := o.pendingAddons(ctx, groups, note)
	if err == nil && len(changes) > 0 {
		err = o.install(ctx, groups, nil, note)
	}
	if err == nil {
		err = o.writer.Update(func(s *state.State) { addons.Settle(s, groups, false) })
	}
	if err != nil {
		return provision.Fatal(err)
	}
	return nil
}

// applyAddons comes last in an apply. It removes only what the plan said that it would.
func (o *operation) applyAddons(ctx context.Context) error {
	if o.bringsImages() {
		if err := o.do(ctx, imagesTask, func(ctx context.Context, note func(string)) error {
			ctx, cancel := untilStopped(ctx, o.options.Stop)
			defer cancel()
			return o.spreadImages(ctx, note)
		}); err != nil {
			return err
		}
	}
	work := o.addons
	if work == nil || !work.whole {
		return nil
	}
	if err := o.completeProviderAddons(ctx); err != nil {
		return err
	}
	var remove []string
	for _, change := range work.changes {
		if change.Verb == genesis.Remove {
			remove = append(remove, change.Release)
		}
	}
	changes, err := o.pendingAddons(ctx, work.groups, func(text string) { o.nodes.Note(addonsTask, text) })
	// A pod from an earlier apply may be at a job that the file no longer asks for.
	if err == nil && (len(changes)+len(remove) > 0 || o.state.Addons.Running != "") {
		err = o.do(ctx, addonsTask, func(ctx context.Context, note func(string)) error { return o.install(ctx, work.groups, remove, note) })
	}
	if err != nil {
		return err
	}
	return o.writer.Update(func(s *state.State) { addons.Settle(s, work.groups, true) })
}

// completeProviderAddons asks the plugin again if its values had to wait for the cloud's resources.
func (o *operation) completeProviderAddons(ctx context.Context) error {
	work := o.addons
	if !work.resolver.unknown {
		return nil
	}
	groups, err := work.resolver.provider(ctx, o.nodes.Infrastructure.Resources(""))
	if err = errors.Join(err, work.resolver.err(ctx)); err != nil {
		return err
	}
	if work.resolver.unknown {
		return fmt.Errorf("the provider's add-ons: %w; if [lifecycle] ignores a resource that is missing, let Slipway make it", errUnknown)
	}
	i := slices.IndexFunc(work.groups, func(group addons.Group) bool { return group.Name == providerGroup })
	work.groups = slices.Replace(work.groups, i, i+1, groups...)
	return nil
}

// pendingAddons looks at the cluster again, since the plan may be old, or may have had no answer from it.
func (o *operation) pendingAddons(ctx context.Context, groups addons.Groups, note func(string)) ([]addons.Change, error) {
	api, err := o.nodes.API()
	if err != nil {
		return nil, err
	}
	var world addons.World
	o.writer.View(func(s *state.State) { world.Owner = s.Cluster.ID })
	if err := o.nodes.Await(ctx, note, func(ctx context.Context) (err error) {
		world.Live, err = api.Releases(ctx, groups.Has)
		return err
	}); err != nil {
		return nil, resumable(err)
	}
	return o.addonChanges(world, groups)
}

// install has a genesis pod do the work, and follows it.
func (o *operation) install(ctx context.Context, groups addons.Groups, remove []string, note func(string)) error {
	ctx, cancel := untilStopped(ctx, o.options.Stop)
	defer cancel()
	if err := o.spreadImages(ctx, note); err != nil {
		return err
	}
	var machine *state.Machine
	var owner string
	if err := o.writer.Update(func(s *state.State) {
		addons.Intend(s, groups)
		if machine, owner = o.genesisMachine(s), s.Cluster.ID; machine != nil {
			s.Addons.Running = machine.Name
		}
	}); err != nil {
		return err
	}
	if machine == nil {
		return errors.New("no control plane can run the genesis pod; see `slipway status`")
	}
	progress := addonProgress{cluster: o.Cluster}
	status, err := o.nodes.Genesis(ctx, machine, addons.Job(owner, groups, remove), o.addons.resolver.hidden, note, progress.show)
	if progress.end(); errors.Is(context.Cause(ctx), graph.ErrStopped) {
		if len(status.Begun) > 0 {
			o.notice("The genesis pod on %s goes on with the add-ons by itself.", machine.Name)
		}
		return graph.ErrStopped
	} else if err != nil {
		return err
	}
	return errors.Join(addons.Failure(status, groups, machine.Name), o.writer.Update(func(s *state.State) { s.Addons.Running = "" }))
}

// genesisMachine keeps to one that may have a pod already, so that two are never at work.
func (o *operation) genesisMachine(s *state.State) (chosen *state.Machine) {
	for _, m := range s.Roster.Machines {
		switch {
		case m.Role != abi.RoleControlPlane || !m.HasJoined() || m.Gone:
		case m.Name == s.Addons.Running:
			return m
		case chosen == nil || slices.Contains(o.nodes.Unready, chosen.Name):
			chosen = m
		}
	}
	return chosen
}

// bundledImages is a digest of the bundle's images that are no part of Kubernetes, or empty with no bundle.
func (o *operation) bundledImages() string {
	if o.source == nil || !o.source.Bundled() {
		return ""
	}
	return digestOf(o.source.Images("", "amd64"), o.source.Images("", "arm64"))
}

// bringsImages reports whether this is an apply whose bundle has gained images. No release
// need have changed: they may be a workload's, an operator's or the CCM's.
func (o *operation) bringsImages() bool {
	images := o.bundledImages()
	return o.scope != nil && !o.cloudOnly() && o.state.Initialised && images != "" && images != o.state.Addons.Images
}

// spreadImages gives the nodes what a bundle has gained since they were made.
func (o *operation) spreadImages(ctx context.Context, note func(string)) error {
	var nodes []*state.Machine
	images := o.bundledImages()
	o.writer.View(func(s *state.State) {
		if images != "" && images != s.Addons.Images {
			nodes = slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool { return m.Role == abi.RoleBastion || !m.HasJoined() || m.Gone })
		}
	})
	if len(nodes) == 0 {
		return nil
	}
	if err := o.nodes.Import(ctx, nodes, func(arch string) []assets.Asset { return o.source.Images("", arch) }, note); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return o.writer.Update(func(s *state.State) { s.Addons.Images = images })
}
