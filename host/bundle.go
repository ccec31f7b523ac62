package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/collect"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/bundle"
)

// BundleOptions are optional settings for [Cluster.Bundle].
type BundleOptions struct {
	// Archs are the nodes' architectures, "amd64" or "arm64". By default they are those that the bundle or the
	// cluster has already, and else amd64, or this machine's if the nodes are to run on it.
	Archs []string
	// Images are added to those that the cluster file leads to, and SkipImages are left out of them.
	Images, SkipImages []string
}

// Bundle describes a bundle that has been written.
type Bundle struct {
	Archs []string     `json:"archs"`
	Files []BundleFile `json:"files"`
	// Size is in bytes.
	Size int64 `json:"size"`
}

// BundleFile is an entry of a bundle's manifest.
type BundleFile struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch,omitempty"`
	Image   string `json:"image,omitempty"`
	// Path is relative to the bundle's folder.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Bundle gathers in a folder all that an apply of the cluster file would download. The folder may be a bundle
// already, which then keeps what it has. It needs no credentials for the cloud, and leaves the state as it is.
func (c *Cluster) Bundle(ctx context.Context, dir string, options BundleOptions) (*Bundle, error) {
	// The file may well name the bundle that is to be made.
	online := *c.spec
	online.Assets.Bundle = ""
	b := &bundler{
		Cluster: &Cluster{spec: &online, module: c.module, store: c.store, s3: c.s3, onEvent: c.onEvent, trace: c.trace, secrets: c.secrets, world: c.world, tenant: c.tenant},
		named:   c.spec.Assets.Bundle, images: map[oci.Image]*wantedImage{}, registry: c.registries(),
	}
	made, err := b.write(ctx, dir, options)
	return made, c.safe(err)
}

// bundler is one run of [Cluster.Bundle].
type bundler struct {
	*Cluster
	// named is the bundle that the file or the environment names, if any.
	named string
	// state is never saved.
	state    *state.State
	source   *assets.Source
	registry *oci.Client
	folder   *collect.Folder
	archs    []string
	images   map[oci.Image]*wantedImage
	skipped  []oci.Image
}

const surveyTask = "find what the cluster needs"

// bundleDownloads is how many run at once. Registries refuse a client that asks for much more.
const bundleDownloads = 4

func (b *bundler) write(ctx context.Context, dir string, options BundleOptions) (_ *Bundle, err error) {
	if err := b.prepare(ctx, options); err != nil {
		return nil, err
	}
	if b.folder, err = collect.Open(dir); err != nil {
		return nil, err
	}
	defer b.folder.Close()
	if b.archs == nil {
		b.archs = b.defaultArchs()
	}
	// What decides the list, or may be refused, comes before the long downloads.
	if err := b.execute(ctx, []graph.Task{{Name: surveyTask, Run: b.survey}}, nil); err != nil {
		if problems, ok := errors.AsType[spec.Problems](err); ok {
			err = problems // their lines must start with the file's name
		}
		return nil, err
	}
	tasks := slices.Concat(b.programTasks(), b.imageTasks())
	for i := range tasks {
		tasks[i].Mutex = strconv.Itoa(i % bundleDownloads)
	}
	if err = b.execute(ctx, tasks, nil); err == nil {
		err = b.mendTheRest(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nWhat has arrived is kept: run the same command again to go on", err)
	}
	made := &Bundle{Archs: b.archs}
	if made.Size, err = b.folder.Finish(); err != nil {
		return nil, err
	}
	for _, f := range b.folder.Files() {
		made.Files = append(made.Files, BundleFile{string(f.Kind), f.Name, f.Version, f.Arch, f.Image, f.Path, f.SHA256})
	}
	b.warnOfPackages()
	return made, nil
}

// prepare checks the options and the state, and changes nothing.
func (b *bundler) prepare(ctx context.Context, options BundleOptions) (err error) {
	for _, arch := range options.Archs {
		if !assets.HasArch(arch) {
			return fmt.Errorf("there is no architecture %q; use %s", arch, strings.Join(assets.Archs(), " or "))
		} else if b.runsMachines() && arch != runtime.GOARCH {
			return fmt.Errorf("this provider's machines have the architecture of their host, and their image can be built only for this machine's, %s; "+
				"make the bundle on an %s machine", runtime.GOARCH, arch)
		} else if !slices.Contains(b.archs, arch) {
			b.archs = append(b.archs, arch)
		}
	}
	for _, name := range options.SkipImages {
		image, err := oci.ParseImage(name)
		if err != nil {
			return fmt.Errorf("--skip-image: %w", err)
		}
		b.skipped = append(b.skipped, image)
	}
	for _, name := range options.Images {
		if err := b.want("--image", collect.Use{Image: name}); err != nil {
			return err
		}
	}
	if b.state, err = b.stored(ctx, true); err != nil {
		return err
	} else if b.state == nil {
		b.state = b.blank(abi.Unknown)
	}
	if err := b.adoptWithoutSecrets(b.state); err != nil {
		return err
	}
	b.source, err = assets.Open(assets.Options{Mirror: b.spec.Assets.Mirror, CacheDir: cachePath("assets"), CAs: b.spec.Node.TrustedCAs})
	return err
}

// defaultArchs cannot go by the machines' types, since only the cloud knows what those are.
func (b *bundler) defaultArchs() []string {
	if b.runsMachines() {
		return []string{runtime.GOARCH}
	}
	known := map[string]bool{}
	for _, f := range b.folder.Files() {
		known[f.Arch] = true
	}
	for pin := range b.state.Pins.Checksums {
		known[pin[strings.LastIndex(pin, "/")+1:]] = true
	}
	if archs := slices.DeleteFunc(assets.Archs(), func(arch string) bool { return !known[arch] }); len(archs) > 0 {
		return archs
	}
	return []string{"amd64"}
}

// versionsInUse has the file's version of Kubernetes first, and then any other that a machine may run, or join with.
func versionsInUse(s *state.State) []string {
	versions := []string{s.Cluster.Kubernetes}
	if s.Initialised {
		lowest, highest := provision.Versions(s)
		versions = append(versions, highest, lowest)
	}
	return slices.Compact(versions)
}

func (b *bundler) pinned(name, version, arch string) string {
	return b.state.Pins.Checksums[name+"/"+version+"/"+arch]
}

// survey lists the images, and adds the few files that it needs in order to do so.
func (b *bundler) survey(ctx context.Context) error {
	if err := b.addMachineImage(ctx); err != nil {
		return err
	}
	if err := b.addPlugin(); err != nil {
		return err
	}
	if err := b.findKubernetesImages(ctx); err != nil {
		return err
	}
	plugin, hangUp, err := b.connect(b.state.Cluster, nil, nil)
	if err != nil {
		return err
	}
	defer hangUp()
	if err := b.findComponentImages(ctx, plugin); err != nil {
		return err
	}
	return b.findAddonImages(ctx, plugin)
}

// addPlugin saves the download of a plugin, and records which one chose the cloud's images and charts.
func (b *bundler) addPlugin() error {
	manifest := b.module.Manifest()
	wasm, err := b.module.wasm()
	if err != nil {
		return err
	}
	entry := bundle.File{Kind: bundle.Plugin, Name: manifest.Name, Version: manifest.Version, SHA256: fmt.Sprintf("%x", sha256.Sum256(wasm))}
	return b.folder.Add(entry, func(create func() (io.Writer, error)) error {
		file, err := create()
		if err == nil {
			_, err = file.Write(wasm)
		}
		return err
	})
}

// mendTheRest sees to damaged files that earlier runs added, and that this one had no cause to.
func (b *bundler) mendTheRest(ctx context.Context) error {
	for _, entry := range b.folder.Damaged() {
		image, err := oci.ParseImage(entry.Image)
		if err != nil || slices.Contains(b.skipped, image) {
			b.folder.Drop(entry)
			b.notice("%s was damaged, and is dropped: this cluster file does not need it.", entry.Path)
			continue
		}
		// Nodes import every image, whoever asked for it.
		entry.SHA256 = ""
		if err := b.folder.Add(entry, b.export(ctx, image, entry.Arch)); err != nil {
			return fmt.Errorf("%s is damaged, and %s cannot be fetched again: %w\nIf no node needs it, drop it with --skip-image", entry.Path, image, err)
		}
	}
	return nil
}

func (b *bundler) warnOfPackages() {
	packages := slices.Clone(b.spec.Node.Packages)
	for _, pool := range b.spec.Pools {
		packages = append(packages, pool.Node.Packages...)
	}
	if slices.Sort(packages); len(packages) > 0 {
		b.notice("A bundle holds no packages of a distribution. The machines must have %s already, or reach a mirror of their distribution.",
			strings.Join(slices.Compact(packages), ", "))
	}
}
