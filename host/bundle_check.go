package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/collect"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/oci"
)

// checkBundle finds what is missing or damaged of all that the steps would take
// from a bundle, before anything changes. Charts have been checked as they were planned.
func (o *operation) checkBundle(ctx context.Context) error {
	if !o.source.Bundled() {
		return nil
	}
	var files []assets.Asset
	if o.runsMachines() && slices.ContainsFunc(o.steps, func(step lifecycle.Step) bool { return step.Action == lifecycle.Add }) {
		image, ok := o.source.MachineImage(runtime.GOARCH)
		if !ok {
			return fmt.Errorf("the bundle %s has no machine image for %s; %s", o.spec.Assets.Bundle, runtime.GOARCH, assets.MendMissing)
		}
		files = append(files, image)
	}
	setsUp := slices.ContainsFunc(o.steps, func(step lifecycle.Step) bool { return len(step.Join) > 0 || step.Action == lifecycle.Update })
	installs := o.addons != nil && len(o.addons.changes) > 0
	if setsUp || installs || o.bringsImages() {
		// A machine's architecture is known only once it answers, so each that the bundle serves is checked.
		var refusal error
		var images []assets.Asset
		served := false
		for _, arch := range assets.Archs() {
			if _, err := o.source.Program(ctx, "kubeadm", o.state.Cluster.Kubernetes, arch, ""); err != nil {
				refusal = cmp.Or(refusal, err)
				continue
			}
			needed, err := o.bundledFiles(ctx, arch, setsUp, installs)
			if err != nil {
				return err
			}
			served, files, images = true, append(files, needed...), append(images, o.source.Images(o.state.Cluster.Kubernetes, arch)...)
		}
		if !served {
			return refusal
		}
		files = append(files, o.bundledPlugin()...)
		o.warnOfImages(images)
	} else if len(o.components.changes()) > 0 {
		o.warnOfImages(slices.Concat(o.source.Images("", "amd64"), o.source.Images("", "arm64")))
	}
	return o.verifyBundled(ctx, files)
}

func (o *operation) bundledFiles(ctx context.Context, arch string, setsUp, installs bool) (files []assets.Asset, err error) {
	s := o.state
	var programs []string
	versions := []string{""}
	if installs {
		programs = append(programs, "helm")
	}
	if setsUp {
		programs, versions = append(programs, recipe.Programs(abi.RoleControlPlane)...), versionsInUse(s)
		registry := cmp.Or(s.ImageRegistry, collect.KubernetesRegistry)
		if !slices.ContainsFunc(o.source.Images(s.Cluster.Kubernetes, arch), func(image assets.Asset) bool {
			return strings.HasPrefix(image.Image, registry+"/kube-apiserver:")
		}) {
			return nil, fmt.Errorf("the bundle %s has no images of Kubernetes %s for %s under the name of %s; give [assets] image_registry as the file had it that made the bundle, or %s",
				o.spec.Assets.Bundle, s.Cluster.Kubernetes, arch, registry, assets.MendMissing)
		}
	}
	for i, kubernetes := range versions {
		files = append(files, o.source.Images(kubernetes, arch)...)
		for _, name := range programs {
			// The version that an upgrade leaves is needed only if a machine joins meanwhile.
			if program, err := o.source.Program(ctx, name, cmp.Or(s.Pins.Versions[name], kubernetes), arch, ""); err == nil {
				files = append(files, program)
			} else if i == 0 {
				return nil, err
			}
		}
	}
	return files, nil
}

// checkBundleForRestore verifies what a bundle has for a new control plane, while the old one still stands.
func (o *operation) checkBundleForRestore(ctx context.Context, kubernetes string) error {
	if !o.source.Bundled() {
		return nil
	}
	var files []assets.Asset
	for _, arch := range assets.Archs() {
		files = append(files, o.source.Images(kubernetes, arch)...)
		for name, version := range programVersions(o.state, kubernetes) {
			if program, err := o.source.Program(ctx, name, version, arch, ""); err == nil {
				files = append(files, program)
			}
		}
	}
	return o.verifyBundled(ctx, files)
}

// bundledPlugin returns the bundle's copy of the plugin that is running.
func (o *operation) bundledPlugin() []assets.Asset {
	name := o.module.Manifest().Name
	builds := o.source.Plugins(name)
	if len(builds) == 0 {
		return nil
	}
	if builds = slices.DeleteFunc(builds, func(build assets.Asset) bool { return !o.module.hasSum(build.SHA256) }); len(builds) == 0 {
		o.notice("The bundle was made with another build of the %s plugin, which may have asked for other images. It is safest to apply with the Slipway that made it.", name)
	}
	return builds
}

// warnOfImages only warns, since nodes may reach a registry. It does not see into charts.
func (o *operation) warnOfImages(bundled []assets.Asset) {
	var uses []collect.Use
	for _, component := range o.components {
		for i, object := range component.planned.Objects {
			if object.Home.Server == "" {
				found, _ := usesIn(component.planned.objects[i : i+1]) // Slipway has encoded it
				uses = append(uses, found...)
			}
		}
	}
	if o.addons != nil {
		for _, release := range o.addons.groups.Releases() {
			uses = append(uses, listedIn(release).Uses...)
		}
	}
	var missing []string
	for _, use := range uses {
		image, err := oci.ParseImage(use.Image)
		if err == nil && !use.Guess && !slices.ContainsFunc(bundled, func(a assets.Asset) bool { return a.Image == image.String() }) {
			missing = append(missing, image.String())
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		o.notice("Nodes will pull what the bundle lacks: %s. If they cannot, %s.", strings.Join(slices.Compact(missing), ", "), assets.MendMissing)
	}
}

// verifyBundled names every damaged file, since mending may take a journey.
func (o *operation) verifyBundled(ctx context.Context, files []assets.Asset) error {
	slices.SortFunc(files, func(a, b assets.Asset) int { return strings.Compare(a.Path, b.Path) })
	files = slices.CompactFunc(files, func(a, b assets.Asset) bool { return a.Path == b.Path })
	failures := make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			_, failures[i] = o.source.File(ctx, file)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return errors.Join(failures...)
}
