//go:build !linux

package localcloud

import (
	"errors"

	"github.com/slipway/slipway/internal/localapi"
)

// unsupported fails the check that precedes every other method.
type unsupported struct{ localapi.Backend }

func newBackend(Options) localapi.Backend { return unsupported{} }

func (unsupported) Check() error {
	return errors.New("the local cloud needs Linux; run Slipway with sudo in a Linux virtual machine, or choose another provider")
}
