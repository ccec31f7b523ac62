package main

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

// weighPlugins judges the modules that `make build` left for the CLI to carry.
func weighPlugins() (missed error) {
	for _, name := range gobuild.Plugins {
		info, err := os.Stat(filepath.Join("internal", "builtin", "blobs", gobuild.Plugin(name).File))
		if err != nil {
			return fmt.Errorf("%w; run `make build` first", err)
		}
		missed = errors.Join(missed, judge("megabytes in the plugin "+name, float64(info.Size())/1e6, 6))
	}
	return missed
}

func weighCLI(slipway string) error {
	file, err1 := os.Stat(slipway)
	build, err2 := buildinfo.ReadFile(slipway)
	if err := errors.Join(err1, err2); err != nil {
		return fmt.Errorf("%w; run `make build` first", err)
	}
	if !slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && slices.Contains(strings.Split(s.Value, ","), "embedded")
	}) {
		return fmt.Errorf("%s carries no plugins or agents; run `make build` first", slipway)
	}
	return judge("MiB in the CLI, with every plugin and both agents", float64(file.Size())/(1<<20), 100)
}
