//go:build !unix

package sandbox

import (
	"errors"
	"io/fs"
)

// Without mapping, a guest's memory is on Go's heap.
func mapMemory(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmapMemory([]byte) error { return nil }

// guarded relies on the access list that a user's cache folder inherits.
func guarded(fs.FileInfo) bool { return true }
