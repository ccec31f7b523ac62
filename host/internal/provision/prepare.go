package provision

import (
	"cmp"
	"context"
	"sync"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

func (m *member) reach(ctx context.Context) error {
	if m.Action == Init {
		return m.visit.reach(ctx, abi.ModeInit)
	}
	return m.visit.reach(ctx, abi.ModeJoin)
}

func (m *member) prepare(ctx context.Context) error {
	if m.Action == Init {
		m.headStart.Lock()
		defer m.headStart.Unlock()
	}
	if err := m.visit.install(ctx); err != nil {
		return err
	}
	if err := m.swapHostKey(ctx); err != nil {
		return err
	}
	if m.Action == SetUp {
		return m.setUpBastion(ctx)
	}
	return m.visit.prepare(ctx, m.note("prepare"), func() {
		if m.Action != Init && m.visit.Node.SharedKernel {
			m.headStart.RLock()
			m.headStart.RUnlock() //nolint:staticcheck // it only waits
		}
	})
}

// Prepare installs the programs and images of the version of Kubernetes that v.Node has.
func (v *Visit) Prepare(ctx context.Context, note func(string)) error {
	return v.prepare(ctx, note, func() {})
}

// prepare calls turn once the programs are at hand, before it sends any.
func (v *Visit) prepare(ctx context.Context, note func(string), turn func()) error {
	programs, err := v.programs(ctx, note)
	if err != nil {
		return err
	}
	plan, err := v.Node.Prepare(programs, v.images())
	if err != nil {
		return err
	}
	turn()
	if err := v.Run(ctx, plan, note); err != nil || v.run.Assets.Bundled() {
		return err
	}
	// A hash is pinned only once a file has matched it, so a wrong one does not stick.
	return v.run.State.Update(func(s *state.State) {
		if s.Pins.Checksums == nil {
			s.Pins.Checksums = map[string]string{}
		}
		for name, asset := range programs {
			s.Pins.Checksums[v.pin(s, name)] = asset.SHA256
		}
	})
}

func (v *Visit) images() []assets.Asset {
	return Images(v.run.Assets, v.Node, v.Arch)
}

func (m *member) setUpBastion(ctx context.Context) error {
	if err := m.visit.Run(ctx, m.visit.Node.Bastion(), m.note("prepare")); err != nil {
		return err
	}
	m.visit.Close()
	return m.State.Update(func(s *state.State) {
		m.Machine.NodeIP, m.Machine.Stage = m.visit.Node.NodeIP, state.Checked
		m.Machine.Setup = machineSummary(s, wanted(s), m.Machine.Machine)
	})
}

// version is the pinned one, for a program that is no part of Kubernetes.
func (v *Visit) version(s *state.State, program string) string {
	return cmp.Or(s.Pins.Versions[program], v.Node.Cluster.Kubernetes)
}

func (v *Visit) pin(s *state.State, program string) string {
	return program + "/" + v.version(s, program) + "/" + v.Arch
}

func (m *member) swapHostKey(ctx context.Context) error {
	if m.Machine.FirstHostKey == "" {
		return nil
	}
	key := pki.Key{Public: m.Machine.HostKey}
	m.State.View(func(s *state.State) { key.Private = s.Secrets.HostKeys[m.name].Final })
	if err := m.visit.Conn.Run(ctx, recipe.SwapHostKey(key), nil, m.note("prepare")); err != nil {
		return err
	}
	return m.State.Update(func(s *state.State) {
		m.Machine.FirstHostKey = ""
		delete(s.Secrets.HostKeys, m.name)
	})
}

// programs finds the node's programs, and downloads those that the host sends.
func (v *Visit) programs(ctx context.Context, note func(string)) (map[string]assets.Asset, error) {
	var mu sync.Mutex
	programs, source := map[string]assets.Asset{}, v.run.Assets
	group, ctx := fork.WithContext(ctx)
	for _, name := range recipe.Programs(v.machine.Role) {
		group.Go(func() error {
			var version, pinned string
			v.run.State.View(func(s *state.State) { version, pinned = v.version(s, name), s.Pins.Checksums[v.pin(s, name)] })
			asset, err := source.Program(ctx, name, version, v.Arch, pinned)
			if err != nil {
				return err
			}
			mu.Lock()
			programs[name] = asset
			mu.Unlock()
			if v.Node.PushAssets && !source.Bundled() {
				note("download " + asset.String())
				if _, err := source.File(ctx, asset); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return programs, group.Wait()
}
