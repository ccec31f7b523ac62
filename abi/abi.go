// Package abi is the wire contract between Slipway and its plugins.
//
// A plugin is an Extism module. Each export takes one JSON request and answers
// with one [Envelope]. The contract grows only by adding: both sides ignore
// fields that they do not know, and whatever must not be ignored is named in
// [Manifest.Supports] or [Manifest.Requires].
package abi

import "encoding/json"

// Version is the version of the contract that this package describes.
const Version = 1

// The functions that a plugin exports.
const (
	ExportDescribe  = "describe"  // no input → [Manifest]
	ExportValidate  = "validate"  // [ValidateRequest] → [ValidateResponse]
	ExportModel     = "model"     // [ModelRequest] → [ModelResponse]
	ExportObserve   = "observe"   // [ObserveRequest] → [ObserveResponse]
	ExportCreate    = "create"    // [WriteRequest] → [WriteResponse]
	ExportUpdate    = "update"    // [WriteRequest] → [WriteResponse]
	ExportDelete    = "delete"    // [WriteRequest] → [WriteResponse]
	ExportPoll      = "poll"      // [PollRequest] → [PollResponse]
	ExportBootstrap = "bootstrap" // [BootstrapRequest] → [BootstrapResponse]
	ExportEndpoint  = "endpoint"  // [EndpointRequest] → [EndpointResponse]
	ExportCCM       = "ccm"       // [CCMRequest] → [CCMResponse]
	ExportAddons    = "addons"    // [AddonsRequest] → [AddonsResponse]
)

// Envelope is the answer to every call. Exactly one of its fields is set.
type Envelope struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// ErrorClass tells the host what to do about an [Error].
type ErrorClass string

// The classes of error. The host treats one that it does not know as fatal.
const (
	// ErrorRetry may pass: the host backs off and calls again.
	ErrorRetry ErrorClass = "retry"
	// ErrorCapacity is an exhausted quota or a sold-out type. It is not retried.
	ErrorCapacity ErrorClass = "capacity"
	// ErrorForbidden is the cloud's refusal of a caller who lacks a permission.
	// It is fatal, except for reading a resource whose lifecycle is "warn".
	ErrorForbidden ErrorClass = "forbidden"
	// ErrorFatal is any other failure.
	ErrorFatal ErrorClass = "fatal"
)

// Error is a failure that crosses the boundary, in either direction.
type Error struct {
	Class ErrorClass `json:"class"`
	// Message gives the cause, in the cloud's own words where there are any.
	Message string `json:"message"`
	// Mend says what the user can do about it.
	Mend string `json:"mend,omitempty"`
	// RetryAfterMS is the least time to wait before a retry.
	RetryAfterMS int64 `json:"retry_after_ms,omitempty"`
}

// Error returns the message, and then any mend.
func (e *Error) Error() string {
	if e.Mend == "" {
		return e.Message
	}
	return e.Message + "; " + e.Mend
}
