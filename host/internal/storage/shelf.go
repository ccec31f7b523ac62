// Package storage keeps files in a folder or in an S3 bucket.
package storage

import (
	"context"
	"io"
)

// Shelf holds files that are written once, and may be large. A name has no slash.
type Shelf interface {
	// String is the shelf's path or URL.
	String() string
	// Path is the path or URL that a file has, or would have.
	Path(name string) string
	// List returns the files in the order of their names.
	List(ctx context.Context) ([]File, error)
	// Open's error is [io/fs.ErrNotExist] if there is no such file.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Put makes a file of what write produces, which appears whole or not at all.
	Put(ctx context.Context, name string, write func(io.Writer) error) (size int64, err error)
	// Remove succeeds if there is no such file.
	Remove(ctx context.Context, name string) error
}

// File is an entry of a [Shelf].
type File struct {
	Name string
	Size int64
}
