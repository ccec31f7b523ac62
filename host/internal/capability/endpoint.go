package capability

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// endpoint is an [abi.Endpoint] whose address is known.
type endpoint struct {
	name      string
	base      *url.URL
	prefix    []string // the segments of base's path
	rules     []abi.Rule
	transport http.RoundTripper
}

func resolveEndpoints(config Config, network *network) (map[string]*endpoint, error) {
	endpoints := map[string]*endpoint{}
	for _, declared := range config.Manifest.Permissions.Endpoints {
		e := &endpoint{name: declared.Name, rules: declared.Rules, transport: network}
		var err error
		if override, ok := config.Endpoints[e.name]; ok {
			if e.base, e.prefix, err = parseBase(override); err != nil {
				return nil, fmt.Errorf("endpoints.%s: %w; write it like https://api.example.com/v1", e.name, err)
			}
		} else if declared.Service != "" {
			handler := config.Services[declared.Service]
			if handler == nil {
				return nil, fmt.Errorf("endpoint %q needs the service %q, which is not running", e.name, declared.Service)
			}
			e.base, e.transport = &url.URL{Scheme: "http", Host: string(declared.Service)}, service{handler}
		} else if e.base, e.prefix, err = expand(declared.URL, stringsOf(config.Cloud)); err != nil {
			return nil, fmt.Errorf("endpoint %q: %w", e.name, err)
		}
		endpoints[e.name] = e
	}
	for _, name := range slices.Sorted(maps.Keys(config.Endpoints)) {
		if endpoints[name] == nil {
			return nil, fmt.Errorf("endpoints.%s names no endpoint of this plugin; use one of %q", name, slices.Sorted(maps.Keys(endpoints)))
		}
	}
	return endpoints, nil
}

func stringsOf(values abi.Values) map[string]string {
	texts := map[string]string{}
	for key, raw := range values {
		var text string
		if json.Unmarshal(raw, &text) == nil {
			texts[key] = text
		}
	}
	return texts
}

var (
	urlKey      = regexp.MustCompile(`\{[^{}]*\}`)
	urlTemplate = regexp.MustCompile(`^(https?://)([^/]+)(.*)$`)
	hostLabel   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	wholeHost   = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)
)

// expand fills in a base URL. A value stays within the part where its key
// stands: the whole host, one label of the host, or one segment of the path.
func expand(template string, values map[string]string) (*url.URL, []string, error) {
	parts := urlTemplate.FindStringSubmatch(template)
	if parts == nil {
		return nil, nil, errors.New("the URL must start with https:// or http:// and a host")
	}
	var errs []error
	fill := func(part, want string, fits func(string) bool, escape bool) string {
		return urlKey.ReplaceAllStringFunc(part, func(match string) string {
			key := match[1 : len(match)-1]
			value, ok := values[key]
			if !ok {
				errs = append(errs, fmt.Errorf("the URL needs cloud.%s, a string that is required or has a default", key))
			} else if !fits(value) {
				errs = append(errs, fmt.Errorf("cloud.%s is %q, which cannot go into its URL; give %s", key, value, want))
			}
			if escape {
				return url.PathEscape(value)
			}
			return value
		})
	}
	host := parts[2]
	if urlKey.FindString(host) == host {
		host = fill(host, "a host name, with or without a port", wholeHost.MatchString, false)
	} else {
		host = fill(host, "only letters, digits and hyphens", hostLabel.MatchString, false)
	}
	path := fill(parts[3], "a single name, without slashes", plainSegment, true)
	if len(errs) > 0 {
		return nil, nil, errs[0]
	}
	return parseBase(parts[1] + host + path)
}

// parseBase leaves the URL out of its errors, since it might hold a password.
func parseBase(text string) (*url.URL, []string, error) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	switch {
	case err != nil, u.Scheme != "https" && u.Scheme != "http", u.Hostname() == "":
		return nil, nil, errors.New("the URL is not a valid https:// or http:// one")
	case u.User != nil, strings.ContainsAny(text, "?#{}"):
		return nil, nil, errors.New("the URL may have no user, password, query, fragment or brace")
	}
	prefix, err := segments(u)
	return u, prefix, err
}

// CheckEndpoint finds the faults of one of the manifest's endpoints.
func CheckEndpoint(manifest abi.Manifest, e abi.Endpoint) error {
	switch {
	case (e.URL == "") == (e.Service == ""):
		return errors.New("it needs either a URL or a service")
	case e.Service != "" && !slices.Contains(manifest.Requires, e.Service):
		return fmt.Errorf("its service %q is not listed in requires", e.Service)
	case len(e.Rules) == 0:
		return errors.New("it has no rules")
	}
	if e.URL != "" {
		samples := map[string]string{}
		for _, key := range manifest.Config {
			if key.Type == abi.TypeString && (key.Required || key.Default != nil) {
				samples[key.Name] = "x"
			}
		}
		if _, _, err := expand(e.URL, samples); err != nil {
			return err
		}
	}
	for _, rule := range e.Rules {
		if err := checkRule(rule); err != nil {
			return fmt.Errorf("rule %q: %w", rule.Path, err)
		}
	}
	return nil
}
