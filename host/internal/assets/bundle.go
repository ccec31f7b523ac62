package assets

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/bundle"
)

const (
	mendBundle = "copy the bundle again, or mend it with `slipway bundle`"
	// MendMissing is the mend for something that a bundle lacks.
	MendMissing = "add it: run `slipway bundle` with this cluster file and the bundle's folder, on a machine that has the network"
)

// Bundled reports whether assets come from a bundle, in which case nodes cannot download them for themselves.
func (s *Source) Bundled() bool { return s.bundle != "" }

// Images returns the bundle's container images for a Kubernetes version, as OCI archives: pause, etcd, coredns,
// kube-apiserver, kube-controller-manager, kube-scheduler, kube-proxy, and any extras. It is nil without a bundle.
func (s *Source) Images(kubernetes, arch string) []Asset {
	var images []Asset
	for _, f := range s.listed {
		if f.Kind == bundle.Image && f.Arch == arch && (f.Kubernetes == "" || f.Kubernetes == strings.TrimPrefix(kubernetes, "v")) {
			images = append(images, s.asset(f))
		}
	}
	return images
}

// Releases lists the versions of Kubernetes whose programs and images the bundle has.
func (s *Source) Releases() (versions []string) {
	for _, f := range s.listed {
		if f.Kind == bundle.Program && f.Name == "kubeadm" && !slices.Contains(versions, f.Version) &&
			slices.ContainsFunc(s.Images(f.Version, f.Arch), func(a Asset) bool { return a.Name == "kube-apiserver" }) {
			versions = append(versions, f.Version)
		}
	}
	return versions
}

// MachineImage returns the bundle's root file system, as a tar, if it has one.
func (s *Source) MachineImage(arch string) (Asset, bool) {
	for _, f := range s.listed {
		if f.Kind == bundle.MachineImage && f.Arch == arch {
			return s.asset(f), true
		}
	}
	return Asset{}, false
}

// Charts returns the versions that the bundle has of the chart that came from a place.
func (s *Source) Charts(from string) (charts []Asset) {
	for _, f := range s.listed {
		if f.Kind == bundle.Chart && f.From == from {
			charts = append(charts, s.asset(f))
		}
	}
	return charts
}

// Plugins returns the bundle's builds of a plugin.
func (s *Source) Plugins(name string) (builds []Asset) {
	for _, f := range s.listed {
		if f.Kind == bundle.Plugin && f.Name == name {
			builds = append(builds, s.asset(f))
		}
	}
	return builds
}

func (s *Source) asset(f bundle.File) Asset {
	return Asset{
		Name: f.Name, Version: f.Version, Arch: f.Arch, SHA256: f.SHA256, Image: f.Image,
		Path: filepath.Join(s.bundle, filepath.FromSlash(f.Path)),
	}
}

func (s *Source) bundledProgram(want Asset) (Asset, error) {
	var others []string
	// A bundle that has been added to may have several that would do.
	if i := slices.IndexFunc(s.listed, func(f bundle.File) bool {
		return f.Kind == bundle.Program && f.Name == want.Name && f.Version == want.Version && f.Arch == want.Arch
	}); i >= 0 {
		return s.asset(s.listed[i]), nil
	}
	for _, f := range s.listed {
		if f.Kind != bundle.Program || f.Name != want.Name {
			continue
		}
		if f.Arch == want.Arch && serves(f.Name, f.Version, want.Version) {
			return s.asset(f), nil
		}
		others = append(others, s.asset(f).String())
	}
	if len(others) == 0 {
		return Asset{}, fmt.Errorf("the bundle %s has no %s; %s", s.bundle, want.Name, MendMissing)
	}
	return Asset{}, fmt.Errorf("the bundle %s has no %s, only %s; choose a version and architecture that it has, or %s",
		s.bundle, want, strings.Join(others, ", "), MendMissing)
}

func (s *Source) bundledFile(ctx context.Context, a Asset) (string, error) {
	// The lookup is by hash, because an Asset loses its Path in JSON.
	i := slices.IndexFunc(s.listed, func(f bundle.File) bool { return f.SHA256 == a.SHA256 })
	if i < 0 {
		return "", fmt.Errorf("the bundle %s has no %s with the SHA-256 %s; use the bundle that it came from", s.bundle, a, a.SHA256)
	}
	path := s.asset(s.listed[i]).Path
	return s.files.do(ctx, a.SHA256, func() (string, error) {
		got, err := HashFile(path)
		if err != nil {
			return "", fmt.Errorf("read %s from the bundle: %w; %s", a, err, mendBundle)
		}
		if got != a.SHA256 {
			return "", a.mismatch(path, got, mendBundle)
		}
		return path, nil
	})
}

// Find looks for an asset in a folder that is a bundle or a [Store], and reports
// whether the file there has the asset's hash.
func Find(dir string, a Asset) (path string, ok bool) {
	if dir == "" {
		return "", false
	}
	path = Store{Dir: dir}.Path(a.SHA256)
	if source, err := Open(Options{Bundle: dir}); err == nil {
		if i := slices.IndexFunc(source.listed, func(f bundle.File) bool { return f.SHA256 == a.SHA256 }); i >= 0 {
			path = source.asset(source.listed[i]).Path
		}
	}
	got, err := HashFile(path)
	return path, err == nil && got == a.SHA256
}
