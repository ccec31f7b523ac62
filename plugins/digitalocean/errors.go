package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const tokenHelp = "run `doctl auth init`, or make a token in DigitalOcean's control panel, under API > Tokens"

const (
	statusUnauthorized = 401
	statusForbidden    = 403
	statusConflict     = 409
)

var api = sdk.API{Endpoint: "api", Explain: explain}

// explain goes by the message, since nearly every refusal has the same status and code.
func explain(reply sdk.Response, err *abi.Error) {
	var body struct{ ID, Message string }
	// What a proxy on the way answers stays as the SDK has quoted it.
	if json.Unmarshal(reply.Body, &body) != nil || body.Message == "" {
		return
	}
	err.Message = fmt.Sprintf("%s (%s)", strings.TrimSuffix(body.Message, "."), body.ID)
	message := strings.ToLower(body.Message)
	says := func(words string) bool { return strings.Contains(message, words) }
	switch {
	case err.Class == abi.ErrorRetry:
	case reply.Status == statusUnauthorized:
		err.Mend = "check DIGITALOCEAN_ACCESS_TOKEN or cloud.token_file, or " + tokenHelp
	case says("limit") && (says("exceed") || says("reached")), says("maximum allowed number"):
		err.Class, err.Mend = abi.ErrorCapacity, "ask for a higher limit in the control panel, under Settings, or lower a count; then apply again"
	case says("size is not available"), says("size is unavailable"), says("size is currently restricted"), says("capacity"):
		err.Class, err.Mend = abi.ErrorCapacity, "apply again later, or choose another type for the pool"
	case says("invalid image"), says("invalid size"), says("no longer available"):
		err.Mend = "if DigitalOcean has retired the pool's type or image, set another, and apply will replace its machines"
	case says("key is already in use"):
		err.Mend = "the cluster's key has been renamed: delete it under Settings > Security, and apply again"
	case says("invalid key identifiers"), says("pending event"), says("vpc with members"), says("previous actions"), reply.Status == statusConflict:
		// A new key takes some seconds to be known, a deleted droplet to leave its VPC, and a load balancer to take in a change.
		err.Class = abi.ErrorRetry
	case reply.Status == statusForbidden:
		err.Mend = "use a token with full access, or with the scopes that docs/digitalocean.md lists"
	}
}
