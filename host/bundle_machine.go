package host

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/collect"
	"github.com/slipway/slipway/internal/bundle"
	"github.com/slipway/slipway/internal/machineimage"
)

// runsMachines reports whether the cluster's machines run on this one, from an image that Slipway provides.
func (c *Cluster) runsMachines() bool {
	return slices.ContainsFunc(c.module.Manifest().Permissions.Endpoints, func(endpoint abi.Endpoint) bool {
		return endpoint.Service == abi.FeatureLocalCloud && c.spec.Endpoints[endpoint.Name] == ""
	})
}

// addMachineImage prefers the image of the bundle that is in use, since the cluster's machines may have been made of it.
func (b *bundler) addMachineImage(ctx context.Context) error {
	if !b.runsMachines() {
		return nil
	}
	entry := bundle.File{Kind: bundle.MachineImage, Name: "machine-image", Version: machineimage.Version, Arch: runtime.GOARCH}
	scratch, remove, err := b.source.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	return b.folder.Add(entry, collect.Copy(func() (string, error) {
		if other, err := assets.Open(assets.Options{Bundle: b.named}); err == nil {
			if image, ok := other.MachineImage(entry.Arch); ok {
				if path, err := other.File(ctx, image); err == nil {
					return path, nil
				}
			}
		}
		return b.buildMachineImage(ctx, filepath.Join(scratch, "image.tar"))
	}))
}

func (b *bundler) buildMachineImage(ctx context.Context, path string) (string, error) {
	b.emit(Event{Task: surveyTask, Kind: EventWorking, Message: "building the machine image, which takes a few minutes"})
	var log strings.Builder
	err := machineimage.Build(ctx, path, &log)
	if lines := strings.Split(strings.TrimSpace(log.String()), "\n"); err != nil && log.Len() > 0 {
		err = fmt.Errorf("%w. Its output ends: %s", err, lines[len(lines)-1])
	}
	return path, err
}
