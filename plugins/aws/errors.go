package main

import (
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// refusal is an error that AWS gave a code.
type refusal struct {
	code  string
	cause error
}

func (r *refusal) Error() string { return r.cause.Error() }
func (r *refusal) Unwrap() error { return r.cause }

func codeOf(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	return ""
}

// unless drops an error that has one of the codes.
func unless(err error, codes ...string) error {
	if slices.Contains(codes, codeOf(err)) {
		return nil
	}
	return err
}

// unlessGone drops an error which says that something does not exist.
func unlessGone(err error) error {
	if isMissing(codeOf(err)) {
		return nil
	}
	return err
}

func isMissing(code string) bool {
	return strings.HasSuffix(code, "NotFound") || code == "NoSuchEntity"
}

// explain puts AWS's words and a class into err, and returns AWS's code. HTTP's
// status says little here: a throttle may be 400, and a sold-out type is 500.
func explain(action string, body []byte, err *abi.Error) string {
	code, message := element(string(body), "Code"), element(string(body), "Message")
	if code == "" {
		err.Message = action + ": " + err.Message
		return ""
	}
	// What follows is a kilobyte that only an administrator can decode.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	err.Message = fmt.Sprintf("%s: %s: %s", action, code, strings.TrimSuffix(message, "."))
	if class, mend := classify(action, code, message); class != "" {
		err.Class, err.Mend = class, mend
	}
	return code
}

// element returns the text of an error's element. A parser of XML would add a
// tenth to the module for this alone.
func element(document, name string) string {
	_, rest, _ := strings.Cut(document, "<"+name+">")
	text, _, _ := strings.Cut(rest, "</"+name+">")
	if raw, ok := strings.CutPrefix(text, "<![CDATA["); ok {
		text = strings.TrimSuffix(raw, "]]>")
	} else {
		text = html.UnescapeString(text)
	}
	return strings.Join(strings.Fields(text), " ")
}

const mendImage = "set image to one that this account can use in this region or, if the one that a name once found is gone, run `slipway replace --refresh-image` for the pool"

// classify returns no class where that of the HTTP status will do.
func classify(action, code, message string) (class abi.ErrorClass, mend string) {
	switch code {
	case "RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottled", "EC2ThrottledException", "PriorRequestNotComplete",
		"IncorrectState", "IncorrectInstanceState", "InvalidState", "InvalidTarget", "ResourceInUse", "VolumeInUse", "InvalidIPAddress.InUse",
		"DependencyViolation", "DeleteConflict", "ConcurrentModification", "ConcurrentTagAccess", "EntityTemporarilyUnmodifiable",
		"EntityAlreadyExists", "DuplicateListener", "InvalidSecurityGroup":
		return abi.ErrorRetry, ""
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "UnrecognizedClientException":
		return abi.ErrorFatal, "check the credentials with `aws sts get-caller-identity`, and that the account has this region enabled"
	case "ExpiredToken", "ExpiredTokenException", "RequestExpired":
		return abi.ErrorFatal, "renew the credentials, and check this computer's clock"
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		return abi.ErrorForbidden, "give these credentials the policy in docs/aws.md"
	case "OptInRequired", "PendingVerification", "Blocked":
		return abi.ErrorFatal, "settle this in AWS's console, and apply again"
	case "InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientAddressCapacity", "InsufficientVolumeCapacity":
		return abi.ErrorCapacity, "apply again later, or choose another type or other zones for the pool"
	case "InsufficientFreeAddressesInSubnet":
		return abi.ErrorCapacity, "free addresses in the subnet, or give the pool other zones"
	case "InvalidInstanceType", "Unsupported":
		return abi.ErrorFatal, "choose a type that `aws ec2 describe-instance-type-offerings` lists for the region"
	case "InvalidAMIID.NotFound", "InvalidAMIID.Malformed", "InvalidAMIID.Unavailable":
		return abi.ErrorFatal, mendImage
	case "InvalidGroup.Duplicate", "InvalidKeyPair.Duplicate":
		return abi.ErrorFatal, "apply again; if it has lost its slipway-* tags, put them back"
	case "OperationNotPermitted":
		if strings.HasPrefix(action, "Create") {
			return abi.ErrorFatal, "ask AWS's support to allow this for the account"
		}
		return abi.ErrorFatal, "if the resource is protected from deletion, lift that and run the command again"
	}
	switch {
	case strings.HasSuffix(code, "LimitExceeded"), strings.HasPrefix(code, "TooMany"):
		return abi.ErrorCapacity, "raise the quota in AWS's Service Quotas console, or free some of it, and apply again"
	case action == "AttachRolePolicy" && isMissing(code) && strings.HasPrefix(message, "Policy "):
		return abi.ErrorFatal, "correct control_plane_policies or worker_policies in [cloud]"
	// One service learns of what another has made only after some seconds.
	case isMissing(code), strings.Contains(message, "Invalid IAM Instance Profile"), strings.Contains(message, "no associated IAM Roles"),
		action == "CreateTargetGroup" && strings.Contains(message, "is not found"),
		strings.HasSuffix(action, "Route") && strings.Contains(message, "belong to different networks"),
		code == "InvalidSubnet" && strings.Contains(message, "no internet gateway"):
		return abi.ErrorRetry, ""
	}
	return "", ""
}
