package host

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/collect"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/bundle"
)

// programVersions has every program that a node may ever need with a version of Kubernetes.
func programVersions(s *state.State, kubernetes string) map[string]string {
	versions := map[string]string{"etcdutl": recipe.EtcdutlVersion(kubernetes)}
	for _, name := range append(recipe.Programs(abi.RoleControlPlane), "helm") {
		versions[name] = cmp.Or(s.Pins.Versions[name], kubernetes)
	}
	return versions
}

func (b *bundler) programTasks() []graph.Task {
	programs := map[string]assets.Asset{}
	for _, kubernetes := range versionsInUse(b.state) {
		for name, version := range programVersions(b.state, kubernetes) {
			for _, arch := range b.archs {
				program := assets.Asset{Name: name, Version: version, Arch: arch, SHA256: b.pinned(name, version, arch)}
				programs[program.String()] = program
			}
		}
	}
	var tasks []graph.Task
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		p := programs[name]
		tasks = append(tasks, graph.Task{Name: "add " + name, Run: func(ctx context.Context) error {
			entry := bundle.File{Kind: bundle.Program, Name: p.Name, Version: p.Version, Arch: p.Arch, SHA256: p.SHA256}
			return b.folder.Add(entry, collect.Copy(func() (string, error) {
				asset, err := b.source.Program(ctx, p.Name, p.Version, p.Arch, p.SHA256)
				if err != nil {
					return "", err
				}
				return b.source.File(ctx, asset)
			}))
		}})
	}
	return tasks
}
