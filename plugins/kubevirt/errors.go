package main

import (
	"encoding/json"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	endpointName = "infrastructure"

	overQuota = "exceeded quota"
	quotaMend = "have the namespace's ResourceQuota raised, or ask for less, and run the command again"
)

// Statuses of HTTP. Package net/http would add a megabyte to the module.
const unauthorized, forbidden, notFound, conflict, gone = 401, 403, 404, 409, 410

var api = sdk.API{Endpoint: endpointName, Explain: explain}

// status is how Kubernetes refuses a request.
type status struct {
	Message  string
	Reason   string
	Metadata struct{ Continue string }
	Details  struct{ Name string }
}

func statusOf(reply sdk.Response) (s status) {
	_ = json.Unmarshal(reply.Body, &s) // a gateway's reply is no status
	return s
}

func explain(reply sdk.Response, err *abi.Error) {
	s := statusOf(reply)
	if s.Message != "" {
		err.Message = s.Message
	}
	switch {
	case reply.Status == unauthorized:
		err.Mend = "the infrastructure cluster does not accept the kubeconfig's login, so get a new one"
	case reply.Status == forbidden && strings.Contains(s.Message, overQuota):
		err.Class, err.Mend = abi.ErrorCapacity, quotaMend
	case reply.Status == forbidden && strings.Contains(s.Message, " cannot "):
		err.Mend = "check cloud.namespace and the kubeconfig's context, and give that user the Role of docs/kubevirt.md"
	case reply.Status == notFound && s.Details.Name == "":
		err.Mend = "check the kubeconfig's context, and that KubeVirt and CDI are installed in that cluster"
	case s.Reason == "AlreadyExists":
		err.Mend = "it lacks this cluster's labels, so put those back or delete it"
	case s.Reason == "Conflict":
		// Another has written to the object, or to the quota that counts it.
		err.Class = abi.ErrorRetry
	}
}
