package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const tokenHelp = `make a "Read & Write" token in the Hetzner Console, under the project's Security > API tokens`

const statusConflict = 409

var api = sdk.API{
	Endpoint: "api",
	Explain: func(reply sdk.Response, err *abi.Error) {
		var body struct{ Error apiError }
		// What a proxy on the way answers stays as the SDK has quoted it.
		if json.Unmarshal(reply.Body, &body) == nil && body.Error.Code != "" {
			body.Error.explain(err)
		}
	},
}

// apiError is how a request or an action failed.
type apiError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Details struct {
		Fields []struct {
			Name     string   `json:"name"`
			Messages []string `json:"messages"`
		} `json:"fields"`
		Limits []struct {
			Name string `json:"name"`
		} `json:"limits"`
	} `json:"details"`
}

// explain goes by the code, since one status has many meanings: 403 is also an
// exhausted quota, and 409 also a lock.
func (e apiError) explain(err *abi.Error) {
	notes := []string{e.Code}
	for _, field := range e.Details.Fields {
		notes = append(notes, strings.Join(append([]string{field.Name}, field.Messages...), ": "))
	}
	for _, limit := range e.Details.Limits {
		notes = append(notes, limit.Name)
	}
	err.Message = fmt.Sprintf("%s (%s)", e.Message, strings.Join(notes, ", "))

	switch e.Code {
	case "unauthorized":
		err.Class, err.Mend = abi.ErrorForbidden, "check HCLOUD_TOKEN or cloud.token_file, or "+tokenHelp
	case "forbidden", "token_readonly":
		err.Class, err.Mend = abi.ErrorForbidden, tokenHelp
	case "resource_limit_exceeded":
		err.Class, err.Mend = abi.ErrorCapacity, "ask for a higher limit in the Hetzner Console, under Limits, or lower a count; then apply again"
	case "resource_unavailable", "placement_error":
		err.Class, err.Mend = abi.ErrorCapacity, "apply again later, or choose another type or other zones for the pool"
	case "no_subnet_available":
		err.Class, err.Mend = abi.ErrorCapacity, "free some addresses of the subnet, or lower a count; then apply again"
	case "invalid_input", "invalid_server_type", "not_found":
		if strings.Contains(err.Message, "image") || strings.Contains(err.Message, "server_type") {
			err.Mend = "if Hetzner has retired the pool's type or image, set another, and apply will replace its machines"
		}
	case "protected":
		err.Class, err.Mend = abi.ErrorFatal, "lift its protection in the Hetzner Console, and run the command again"
	case "maintenance":
		err.Class, err.Mend = abi.ErrorFatal, "see status.hetzner.com, and run the command again when that is over"
	case "resource_locked":
		err.Class, err.Mend = abi.ErrorFatal, "ask Hetzner's support to unlock it"
	case "rate_limit_exceeded":
		err.Class, err.RetryAfterMS = abi.ErrorRetry, max(err.RetryAfterMS, 1000) // the budget gains a request a second
	case "locked", "conflict", "resource_in_use", "timeout", "bad_gateway":
		err.Class = abi.ErrorRetry
	case "server_already_attached", "load_balancer_already_attached", "firewall_already_applied", "target_already_defined", "source_port_already_used":
		// An action whose reply was lost has done it, as the next attempt will see.
		err.Class = abi.ErrorRetry
	}
}

// isServiceError holds for the code that Hetzner gives to lasting and passing faults
// alike, so that only the caller can tell what to do.
func isServiceError(err error) bool {
	return err != nil && strings.Contains(err.Error(), " (service_error)")
}

// retryIfMissing is for a write that names what was made a moment ago. What has a
// mend will not come right by waiting.
func retryIfMissing(err error) error {
	if cause, ok := errors.AsType[*abi.Error](err); ok && sdk.IsNotFound(err) && cause.Mend == "" {
		return sdk.Retry("%s", cause.Message)
	}
	return err
}
