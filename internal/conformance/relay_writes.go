package conformance

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// These say only where faults may strike. What a plugin may send is for the host to decide.
var (
	awsRead = regexp.MustCompile(`^(Describe|Get|List|Simulate)`)
	// Logins, views and collectors end with their session.
	soapRead = regexp.MustCompile(`<(?:\w+:)?Body\b[^>]*>\s*<(?:\w+:)?(?:Log(?:in|out)|(?:Continue|Cancel)?Retrieve|CurrentTime|Find|Has|Fetch|(?:Cns)?Query|Recommend|` +
		`PlaceVm|Check|Search|List|Read|(?:Create|Destroy)\w*View|\w+Collector)`)
	restRead = regexp.MustCompile(`/session(?:\?|$)|action=(?:list-|find$)`)
)

// IsWrite goes by the manifest's rules. An endpoint that has none is a login.
func (r *relay) IsWrite(request *http.Request, body []byte) bool {
	return r.routeOf(request).isWrite(request, body)
}

func (way *route) isWrite(request *http.Request, body []byte) bool {
	form, _ := url.ParseQuery(string(body)) // any other body has no action
	switch {
	case request.Method == http.MethodGet, request.Method == http.MethodHead, len(way.Rules) == 0:
		return false
	case way.credential.Scheme == abi.SchemeAWS:
		return !awsRead.MatchString(form.Get("Action"))
	case way.credential.Scheme == abi.SchemeVSphere:
		return !soapRead.Match(body) && !restRead.MatchString(request.URL.RequestURI())
	}
	return !slices.ContainsFunc(way.Rules, func(rule abi.Rule) bool {
		return rule.Read && (slices.Contains(rule.Actions, form.Get(way.credential.ActionField)) || way.allows(rule, request.Method, request.URL.EscapedPath()))
	})
}

// allows reports whether a rule has the method and the path, which is from the server's root.
func (way *route) allows(rule abi.Rule, method, whole string) bool {
	below := strings.TrimPrefix(whole, way.base.EscapedPath())
	pattern, open := strings.CutSuffix(rule.Path, "/**")
	if segments := strings.Split(below, "/"); open {
		below = strings.Join(segments[:min(len(segments), strings.Count(pattern, "/")+1)], "/")
	}
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(below)) // a faulty pattern matches nothing
	return matched && slices.Contains(rule.Methods, method)
}
