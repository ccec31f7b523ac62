// Package atomicfile writes files so that a kill, a full disk or a power cut
// leaves either the old content or the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces the file at path. It keeps the owner, as far as the caller may.
func Write(path string, data []byte, mode fs.FileMode) error {
	return place(path, data, mode, os.Rename)
}

// Create is like Write, but fails with [fs.ErrExist] if the file exists.
func Create(path string, data []byte, mode fs.FileMode) error {
	return place(path, data, mode, os.Link)
}

// Sweep removes what killed writers of path left. No writer may be at work.
func Sweep(path string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix(path)) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

// The dot hides the file from programs that watch the folder, such as the kubelet.
func scratchPrefix(path string) string { return "." + filepath.Base(path) + ".tmp-" }

func place(path string, data []byte, mode fs.FileMode, publish func(from, to string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), scratchPrefix(path))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	keepOwner(path, file)
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := publish(file.Name(), path); err != nil {
		return err
	}
	// Not every system can sync a folder, and the file is whole either way.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
