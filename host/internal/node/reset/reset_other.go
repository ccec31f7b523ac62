//go:build !linux

package reset

import (
	"context"
	"errors"
)

// Run needs Linux.
func Run(context.Context) error { return errors.ErrUnsupported }
