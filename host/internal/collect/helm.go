package collect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/slipway/slipway/host/internal/assets"
)

// Helm renders charts on this machine, with no cluster.
type Helm struct {
	dir, program string
	remove       func()
}

// NewHelm gets this machine's build of a version of helm. The caller must call [Helm.Close].
func NewHelm(ctx context.Context, source *assets.Source, version string, pinned func(name, version, arch string) string) (*Helm, error) {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	arch := platform
	if runtime.GOOS == "linux" {
		arch = runtime.GOARCH
	}
	asset, err := source.Program(ctx, "helm", version, arch, pinned("helm", version, arch))
	if err != nil {
		return nil, err
	}
	archive, err := source.File(ctx, asset)
	if err != nil {
		return nil, err
	}
	dir, remove, err := source.Scratch()
	if err != nil {
		return nil, err
	}
	h := &Helm{dir: dir, program: filepath.Join(dir, platform, "helm"), remove: remove}
	found, err := assets.Unpack(archive, dir, func(member string) bool { return member == platform+"/helm" })
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("the archive of %s has no %s/helm; check that the mirror serves upstream's file", asset, platform)
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close removes the program.
func (h *Helm) Close() { h.remove() }

// Release is what rendering depends on.
type Release struct {
	Namespace, Name string
	Archive, Values []byte
	Kubernetes      string
	// Kinds are served beside Kubernetes's own, as in [Found.Kinds].
	Kinds []string
}

// Render returns the YAML of what installing a release would make, with its hooks and without its tests.
func (h *Helm) Render(ctx context.Context, r Release) ([]byte, error) {
	chart := filepath.Join(h.dir, "chart.tgz")
	if err := os.WriteFile(chart, r.Archive, 0o600); err != nil {
		return nil, err
	}
	// A placeholder for a secret need not fit the chart's schema.
	args := []string{"template", "--namespace=" + r.Namespace, "--values=-", "--kube-version=" + r.Kubernetes, "--include-crds", "--skip-tests", "--skip-schema-validation"}
	for _, kind := range r.Kinds {
		args = append(args, "--api-versions="+kind)
	}
	return run(ctx, r.Values, h.program, append(args, "--", r.Name, chart)...)
}
