package capability

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/httprule"
	"github.com/slipway/slipway/host/internal/credential"
)

// endpoint is an [abi.Endpoint] whose address is known, once prepare has run.
type endpoint struct {
	name      string
	base      *url.URL
	prefix    []string // the segments of base's path
	rules     []rule
	transport transport
	// account is [abi.HTTPResponse.Account].
	account string

	// route, until it has succeeded, applies what the credential knows of the way
	// there, which is looked for only when it is needed.
	routeMu sync.Mutex
	route   func(context.Context) error

	credential credential.Credential
	scheme     abi.Scheme
	dialect    dialect
	signing    abi.Signing
	aws        *awsService
	form       *formAPI

	told sync.Once // of a long wait
}

type rule struct {
	abi.Rule
	budget *budget
	// turn is held by the request in flight. It is nil unless the rule is serial.
	turn chan struct{}
}

func (s *Set) newEndpoint(config Config, declared abi.Endpoint) (*endpoint, error) {
	e := &endpoint{name: declared.Name, transport: s.network, credential: s.byName[declared.Credential]}
	sent := credentialOf(config.Manifest, declared)
	e.scheme, e.dialect, e.form = sent.Scheme, dialects[sent.Scheme], signedForm(sent)
	common := newBudget(declared.Rate)
	for _, r := range declared.Rules {
		made := rule{Rule: r, budget: common}
		if r.Rate != nil {
			made.budget = newBudget(r.Rate)
		}
		if r.Serial {
			made.turn = make(chan struct{}, 1)
		}
		e.rules = append(e.rules, made)
	}
	address, chosen := config.Endpoints[e.name]
	source := "endpoints." + e.name
	if !chosen && declared.URLEnv != "" {
		address, source = s.world.Setting(declared.URLEnv), declared.URLEnv
		chosen = address != ""
	}
	var err error
	switch handler := config.Services[declared.Service]; {
	case chosen:
		if err := e.useAddress(address, source); err != nil {
			return nil, err
		}
		err = e.useSigning(declared.Signing, stringsOf(config.Cloud))
	case len(declared.Catalog) > 0:
	case declared.Service == "":
		err = e.useManifest(declared, stringsOf(config.Cloud))
		source = "provider"
		if key := urlKey.FindString(declared.URL); key != "" {
			source = "cloud." + strings.Trim(key, "{}")
		}
	case handler == nil:
		return nil, fmt.Errorf("endpoint %q needs the service %q, which is not running", e.name, declared.Service)
	default:
		e.base, e.transport = &url.URL{Scheme: "http", Host: string(declared.Service)}, service{handler}
	}
	if _, inProcess := e.transport.(service); err == nil && e.base != nil && !inProcess {
		err = s.world.CheckURL(source, e.base)
	}
	if err != nil {
		return nil, fmt.Errorf("endpoint %q: %w", e.name, err)
	}
	if router, ok := e.credential.(credential.Router); ok {
		names := declared.Catalog
		if e.aws != nil {
			names = e.aws.ids
		}
		e.route = func(ctx context.Context) error { return e.useRoute(ctx, router, names, chosen, s.network) }
	}
	return e, nil
}

// prepare leaves base nil if the catalog lacks the service.
func (e *endpoint) prepare(ctx context.Context) error {
	e.routeMu.Lock()
	defer e.routeMu.Unlock()
	if e.route == nil {
		return nil
	}
	err := e.route(ctx)
	if err == nil {
		e.route = nil
	}
	return err
}

// useAddress takes a base URL that the user set. It is trusted, even if it is http.
func (e *endpoint) useAddress(address, source string) (err error) {
	if e.base, e.prefix, err = parseBase(address); err != nil {
		return &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf("%s: %v", source, err), Mend: "write it like https://api.example.com/v1"}
	}
	return nil
}

// useManifest takes the base URL that the plugin gives.
func (e *endpoint) useManifest(declared abi.Endpoint, values map[string]string) (err error) {
	if e.base, e.prefix, err = expand(declared.URL, values); err != nil {
		return err
	}
	if err := e.useSigning(declared.Signing, values); err != nil || e.aws == nil {
		return err
	}
	return checkAWSDomain(e.base, e.signing.Service)
}

func (e *endpoint) useRoute(ctx context.Context, router credential.Router, names []string, chosen bool, network *network) error {
	if chosen {
		names = nil
	}
	route, err := router.Route(ctx, names)
	if err != nil {
		return err
	}
	if e.account = route.Account; route.TLS != nil || route.Proxy != nil {
		e.transport = network.trusting(route.TLS, route.Proxy)
	}
	if chosen || route.URL == "" {
		return nil
	}
	if err := e.useAddress(route.URL, route.Source); err != nil {
		return err
	}
	if refusal := credential.Refusal(network.world.CheckURL(route.Source, e.base)); refusal != nil {
		return refusal
	}
	return nil
}

func (s *Set) resolveEndpoints(config Config) (map[string]*endpoint, error) {
	endpoints := map[string]*endpoint{}
	for _, declared := range config.Manifest.Permissions.Endpoints {
		var err error
		if endpoints[declared.Name], err = s.newEndpoint(config, declared); err != nil {
			return nil, err
		}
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

// fillKeys leaves in place a key that has no value.
func fillKeys(template string, values map[string]string) string {
	return urlKey.ReplaceAllStringFunc(template, func(match string) string {
		return cmp.Or(values[match[1:len(match)-1]], match)
	})
}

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
	path := fill(parts[3], "a single name, without slashes", httprule.PlainSegment, true)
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
	prefix, err := httprule.Segments(u)
	return u, prefix, err
}
