//go:build !wasip1

package sdk

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/native"
)

func init() {
	native.Serve = func(export string, input []byte) []byte { return registered.serve(export, input) }
}

// exchange is a variable so that this package's tests can play the host.
var exchange = func(function string, block []byte) []byte {
	if native.Exchange != nil {
		return native.Exchange(function, block)
	}
	return mustMarshal(abi.Envelope{Error: &abi.Error{
		Class:   abi.ErrorFatal,
		Message: "the host's " + function + " function exists only in the sandbox",
		Mend:    "build the plugin with GOOS=wasip1 GOARCH=wasm, or call it through package plugintest",
	}})
}
