package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/collect"
	"github.com/slipway/slipway/host/internal/flannel"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/internal/bundle"
)

// blindValue stands for a secret that is not read. It may end up in an image's name, and be known there.
const blindValue = "slipway-unread-secret"

// wantedImage is why a bundle needs an image.
type wantedImage struct {
	// kubernetes are the versions whose kubeadm runs it.
	kubernetes []string
	// users name whatever else does.
	users []string
	// certain is false if all of those are a [collect.Use] that is a Guess.
	certain bool
}

func (b *bundler) wanted(image oci.Image) *wantedImage {
	if b.images[image] == nil {
		b.images[image] = &wantedImage{}
	}
	return b.images[image]
}

func (b *bundler) want(user string, uses ...collect.Use) error {
	warned := map[oci.Image]bool{}
	for _, use := range uses {
		image, err := oci.ParseImage(use.Image)
		switch {
		case err != nil && use.Guess, slices.Contains(b.skipped, image):
			continue
		case err != nil:
			return fmt.Errorf("%s: %w", user, err)
		case use.Always && !warned[image]:
			warned[image] = true
			b.notice("%s pulls %s each time that it starts, which fails where there is no registry. Set its imagePullPolicy to IfNotPresent.", user, use.Image)
		}
		w := b.wanted(image)
		if w.certain = w.certain || !use.Guess; !slices.Contains(w.users, user) {
			w.users = append(w.users, user)
		}
	}
	return nil
}

func (b *bundler) findKubernetesImages(ctx context.Context) error {
	for _, version := range versionsInUse(b.state) {
		names, err := collect.KubeadmImages(ctx, b.source, version, b.pinned)
		if err != nil {
			return err
		}
		for _, name := range names {
			image, err := oci.ParseImage(cmp.Or(b.state.ImageRegistry, collect.KubernetesRegistry) + "/" + name)
			if err != nil {
				return err
			}
			w := b.wanted(image)
			w.kubernetes, w.certain = append(w.kubernetes, version), true
		}
	}
	return nil
}

func usesIn(objects []kube.Object) ([]collect.Use, error) {
	var found collect.Found
	for _, object := range objects {
		if err := found.Read(object.JSON); err != nil {
			return nil, err
		}
	}
	return found.Uses, nil
}

func (b *bundler) findComponentImages(ctx context.Context, plugin *sandbox.Plugin) error {
	add := func(user string, objects []kube.Object, err error) error {
		uses, useErr := usesIn(objects)
		return cmp.Or(err, useErr, b.want(user, uses...))
	}
	s := b.state
	if s.Cluster.Network.CNI == flannelName {
		objects, err := kube.NewObjects(flannel.Objects(flannel.Config{Pods: s.Cluster.Network.Pods[0], Version: s.Pins.Versions[flannelName]})...)
		if err := add(flannelName, objects, err); err != nil {
			return err
		}
	}
	if b.spec.KubeVIP != nil {
		if err := b.want(kubevip.Name, collect.Use{Image: provision.KubeVIPImage(s, *b.spec.KubeVIP)}); err != nil {
			return err
		}
	}
	if s.Cluster.CCM == "" {
		return nil
	}
	config, err := b.ccmConfig(ctx, plugin, s, nil)
	if err != nil {
		return err
	}
	if config.Hosted != nil {
		b.notice("The cloud controller manager runs in the management cluster, which gets its images by itself, so they are not in the bundle.")
	}
	objects, err := ccm.Wrap(config, nil)
	return add("the cloud controller manager", objects.Cluster, err)
}

// findAddonImages also adds the charts that are not beside the cluster file.
func (b *bundler) findAddonImages(ctx context.Context, plugin *sandbox.Plugin) error {
	r := b.resolver(b.state, plugin, b.source)
	r.blind = true
	groups, err := r.all(ctx, nil)
	if err != nil {
		return err
	}
	for _, got := range r.fetched {
		entry := bundle.File{Kind: bundle.Chart, Name: got.Archive.Name, Version: got.Archive.Version, From: got.String(), SHA256: got.SHA256}
		if err := b.folder.Add(entry, collect.Copy(func() (string, error) { return got.Archive.Path, nil })); err != nil {
			return fmt.Errorf("the chart %s: %w", entry.From, err)
		}
	}
	var helm *collect.Helm
	var kinds []string
	for _, release := range groups.Releases() {
		found := listedIn(release)
		if release.Objects == nil {
			if helm == nil {
				if helm, err = collect.NewHelm(ctx, b.source, b.state.Pins.Versions["helm"], b.pinned); err != nil {
					return err
				}
				defer helm.Close()
			}
			if err := b.render(ctx, helm, release, kinds, &found); err != nil {
				return err
			}
		}
		kinds = append(kinds, found.Kinds...)
		if err := b.want("the release "+release.ID(), found.Uses...); err != nil {
			return err
		}
	}
	return nil
}

// listedIn is what shows of a release without rendering a chart.
func listedIn(release *addons.Release) (found collect.Found) {
	for _, image := range release.Images {
		found.Uses = append(found.Uses, collect.Use{Image: image})
	}
	for _, object := range release.Objects {
		found.Add(object)
	}
	return found
}

func (b *bundler) render(ctx context.Context, helm *collect.Helm, release *addons.Release, kinds []string, found *collect.Found) error {
	text, err := helm.Render(ctx, collect.Release{
		Namespace: release.Namespace, Name: release.Name, Archive: release.Chart.Archive, Values: release.ValuesFile(),
		Kubernetes: b.state.Cluster.Kubernetes, Kinds: kinds,
	})
	if err == nil {
		err = found.Read(text)
	}
	if err != nil && release.Reason != "" { // Slipway chose it, and the file has no `images` for it
		return fmt.Errorf("helm cannot render the release %s (%s), so its images are unknown: %w\nMend its values", release.ID(), release.Key, err)
	} else if err != nil && (len(release.Images) == 0 || ctx.Err() != nil) {
		return fmt.Errorf("helm cannot render the release %s (%s), so its images are unknown: %w\n"+
			"Mend its values or, if it needs a cluster or a secret's real value to render, list all its images in `images`", release.ID(), release.Key, err)
	} else if err != nil {
		b.notice("The release %s gets only the images that its `images` lists, since helm cannot render it here: %v", release.ID(), err)
	}
	found.Uses = slices.DeleteFunc(found.Uses, func(use collect.Use) bool {
		hidden := strings.Contains(use.Image, blindValue)
		if hidden {
			b.notice("The release %s takes part of an image's name from the environment, which a bundle does not read. List that image in `images`.", release.ID())
		}
		return hidden
	})
	return nil
}

func (b *bundler) imageTasks() (tasks []graph.Task) {
	byName := func(a, b oci.Image) int { return strings.Compare(a.String(), b.String()) }
	for _, image := range slices.SortedFunc(maps.Keys(b.images), byName) {
		tasks = append(tasks, graph.Task{Name: "add " + image.String(), Run: func(ctx context.Context) error {
			w := b.images[image]
			switch err := b.addImage(ctx, image, w); {
			case err == nil || ctx.Err() != nil || w.kubernetes != nil:
				return err
			case w.certain:
				return fmt.Errorf("%w\nIt is wanted by %s. If no node needs it, leave it out with --skip-image", err, strings.Join(w.users, " and "))
			default:
				b.notice("%s names %s, which is left out: %v", strings.Join(w.users, " and "), image, err)
				return nil
			}
		}})
	}
	return tasks
}

func (b *bundler) export(ctx context.Context, image oci.Image, arch string) collect.Fill {
	return func(create func() (io.Writer, error)) error { return b.registry.Export(ctx, image, arch, create) }
}

// addImage lets an add-on's image lack some of the architectures, since its pods may keep to the others.
func (b *bundler) addImage(ctx context.Context, image oci.Image, w *wantedImage) error {
	var lacking []string
	for _, arch := range b.archs {
		var entries []bundle.File
		base := bundle.File{Kind: bundle.Image, Name: image.Repository, Version: image.Version, Arch: arch, Image: image.String()}
		if w.users != nil {
			entries = append(entries, base)
		}
		// Nodes know kubeadm's images by their short names, which no other may therefore have.
		for _, base.Kubernetes = range w.kubernetes {
			base.Name = path.Base(image.Repository)
			entries = append(entries, base)
		}
		var err error
		for _, entry := range entries {
			if err == nil {
				err = b.folder.Add(entry, b.export(ctx, image, arch))
			}
		}
		if errors.Is(err, oci.ErrArchitecture) && w.kubernetes == nil && len(lacking)+1 < len(b.archs) {
			lacking = append(lacking, arch)
		} else if err != nil {
			return fmt.Errorf("for %s: %w", arch, err)
		}
	}
	if lacking != nil {
		b.notice("%s is not built for %s, so those nodes cannot run it.", image, strings.Join(lacking, " or "))
	}
	return nil
}
