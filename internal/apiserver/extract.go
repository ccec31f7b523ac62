//go:build linux

package apiserver

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/slipway/slipway/internal/bundle"
)

const bundleVariable = "SLIPWAY_BUNDLE"

// bundleDir is read at the start, since tests hide the variable from Slipway.
var bundleDir = os.Getenv(bundleVariable)

// images returns the bundle's images of a program, of which there is at least one.
func images(t testing.TB, name string) []bundle.File {
	t.Helper()
	if bundleDir == "" {
		t.Fatal(bundleVariable + " is not set; run this test by `make e2e` or `make conformance`")
	}
	manifest, err := bundle.Read(bundleDir)
	check(t, err)
	found := slices.DeleteFunc(manifest.Files, func(f bundle.File) bool { return f.Kind != bundle.Image || f.Name != name })
	if len(found) == 0 {
		t.Fatalf("the bundle has no image of %s; remake it with `make bundle`", name)
	}
	return found
}

// EtcdPrograms returns the path of each etcd in the bundle, by its version.
func EtcdPrograms(t testing.TB) map[string]string {
	t.Helper()
	programs := map[string]string{}
	for _, image := range images(t, "etcd") {
		programs[image.Version] = filepath.Join(t.TempDir(), "etcd")
		check(t, extract(image, programs[image.Version]))
	}
	return programs
}

// extract copies a program out of its image, whose one layer is not compressed.
func extract(from bundle.File, to string) error {
	name := from.Name
	file, err := os.Open(filepath.Join(bundleDir, from.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	for image := tar.NewReader(file); ; {
		if _, err := image.Next(); err != nil {
			return fmt.Errorf("looking for %s in %s: %w", name, file.Name(), err)
		}
		layer := tar.NewReader(image)
		for entry, err := layer.Next(); err == nil; entry, err = layer.Next() { // most members are no tar
			if entry.Name == "usr/local/bin/"+name {
				return save(to, layer)
			}
		}
	}
}

func save(path string, content io.Reader) error {
	// A process forked meanwhile would hold the file open, and make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
