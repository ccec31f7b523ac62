package capability

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/httprule"
	"github.com/slipway/slipway/host/internal/credential"
)

// CheckEndpoint finds the faults of one of the manifest's endpoints.
func CheckEndpoint(manifest abi.Manifest, e abi.Endpoint) error {
	sent := credentialOf(manifest, e)
	scheme := sent.Scheme
	isLogin := slices.ContainsFunc(manifest.Permissions.Credentials, func(c abi.Credential) bool { return c.Login != "" && c.Login == e.Name })
	switch {
	case isLogin && (len(e.Rules) > 0 || e.Credential != "" || e.URL == ""):
		return errors.New("it is a credential's login, so it needs a URL, and no rules or credential")
	case len(e.Catalog) > 0 && (e.URL != "" || e.Service != "" || e.Credential == ""):
		return errors.New("its catalog needs a credential, and stands in place of a URL or a service")
	case len(e.Catalog) == 0 && (e.URL == "") == (e.Service == ""):
		return errors.New("it needs either a URL or a service")
	case e.Service != "" && !slices.Contains(manifest.Requires, e.Service):
		return fmt.Errorf("its service %q is not listed in requires", e.Service)
	case len(e.Rules) == 0 && !isLogin:
		return errors.New("it has no rules")
	case e.Credential != "" && scheme == "":
		return fmt.Errorf("its credential %q is not declared", e.Credential)
	case e.Credential != "" && e.Service != "":
		return errors.New("a service takes no credential")
	case e.URL != "" && !strings.HasPrefix(e.URL, "https://"):
		// Metadata services speak plain HTTP, and would hand over this computer's role.
		return errors.New("its URL must start with https://")
	case (e.Signing != nil) != (scheme == abi.SchemeAWS):
		return fmt.Errorf("signing and a credential of the scheme %s must come together", abi.SchemeAWS)
	}
	if err := credential.CheckDestination(sent, e); err != nil {
		return err
	}
	headers := []string{sent.Header}
	for _, way := range sent.Signatures {
		headers = slices.AppendSeq(headers, maps.Keys(way.Header))
	}
	for _, name := range headers {
		if _, err := requestHeader(map[string]string{name: ""}); err != nil && name != "" && !slices.Contains(httprule.ProofHeaders, strings.ToLower(name)) {
			return fmt.Errorf("its credential cannot go in the header %.63q", name)
		}
	}
	if err := checkRate(e.Rate); err != nil {
		return err
	}
	if e.URL != "" {
		samples := map[string]string{}
		for _, key := range manifest.Config {
			if key.Type == abi.TypeString && (key.Required || key.Default != nil) {
				samples[key.Name] = "us-east-1" // which fits anywhere
			}
		}
		if err := new(endpoint).useManifest(e, samples); err != nil {
			return err
		}
	}
	for _, rule := range e.Rules {
		var err error
		switch {
		case e.Signing != nil:
			err = awsServices[e.Signing.Service].actions().checkRule(rule)
		case scheme == abi.SchemeVSphere:
			err = checkVSphereRule(rule)
		case sent.ActionField != "":
			err = checkSignedFormRule(rule)
		default:
			err = checkRule(rule)
		}
		if err == nil {
			err = checkRate(rule.Rate)
		}
		if err != nil {
			return fmt.Errorf("rule %.100q: %w", rule.Path+strings.Join(rule.Actions, " "), err)
		}
	}
	return nil
}

// credentialOf is zero for an endpoint without a credential.
func credentialOf(manifest abi.Manifest, e abi.Endpoint) abi.Credential {
	for _, declared := range manifest.Permissions.Credentials {
		if declared.Name == e.Credential {
			return declared
		}
	}
	return abi.Credential{}
}

// useSigning fills in the scope of an endpoint's signatures.
func (e *endpoint) useSigning(declared *abi.Signing, values map[string]string) error {
	if declared == nil {
		return nil
	}
	service, ok := awsServices[declared.Service]
	if !ok {
		return fmt.Errorf("this Slipway signs only for the services %q", slices.Sorted(maps.Keys(awsServices)))
	}
	e.aws, e.signing = &service, abi.Signing{Service: declared.Service, Region: fillKeys(declared.Region, values)}
	if !awsRegion.MatchString(e.signing.Region) {
		return fmt.Errorf("%q is not the name of a region; write it like eu-west-1", e.signing.Region)
	}
	return nil
}
