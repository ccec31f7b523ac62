package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// Folder is a [Shelf] on this machine. It is made by the first Put, and serves one Put at a time.
type Folder string

func (f Folder) String() string { return string(f) }

// Path implements [Shelf].
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// List implements [Shelf]. It leaves out hidden files, which those being written are.
func (f Folder) List(context.Context) (files []File, err error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		file := File{Name: entry.Name()}
		if info, err := os.Stat(f.Path(file.Name)); err == nil {
			file.Size = info.Size()
		}
		files = append(files, file)
	}
	return files, nil
}

// Open implements [Shelf].
func (f Folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.Path(name))
}

// Put implements [Shelf].
func (f Folder) Put(_ context.Context, name string, write func(io.Writer) error) (int64, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return 0, err
	}
	size, err := atomicfile.Stream(f.Path(name), write)
	if err != nil {
		_ = os.Remove(string(f)) // if it is empty
	}
	return size, err
}

// Remove implements [Shelf].
func (f Folder) Remove(_ context.Context, name string) error {
	if err := os.Remove(f.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
