package main

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/bundle"
)

// part is a manifest entry, less its hash, and the cached file that goes there.
type part struct {
	bundle.File
	from artifact
}

// assemble brings the bundle in dir up to date. It works in place and leaves unchanged files alone, so that a rerun
// does not disturb an apply that is reading them. It deletes only what the previous manifest listed.
func assemble(dir string, parts []part) error {
	manifest := bundle.Manifest{Format: bundle.Format}
	for _, p := range parts {
		p.SHA256 = p.from.sha256
		manifest.Files = append(manifest.Files, p.File)
		if err := place(p.from.path, filepath.Join(dir, p.Path)); err != nil {
			return err
		}
	}
	if previous, err := bundle.Read(dir); err == nil {
		for _, old := range previous.Files {
			if slices.ContainsFunc(parts, func(p part) bool { return p.Path == old.Path }) {
				continue
			}
			if err := os.Remove(filepath.Join(dir, old.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	data, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, bundle.ManifestName)
	if err := os.WriteFile(path+".partial", append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

// place makes to a hard link to from or, across file systems, a copy.
func place(from, to string) error {
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	if existing, err := os.Stat(to); err == nil && os.SameFile(source, existing) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	partial := to + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if os.Link(from, partial) != nil {
		if err := copyFile(from, partial, source.Mode()); err != nil {
			return err
		}
	}
	return os.Rename(partial, to)
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
