package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const loginHelp = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file"

const statusConflict = 409

var (
	compute  = sdk.API{Endpoint: "compute", Explain: explainReply}
	iam      = sdk.API{Endpoint: "iam", Explain: explainReply}
	projects = sdk.API{Endpoint: "cloudresourcemanager", Explain: explainReply}
)

// explainReply reads both of Google's forms of error: Compute's, which gives a
// reason, and that of the newer APIs, which give a status.
func explainReply(reply sdk.Response, err *abi.Error) {
	type reason struct{ Reason string }
	var body struct {
		Error struct {
			Message, Status string
			Errors, Details []reason
		}
	}
	// What a proxy on the way answers stays as the SDK has quoted it.
	if json.Unmarshal(reply.Body, &body) != nil || body.Error.Message == "" {
		return
	}
	e := body.Error
	if err.Class == abi.ErrorForbidden {
		err.Mend = "check cloud.project, and give the identity that runs Slipway the roles that docs/gcp.md lists"
	}
	explain(err, cmp.Or(append(e.Errors, e.Details...)...).Reason, e.Status, e.Message)
	if reply.Status == 401 {
		err.Mend = loginHelp
	}
}

// explain goes by the reason, since one status has many meanings: 403 is also a
// rate limit or an exhausted quota. An operation spells a reply's reason in upper case.
func explain(err *abi.Error, reason, status, message string) {
	reason = cmp.Or(reason, status)
	if err.Message = strings.Join(strings.Fields(message), " "); reason != "" {
		err.Message += " (" + reason + ")"
	}
	switch strings.ToLower(strings.ReplaceAll(reason, "_", "")) {
	case "ratelimitexceeded", "userratelimitexceeded", "resourceoperationrateexceeded",
		"resourcenotready", "aborted", "internalerror", "backenderror", "serviceunavailable":
		err.Class, err.Mend = abi.ErrorRetry, ""
	case "conditionnotmet": // a stale fingerprint, or a constraint of the organisation
		err.Class, err.Mend = abi.ErrorRetry, ""
		if strings.Contains(message, "constraints/") {
			err.Class, err.Mend = abi.ErrorFatal, "have the project exempted from that organisation policy, or change the cluster file to meet it"
		}
	case "quotaexceeded":
		err.Class, err.Mend = abi.ErrorCapacity, "ask for more under IAM & Admin > Quotas, or lower a count; then apply again"
	case "zoneresourcepoolexhausted", "zoneresourcepoolexhaustedwithdetails":
		err.Class, err.Mend = abi.ErrorCapacity, "apply again later, or choose another type or other zones for the pool"
	case "ipspaceexhausted", "ipspaceexhaustedwithdetails":
		err.Class, err.Mend = abi.ErrorCapacity, "free some addresses of the subnetwork, or lower a count; then apply again"
	case "resourceinusebyanotherresource":
		err.Class, err.Mend = abi.ErrorFatal, "delete or detach that, and run the command again"
	case "accessnotconfigured", "servicedisabled":
		err.Mend = "run `gcloud services enable compute.googleapis.com iam.googleapis.com cloudresourcemanager.googleapis.com`"
	}
	switch says := func(text string) bool { return strings.Contains(message, text) }; {
	case says("protected against deletion"):
		err.Mend = "lift its deletion protection, and run the command again"
	case says("/global/images/") && (says("not found") || says("obsolete")):
		err.Mend = "the pinned image has been withdrawn: run `slipway replace --refresh-image` for the pool, or set its image"
	case err.Class == abi.ErrorForbidden && says("iam.serviceAccounts.get"):
		err.Class = abi.ErrorRetry // IAM answers so for an account that was made or deleted a moment ago
	}
}

// retryIfNew is for a write that names the cluster's service account or role. The
// rest of Google Cloud takes up to a minute or so to learn of either.
func retryIfNew(cluster abi.Cluster, err error) error {
	cause, ok := errors.AsType[*abi.Error](err)
	if !ok || cause.Class != abi.ErrorFatal {
		return err
	}
	says := func(text string) bool { return strings.Contains(cause.Message, text) }
	if (says(accountID(cluster)+"@") || says(roleID(cluster))) && (says("not exist") || says("not found")) {
		return sdk.Retry("%s", cause.Message)
	}
	return err
}
