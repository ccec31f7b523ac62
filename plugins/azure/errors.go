package main

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// fault is Azure's account of a refusal, or of an operation that has failed.
type fault struct {
	Code    string  `json:"code"`
	Message string  `json:"message"`
	Details []fault `json:"details"`
}

const newerImage = "set image to a version that is on offer, or take the newest with `slipway replace --refresh-image`"

var (
	// passing are the codes of what another try may get past. The last line is for what is too
	// new to be known everywhere, since the model has found all that is the user's.
	passing = strings.Fields(`PreconditionFailed RetryableError RetryableErrorDueToAnotherOperation AnotherOperationInProgress
		CanceledAndSupersededDueToAnotherOperation OperationPreempted ReferencedResourceNotProvisioned NicReservedForAnotherVm
		InternalServerError InternalExecutionError InternalOperationError NetworkingInternalOperationError
		PrincipalNotFound ResourceGroupNotFound InvalidResourceReference FailedIdentityOperation`)
	soldOut = strings.Fields(`SkuNotAvailable AllocationFailed ZonalAllocationFailed OverconstrainedAllocationRequest OverconstrainedZonalAllocationRequest`)
	inUse   = strings.Fields(`InUseSubnetCannotBeDeleted InUseNetworkSecurityGroupCannotBeDeleted NicInUse PublicIPAddressCannotBeDeleted PublicIPAddressInUse
		CannotDeleteNatGatewayAssociatedToSubnet`)
	mends = map[string]string{
		"AuthorizationFailed":                  "give the identity the roles that Slipway's page on Azure lists",
		"LinkedAuthorizationFailed":            "give the identity a role on that other resource too",
		"InvalidAuthenticationToken":           loginHelp,
		"SubscriptionNotFound":                 "check cloud.subscription; `az account list` shows yours",
		"MissingSubscriptionRegistration":      "register it with `az provider register --namespace`, and run the command again",
		"RequestDisallowedByPolicy":            "change the file so that it meets the policy, or ask for an exemption",
		"ScopeLocked":                          "remove the lock, and run the command again",
		"RoleAssignmentExists":                 "delete that assignment, so that Slipway can make its own",
		"ImageVersionDeprecated":               newerImage,
		"PlatformImageNotFound":                newerImage,
		"MarketplacePurchaseEligibilityFailed": "accept the image's terms with `az vm image terms accept`, or choose another image",
		"SubnetIsFull":                         "use fewer machines, or a new cluster with a larger network.nodes",
	}
)

func explainReply(reply sdk.Response, err *abi.Error) {
	var body struct {
		Error fault `json:"error"`
	}
	if json.Unmarshal(reply.Body, &body) == nil && body.Error.Code != "" {
		body.Error.explain(err)
	}
}

// explain puts Azure's words into an error, and classes it by them.
func (f fault) explain(err *abi.Error) {
	err.Message = f.Message + " (" + f.Code + ")"
	for _, detail := range f.Details {
		if detail.Message != f.Message {
			err.Message += " " + detail.Message
		}
	}
	switch {
	case slices.Contains(passing, f.Code):
		err.Class = abi.ErrorRetry
	case slices.Contains(soldOut, f.Code):
		err.Class, err.Mend = abi.ErrorCapacity, "apply again later, or choose another type or other zones"
	case strings.Contains(f.Code, "QuotaExceeded"), strings.HasSuffix(f.Code, "LimitReached"), f.Code == "OperationNotAllowed" && strings.Contains(f.Message, "quota"):
		err.Class, err.Mend = abi.ErrorCapacity, "ask for a higher quota in the portal, or make the cluster smaller, and apply again"
	case slices.Contains(inUse, f.Code) && f.userIsGoing():
		err.Class = abi.ErrorRetry
	case slices.Contains(inUse, f.Code):
		err.Mend = "delete or detach that, and run the command again"
	case err.Class == abi.ErrorForbidden:
		err.Mend = cmp.Or(mends[f.Code], "check the identity and its roles; to log in, "+loginHelp)
	default:
		err.Mend = mends[f.Code]
	}
}

// userIsGoing tells a user of a resource that Azure has yet to forget from one that stays.
func (f fault) userIsGoing() bool {
	for word := range strings.FieldsSeq(strings.ReplaceAll(f.Message, ",", " ")) {
		if url, ok := locate(strings.TrimRight(word, ".:")); ok && strings.HasPrefix(word, "/subscriptions/") {
			user, err := fetch[resource[provisioning]](url)
			if err == nil && (user == nil || user.Properties.State == deleting) {
				return true
			}
		}
	}
	return false
}
