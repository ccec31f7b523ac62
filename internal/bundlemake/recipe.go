package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/bundle"
	"github.com/slipway/slipway/internal/machineimage"
)

// packingSource is the code that decides what goes into archives, and so one of their inputs.
//
//go:embed recipe.go simulated.go images.go debian.go elf.go oci.go tree.go
var packingSource embed.FS

// recipe gathers the parts of a bundle.
type recipe struct {
	cache   *cache
	built   map[string]map[string]artifact // the files of each goProgram
	machine artifact
	debian  func() (tree, error) // the files of machine, read only if some image is not in the cache
	parts   []part
}

func makeParts(ctx context.Context, c *cache) (*recipe, error) {
	r := &recipe{cache: c, built: map[string]map[string]artifact{}}
	r.debian = sync.OnceValues(func() (tree, error) { return readTree(r.machine.path) })

	// The steps that need something installed, or a password, come before the long builds.
	var err error
	kubernetes := map[string]map[string]artifact{}
	for _, release := range releases {
		if kubernetes[release.kubernetes], err = fetchKubernetes(ctx, c, release.kubernetes); err != nil {
			return nil, err
		}
	}
	if r.machine, err = makeMachineImage(ctx, c); err != nil {
		return nil, err
	}
	for _, p := range []goProgram{runc, cniPlugins, containerd, coreDNS, pause} {
		if r.built[p.name], err = p.build(ctx, c); err != nil {
			return nil, err
		}
	}

	r.add(bundle.File{Kind: bundle.MachineImage, Name: "machine-image", Version: machineimage.Version, Path: "machine-image.tar"}, r.machine)
	r.add(bundle.File{Kind: bundle.Program, Name: runc.name, Version: runc.version, Path: "bin/runc"}, r.built[runc.name]["runc"])
	if err := r.addArchive(containerd, containerd.name, "bin"); err != nil {
		return nil, err
	}
	if err := r.addArchive(cniPlugins, cniPlugins.name, "."); err != nil {
		return nil, err
	}
	for _, release := range releases {
		if err := r.addKubernetes(ctx, release, kubernetes[release.kubernetes]); err != nil {
			return nil, err
		}
	}
	err = r.addImage(ctx, "", image{name: "busybox", version: "1", reference: busyboxImage, extras: addBusybox})
	return r, err
}

func (r *recipe) add(f bundle.File, from artifact) {
	f.Arch = runtime.GOARCH
	r.parts = append(r.parts, part{f, from})
}

// addArchive adds p's files as a tar, in the folder where upstream's release has them.
func (r *recipe) addArchive(p goProgram, archive, folder string) error {
	files, inputs := r.built[p.name], []string{folder}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		inputs = append(inputs, name, files[name].sha256)
	}
	f := bundle.File{Kind: bundle.Program, Name: p.name, Version: p.version, Path: "archives/" + archive + ".tar"}
	return r.addPacked(f, inputs, func(workshop) (tree, error) {
		t := tree{}
		for name, file := range files {
			if err := t.addProgram(path.Join(folder, name), file); err != nil {
				return nil, err
			}
		}
		return t, nil
	})
}

func (r *recipe) addKubernetes(ctx context.Context, release release, programs map[string]artifact) error {
	version := release.kubernetes
	for _, name := range nodePrograms {
		at := path.Join("bin", version, name)
		if release == releases[0] {
			at = path.Join("bin", name)
		}
		r.add(bundle.File{Kind: bundle.Program, Name: name, Version: version, Path: at}, programs[name])
	}

	server, err := etcd(release.etcd).build(ctx, r.cache)
	if err != nil {
		return err
	}
	tool := etcdutl(release.etcd)
	if r.built[tool.name], err = tool.build(ctx, r.cache); err != nil {
		return err
	}
	if err := r.addArchive(tool, "etcdutl-"+tool.version, "etcd-v"+tool.version+"-linux-"+runtime.GOARCH); err != nil {
		return err
	}
	images := []image{{name: "etcd", version: release.etcd, program: server["etcd"]}}
	for _, p := range []goProgram{pause, coreDNS} {
		images = append(images, image{name: p.name, version: p.version, program: r.built[p.name][p.name]})
	}
	for _, name := range imagePrograms {
		i := image{name: name, version: version, program: programs[name]}
		if name == "kube-proxy" {
			i.extras = addNetfilter
		}
		images = append(images, i)
	}
	references, err := imageReferences(ctx, programs["kubeadm"].path, version)
	if err != nil {
		return err
	}
	for _, i := range images {
		if i.reference = references[i.name]; i.reference == "" || len(references) != len(images) {
			return fmt.Errorf("kubeadm %s wants other images than the recipe makes: %v; change addKubernetes to match", version, references)
		}
		if err := r.addImage(ctx, version, i); err != nil {
			return err
		}
	}
	return nil
}

func (r *recipe) addImage(ctx context.Context, kubernetes string, i image) error {
	f := bundle.File{
		Kind: bundle.Image, Name: i.name, Version: i.version, Image: i.reference, Kubernetes: kubernetes,
		Path: path.Join("images", kubernetes, i.name+".tar"),
	}
	return r.addPacked(f, append([]string{i.reference, i.program.sha256, r.machine.sha256}, i.env...), func(w workshop) (tree, error) {
		debian, err := r.debian()
		if err != nil {
			return nil, err
		}
		return i.layout(ctx, w, debian)
	})
}

// addPacked adds the tar of what contents returns.
func (r *recipe) addPacked(f bundle.File, inputs []string, contents func(workshop) (tree, error)) error {
	sources, err := fs.Glob(packingSource, "*.go")
	if err != nil {
		return err
	}
	for _, name := range sources {
		source, err := packingSource.ReadFile(name)
		if err != nil {
			return err
		}
		inputs = append(inputs, string(source))
	}
	files, err := r.cache.step(strings.ReplaceAll(f.Path, "/", "-"), inputs, func(w workshop) error {
		t, err := contents(w)
		if err != nil {
			return err
		}
		return t.save(filepath.Join(w.out, "packed.tar"))
	})
	r.add(f, files["packed.tar"])
	return err
}
