package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// microversion is Stein's, the first with which a root volume has a type.
const microversion = "compute 2.67"

var (
	nova    = sdk.API{Endpoint: "compute", Explain: explain, Header: map[string]string{"OpenStack-API-Version": microversion}}
	neutron = sdk.API{Endpoint: "network", Explain: explain}
	glance  = sdk.API{Endpoint: "image", Explain: explain}
	octavia = sdk.API{Endpoint: "load-balancer", Explain: explain}
	cinder  = sdk.API{Endpoint: "block-storage", Explain: explain}
)

const (
	statusBadRequest   = 400
	statusUnauthorized = 401
	statusForbidden    = 403
	statusNotFound     = 404
	statusConflict     = 409
)

const quotaMend = "ask the cloud's operator for a higher quota, or lower a count; then apply again"

// remedies know a fault by its words, since one status has many meanings: a quota
// is 403, 409 or 413, and 409 is also a lock that will pass. The first that fits counts.
var remedies = []struct {
	words string
	class abi.ErrorClass
	mend  string
}{
	{"Quota exceeded for resources: ['floatingip']", abi.ErrorCapacity, "ask the cloud's operator for more floating IPs, and apply again; a cluster made with network.private needs only two"},
	{"Quota exceeded", abi.ErrorCapacity, quotaMend},
	{"Quota has been met", abi.ErrorCapacity, quotaMend},
	{"LimitExceeded", abi.ErrorCapacity, quotaMend},
	{"ExceedsAvailableQuota", abi.ErrorCapacity, quotaMend},
	{"No valid host", abi.ErrorCapacity, "apply again later, or choose another type or other zones for the pool"},
	{"IpAddressGenerationFailure", abi.ErrorCapacity, "free some of that network's addresses, or lower a count; then apply again"},
	{"ExternalIpAddressExhausted", abi.ErrorCapacity, "ask the cloud's operator for more addresses; then apply again"},
	{"ExternalGatewayForFloatingIPNotFound", abi.ErrorFatal, "connect the subnet to a router whose gateway is in cloud.external_network"},
	{"is immutable and cannot be updated", abi.ErrorRetry, ""},
	{"Invalid state PENDING_", abi.ErrorRetry, ""},
	{"is locked", abi.ErrorFatal, "unlock it with `openstack server unlock`, and run the command again"},
	{"does not support a requested", abi.ErrorFatal, "destroy the cluster, and make it with another cloud.load_balancer_provider"},
	{"is not supported by the API", abi.ErrorFatal, "use a cloud that runs OpenStack Stein or later"},
}

func explain(reply sdk.Response, err *abi.Error) {
	// What a proxy on the way answers stays as the SDK has quoted it.
	if message := messageIn(reply.Body); message != "" {
		err.Message = fmt.Sprintf("%s (status %d)", message, reply.Status)
	}
	switch reply.Status {
	case statusBadRequest:
		if text := strings.ToLower(err.Message); strings.Contains(text, "flavor") || strings.Contains(text, "image") {
			err.Mend = "if the cloud has retired the flavor or the image, or the two do not suit each other, give the ID of another in the cluster file"
		}
	case statusUnauthorized:
		err.Mend = "the service refuses a token that is new, so ask the cloud's operator"
	case statusForbidden:
		err.Mend = "log in with the project's member role, and for Octavia with load-balancer_member if the cloud has that"
	}
	remedy(err)
}

func remedy(err *abi.Error) {
	for _, r := range remedies {
		if strings.Contains(err.Message, r.words) {
			err.Class, err.Mend = r.class, r.mend
			return
		}
	}
}

// messageIn reads Octavia's faultstring, or the one object that the other services
// put their message in, each under a name of its own.
func messageIn(body []byte) string {
	var members map[string]json.RawMessage
	var message string
	if json.Unmarshal(body, &members) != nil || json.Unmarshal(members["faultstring"], &message) == nil {
		return message
	}
	for _, raw := range members {
		var fault struct{ Type, Message string }
		if json.Unmarshal(raw, &fault) == nil && fault.Message != "" {
			message = cmp.Or(message, strings.TrimPrefix(fault.Type+": "+fault.Message, ": "))
		}
	}
	return message
}

// says reports whether err has the words.
func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// some lists the first of many names.
func some(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
