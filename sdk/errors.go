package sdk

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
)

// Fatal returns an error that is not retried. The mend says what the user can do.
func Fatal(mend, format string, args ...any) error {
	return &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf(format, args...), Mend: mend}
}

// Retry returns an error after which the host backs off and calls again.
func Retry(format string, args ...any) error {
	return &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf(format, args...)}
}

// BlockedBy refuses a deletion because of the users that it names, which will not
// go away by themselves. With none it returns nil.
func BlockedBy(users []string) error {
	if len(users) == 0 {
		return nil
	}
	return Fatal("delete or detach that, and run the command again", "it is in use by %s", strings.Join(users, ", "))
}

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
	return Fatal("report this to the plugin's author", format, args...)
}
