// Command generate builds the plugins and the node agent, and compresses them
// into internal/builtin/blobs for the build tag "embedded".
package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

func main() {
	var targets []gobuild.Target
	for _, name := range gobuild.Plugins {
		targets = append(targets, gobuild.Plugin(name))
	}
	for _, goarch := range gobuild.AgentArchs {
		targets = append(targets, gobuild.Agent(goarch))
	}
	root, err := gobuild.Root()
	if err == nil {
		err = generate(root, filepath.Join(root, "internal", "builtin", "blobs"), targets)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// generate leaves each target in dir, both plain and as a .zst. The plain one
// is what spares Go the link next time.
func generate(root, dir string, targets []gobuild.Target) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		file := strings.TrimSuffix(entry.Name(), ".zst")
		if !slices.ContainsFunc(targets, func(t gobuild.Target) bool { return t.File == file }) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(4)
	for _, target := range targets {
		group.Go(func() error {
			content, err := target.BuildIn(root, dir)
			if err != nil {
				return err
			}
			return pack(filepath.Join(dir, target.File+".zst"), content)
		})
	}
	return group.Wait()
}

// pack compresses content into path, unless that is what path holds.
func pack(path string, content []byte) error {
	if packed, err := os.ReadFile(path); err == nil {
		if old, err := zstd.DecodeTo(nil, packed); err == nil && bytes.Equal(old, content) {
			return nil
		}
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", encoder.EncodeAll(content, nil), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
