package sdk

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
)

// classed turns err into what crosses the boundary. The text that wraps a
// classed error becomes part of its message, and its mend stays apart.
func classed(err error) *abi.Error {
	inner, ok := errors.AsType[*abi.Error](err)
	if !ok {
		return &abi.Error{Class: abi.ErrorFatal, Message: err.Error()}
	}
	out := *inner
	out.Message = strings.Replace(err.Error(), inner.Error(), inner.Message, 1)
	if out.Class == "" {
		out.Class = abi.ErrorFatal
	}
	return &out
}

// mistake is a fault in the plugin's own code.
func mistake(format string, args ...any) error {
	return &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf(format, args...), Mend: "report this to the plugin's author"}
}
