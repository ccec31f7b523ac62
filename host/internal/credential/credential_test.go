package credential

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// Package capability tests the schemes themselves, by the requests that arrive.

func TestCheck(t *testing.T) {
	keys := []abi.ConfigKey{{Name: "token_file", Type: abi.TypeSecretFile}, {Name: "readable", Type: abi.TypeFile}}
	for want, declared := range map[string]abi.Credential{
		"<nil>":                      {Scheme: abi.SchemeBearer, FileKey: "token_file", Env: []string{"ACME_TOKEN"}},
		"no scheme":                  {Scheme: "later"},
		"takes no env":               {Scheme: abi.SchemeAWS, Env: []string{"ACME_TOKEN"}},
		"needs a file_key or env":    {Scheme: abi.SchemeBearer},
		"of type secret_file":        {Scheme: abi.SchemeBearer, FileKey: "readable"},
		"takes no header":            {Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}, Header: "X-Key"},
		"needs the name of a header": {Scheme: abi.SchemeHeader, Env: []string{"ACME_TOKEN"}, Header: "X-Key", Prefix: "a\nb"},
		"cannot read the settings":   {Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}, Tool: "../.ssh/id_ed25519"},
		"of type file":               {Scheme: abi.SchemeBearer, Env: []string{"ACME_TOKEN"}, CAKey: "token_file"},
		"OS_PASSWORD is for":         {Scheme: abi.SchemeBearer, Env: []string{"OS_PASSWORD"}},
		"in upper case":              {Scheme: abi.SchemeBearer, Env: []string{"slipway_key"}},
		"SLIPWAY_KEY is for the":     {Scheme: abi.SchemeBearer, Env: []string{"SLIPWAY_KEY"}},
		"AWS_SESSION_TOKEN is for ":  {Scheme: abi.SchemeBearer, Env: []string{"AWS_SESSION_TOKEN"}},
	} {
		if err := Check(declared, keys); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gave %v, want %q", declared, err, want)
		}
	}
}

func TestASchemeHasOnlyItsOwnParts(t *testing.T) {
	for scheme, part := range map[abi.Scheme]abi.SecretPart{abi.SchemeBearer: abi.PartSecretAccessKey, abi.SchemeAWS: "session_token"} {
		if _, err := New(abi.Credential{Scheme: scheme}, Options{}).Part(t.Context(), part); !strings.Contains(fmt.Sprint(err), "has no part") {
			t.Errorf("%s of %s gave %v", part, scheme, err)
		}
	}
}

func TestALoginsErrorDoesNotQuoteWhatAProgramPrinted(t *testing.T) {
	printed := errors.New("oauth2/google/externalaccount: unable to parse\nResponse: a-bare-token")
	if words := refusalWords(printed); strings.Contains(words, "a-bare-token") || !strings.Contains(words, "unable to parse") {
		t.Errorf("got %q", words)
	}
}
