//go:build !wasip1

package sdk

import "github.com/slipway/slipway/abi"

// exchange is a variable so that this package's tests can play the host.
var exchange = func(function string, _ []byte) []byte {
	return mustMarshal(abi.Envelope{Error: &abi.Error{
		Class:   abi.ErrorFatal,
		Message: "the host's " + function + " function exists only in the sandbox",
		Mend:    "build the plugin with GOOS=wasip1 GOARCH=wasm",
	}})
}
