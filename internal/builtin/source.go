//go:build !embedded

package builtin

import "github.com/slipway/slipway/internal/builtin/gobuild"

func load(target gobuild.Target) ([]byte, error) { return target.Build() }

func stored(target gobuild.Target) ([]byte, error) { return target.Build() }
