package capability

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/httprule"
	"github.com/slipway/slipway/host/internal/credential"
)

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func checkRule(rule abi.Rule) error {
	if len(rule.Actions) > 0 {
		return errors.New("actions need an endpoint with signing")
	}
	if len(rule.Methods) == 0 {
		return errors.New("it has no methods")
	}
	for _, method := range rule.Methods {
		if !slices.Contains(methods, method) {
			return fmt.Errorf("method %q is not one of %s", method, strings.Join(methods, ", "))
		}
		if rule.Read && !isRead(method) && method != http.MethodPost {
			return fmt.Errorf("%s cannot be a read", method)
		}
	}
	if !strings.HasPrefix(rule.Path, "/") {
		return errors.New(`its path must start with "/"`)
	}
	pattern := strings.Split(rule.Path[1:], "/")
	for i, segment := range pattern {
		last := i == len(pattern)-1
		if segment == "*" || last && (segment == "**" || segment == "") {
			continue
		}
		if name := strings.TrimPrefix(segment, "*:"); !httprule.PlainSegment(name) || strings.ContainsAny(name, "*?#") {
			return fmt.Errorf(`%q is not a plain name, "*", "*:verb" or a final "**"`, segment)
		}
	}
	return nil
}

func (e *endpoint) matches(pattern string, path []string) bool {
	if e.dialect.caseless {
		pattern, path = strings.ToLower(pattern), strings.Split(strings.ToLower(strings.Join(path, "/")), "/")
	}
	return httprule.Matches(pattern, path)
}

// locate turns the URL that a plugin gave into an absolute one, still unchecked.
func (e *endpoint) locate(text string) (*url.URL, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return nil, errors.New("the URL has a character that must be escaped")
	}
	if strings.HasPrefix(text, "/") {
		text = e.base.String() + text
	}
	u, err := url.Parse(text)
	if err != nil || !u.IsAbs() {
		return nil, errors.New(`the URL is neither a valid path that starts with "/" nor an absolute one`)
	}
	return u, nil
}

// below returns the segments of u that follow the base URL.
func (e *endpoint) below(u *url.URL) ([]string, error) {
	if u.Scheme != e.base.Scheme || u.User != nil || !strings.EqualFold(u.Hostname(), e.base.Hostname()) || port(u) != port(e.base) {
		return nil, fmt.Errorf("it is outside %s", e.base)
	}
	path, err := httprule.Segments(u)
	if err != nil {
		return nil, err
	}
	if len(path) < len(e.prefix) || !slices.Equal(path[:len(e.prefix)], e.prefix) {
		return nil, fmt.Errorf("it is outside %s", e.base)
	}
	if path = path[len(e.prefix):]; len(path) == 0 {
		path = []string{""}
	}
	return path, nil
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// allow checks a request against the manifest and the call's access, and notes in
// it what the rule says.
func (e *endpoint) allow(r *request, level access) error {
	if e.aws != nil {
		return e.allowAction(r, level)
	}
	if e.form != nil {
		return e.allowSignedForm(r, level)
	}
	path, err := e.below(r.url)
	if err != nil {
		return err
	}
	if e.scheme == abi.SchemeVSphere && soapServices[path[0]] != "" {
		return e.allowSOAP(r, path, level)
	}
	if err := e.checkQuery(r.url.RawQuery); err != nil {
		return err
	}
	if credential.Mints(e.scheme, r.method, r.url.Path) {
		return errMints
	}
	if screen := e.dialect.screen; screen != nil {
		if err := screen(r, path); err != nil {
			return err
		}
	}
	var verb string
	if e.scheme == abi.SchemeGoogle && !isRead(r.method) {
		verb = customVerb.FindString(path[len(path)-1])
	}
	mayRead := r.method == http.MethodPost && (e.dialect.writes == nil || !e.dialect.writes(path))
	err = errNoRule
	for _, rule := range e.rules {
		if !slices.Contains(rule.Methods, r.method) || !e.matches(rule.Path, path) || !strings.HasSuffix(rule.Path, verb) {
			continue
		}
		read := isRead(r.method) || r.knownRead || rule.Read && mayRead
		if read || level >= useWrites {
			r.write, r.rule = !read, rule
			return nil
		}
		err = errors.New(onlyInWrites)
	}
	return err
}

// checkQuery refuses what would make the server see another request than the one that was checked.
func (e *endpoint) checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return errors.New("the query is malformed")
	}
	for name := range query {
		// Google's system parameters set the method, the body and the project that pays.
		if name == "_method" || e.scheme == abi.SchemeGoogle && strings.HasPrefix(name, "$") {
			return fmt.Errorf("the query may not override the method, or set %.63q", name)
		}
	}
	return nil
}

// customVerb makes another call of a path at Google, so a rule must name it.
var customVerb = regexp.MustCompile(`:[^:]*$`)

var (
	errNoRule = errors.New("no rule of the manifest allows it")
	errMints  = errors.New("it could make or reveal a credential")
)

const onlyInWrites = "writes are allowed only in create, update and delete"
