//go:build !linux

package routes

import (
	"errors"
	"net/netip"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

func configure(protocol.Routes, netip.Prefix, map[string]peer) error {
	return errors.New("nodes run Linux")
}
