package credential

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway/slipway/abi"
)

// members are those of a declaration that each scheme has a use for.
var members = map[abi.Scheme][]string{
	abi.SchemeBearer:     {"file_key", "env", "tool", "ca_key"},
	abi.SchemeHeader:     {"file_key", "env", "header", "prefix", "ca_key"},
	abi.SchemeBasic:      {"file_key", "env", "user_env", "ca_key"},
	abi.SchemeOAuth2:     {"file_key", "env", "user_env", "login", "scopes", "ca_key"},
	abi.SchemeSignature:  {"file_key", "env", "user_env", "signatures", "action_field", "ca_key"},
	abi.SchemeGoogle:     {"file_key"},
	abi.SchemeKeystone:   {"ca_key", "profile_key", "region_key"},
	abi.SchemeAzure:      {"ca_key", "profile_key"},
	abi.SchemeVSphere:    {"file_key", "ca_key", "server_key"},
	abi.SchemeKubeconfig: {"file_key", "profile_key"},
}

// Check finds the fault of one of a manifest's credentials.
func Check(declared abi.Credential, keys []abi.ConfigKey) error {
	if schemes[declared.Scheme] == nil {
		return fmt.Errorf("this Slipway has no scheme %q", declared.Scheme)
	}
	given := map[string]string{
		"file_key": declared.FileKey, "env": strings.Join(declared.Env, " "), "tool": string(declared.Tool),
		"header": declared.Header, "prefix": declared.Prefix,
		"user_env": strings.Join(declared.UserEnv, " "), "login": declared.Login, "scopes": strings.Join(declared.Scopes, " "),
		"ca_key": declared.CAKey, "profile_key": declared.ProfileKey, "region_key": declared.RegionKey, "server_key": declared.ServerKey,
		"action_field": declared.ActionField,
	}
	if len(declared.Signatures) > 0 {
		given["signatures"] = "some"
	}
	keyTypes := map[string]abi.ConfigType{"file_key": abi.TypeSecretFile, "ca_key": abi.TypeFile, "profile_key": abi.TypeString, "region_key": abi.TypeString, "server_key": abi.TypeString}
	takes := members[declared.Scheme]
	for _, member := range slices.Sorted(maps.Keys(given)) {
		// A default would let the plugin, not the user, choose among the user's logins.
		fits := func(key abi.ConfigKey) bool {
			return key.Name == given[member] && key.Type == keyTypes[member] && key.Default == nil
		}
		switch {
		case given[member] == "":
		case !slices.Contains(takes, member):
			return fmt.Errorf("the scheme %s takes no %s", declared.Scheme, member)
		case keyTypes[member] != "" && !slices.ContainsFunc(keys, fits):
			return fmt.Errorf("its %s %q is not a config key of type %s with no default", member, given[member], keyTypes[member])
		}
	}
	switch _, known := tools[declared.Tool]; {
	case slices.Contains(takes, "env") && declared.FileKey == "" && len(declared.Env) == 0:
		return errors.New("it needs a file_key or env")
	case slices.Contains(takes, "user_env") && len(declared.UserEnv) == 0:
		return errors.New("it needs a user_env")
	case slices.Contains(takes, "login") && declared.Login == "":
		return errors.New("it needs a login")
	case declared.Tool != "" && !known:
		return fmt.Errorf("this Slipway cannot read the settings of %q", declared.Tool)
	case declared.Scheme == abi.SchemeHeader && !httpguts.ValidHeaderFieldName(declared.Header), !httpguts.ValidHeaderFieldValue(declared.Prefix):
		return errors.New("it needs the name of a header, and a prefix that can stand in one")
	}
	for _, name := range slices.Concat(declared.Env, declared.UserEnv) {
		if err := checkVariable(name); err != nil {
			return err
		}
	}
	if declared.Scheme == abi.SchemeSignature {
		return checkSignatures(declared)
	}
	return nil
}

var variable = regexp.MustCompile(`^[A-Z][A-Z0-9_]{0,127}$`)

// reserved are the starts of the variables that only the host's own schemes may read,
// now or later.
var reserved = []string{"SLIPWAY_", "AWS_", "OS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "AZURE_", "ARM_", "GOVC_", "VSPHERE_", "KUBECONFIG", kubevirtVariable}

// checkVariable says whether a manifest may name a variable of the environment.
func checkVariable(name string) error {
	switch {
	case !variable.MatchString(name):
		return fmt.Errorf("%q is not the name of a variable, in upper case", name)
	case slices.ContainsFunc(reserved, func(start string) bool { return strings.HasPrefix(name, start) }):
		return fmt.Errorf("the variable %s is for the host alone", name)
	}
	return nil
}
