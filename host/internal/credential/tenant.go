package credential

import (
	"errors"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// PublicHosts returns the hosts of a cloud's own that a scheme goes to, and that no manifest shows.
func PublicHosts(scheme abi.Scheme) (hosts []string) {
	switch scheme {
	case abi.SchemeGoogle:
		return []string{"oauth2.googleapis.com", "accounts.google.com", "iamcredentials.googleapis.com", "sts.googleapis.com"}
	case abi.SchemeAzure:
		for _, cloud := range azureClouds {
			hosts = append(hosts, strings.TrimPrefix(cloud.authority, "https://"), strings.TrimPrefix(cloud.manager, "https://"))
		}
	}
	return hosts
}

// Refusal returns any [outside.Refusal] in an error as a failure that is not tried again, and else nil.
func Refusal(err error) *abi.Error {
	refusal, ok := errors.AsType[*outside.Refusal](err)
	if !ok {
		return nil
	}
	return &abi.Error{Class: abi.ErrorFatal, Message: strings.TrimPrefix(refusal.Key+": ", ": ") + refusal.Message, Mend: refusal.Mend}
}

func refuseLogin(w outside.World, key, message, mend string) error {
	return Refusal(w.Refuse(outside.Refusal{Reason: outside.CredentialNotAllowed, Key: key, Message: message, Mend: mend}))
}

// unreadable is the failure to read a file, which a setting names.
func unreadable(err error, what, mend string) error {
	if refusal := Refusal(err); refusal != nil {
		refusal.Message = "reading " + what + ": " + refusal.Message
		return refusal
	}
	return fatal(mend, "reading %s: %v", what, err)
}
