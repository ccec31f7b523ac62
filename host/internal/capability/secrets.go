package capability

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/credential"
)

func (s *Set) declareCredentials(config Config) error {
	// A role is best assumed where the plugin itself would call STS.
	values, region := stringsOf(config.Cloud), ""
	for _, e := range config.Manifest.Permissions.Endpoints {
		if e.Signing != nil && (region == "" || e.Signing.Service == "sts") {
			region = fillKeys(e.Signing.Region, values)
		}
	}
	s.byName = map[string]credential.Credential{}
	for _, declared := range config.Manifest.Permissions.Credentials {
		options := credential.Options{World: s.world, Profile: values[declared.ProfileKey], Region: values[declared.RegionKey], Client: s.network.client, Found: func(secrets ...string) {
			s.credentials.Add(secrets...)
			s.secrets.Add(secrets...)
		}}
		options.Hide, options.Server = s.secrets.Add, values[declared.ServerKey]
		options.Chosen = func(password string) {
			if options.Hide(password); distinctive(password, config.Cloud) {
				options.Found(password)
			}
		}
		for _, e := range config.Manifest.Permissions.Endpoints {
			if e.Credential == declared.Name {
				options.Address = cmp.Or(options.Address, config.Endpoints[e.Name])
			}
		}
		options.LoginURL = func() string { return s.endpoints[declared.Login].base.String() }
		if declared.Scheme == abi.SchemeAWS {
			options.Region = region
		}
		if handle := values[declared.CAKey]; handle != "" {
			if options.CAFile = config.Files[handle]; options.CAFile == "" {
				return fmt.Errorf("cloud.%s names no file", declared.CAKey)
			}
		}
		if handle := values[declared.FileKey]; handle != "" {
			if options.File = config.SecretFiles[handle]; options.File == "" {
				return fmt.Errorf("cloud.%s names no file", declared.FileKey)
			}
		}
		s.byName[declared.Name] = credential.New(declared, options)
	}
	return nil
}

// ordinary is what a password may have in common with a reply that knows nothing of it: a word,
// with or without a capital, a number, or a name or an ID such as Slipway and the clouds make.
var ordinary = regexp.MustCompile(`^([A-Z]?[a-z0-9._/:-]{0,40}|[A-Z_]{0,24})$`)

// distinctive reports whether a password can be masked in successful replies. To mask one that is
// also part of a name would hide a resource from the plugin, which would then make it again.
func distinctive(password string, cloud abi.Values) bool {
	for _, value := range cloud {
		if bytes.Contains(value, []byte(password)) {
			return false
		}
	}
	return !ordinary.MatchString(password)
}

// Secret returns a part of a credential, unquoted. It is for the host alone.
func (s *Set) Secret(ctx context.Context, ref abi.SecretRef) (string, error) {
	if s == nil || s.byName[ref.Credential] == nil {
		return "", &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf("the manifest declares no credential %q", ref.Credential), Mend: "report this to the plugin's author"}
	}
	return s.byName[ref.Credential].Part(ctx, ref.Part)
}

// Redact returns text without secrets.
func (c *Call) Redact(text string) string { return c.set.secrets.String(text) }

// Hide keeps secrets that the plugin may know out of errors, the log and the trace.
func (c *Call) Hide(secrets ...string) { c.set.secrets.Add(secrets...) }

// HideValue hides each string within a field's value.
func (c *Call) HideValue(value json.RawMessage) {
	var hide func(any)
	hide = func(value any) {
		switch value := value.(type) {
		case string:
			c.Hide(value)
		case []any:
			for _, element := range value {
				hide(element)
			}
		case map[string]any:
			for name, member := range value {
				if name != "$ref" && name != "$machine" { // a placeholder holds only names
					hide(member)
				}
			}
		}
	}
	var decoded any
	if json.Unmarshal(value, &decoded) == nil {
		hide(decoded)
	}
}
