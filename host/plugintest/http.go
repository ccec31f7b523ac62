package plugintest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/httprule"
	"github.com/slipway/slipway/host/internal/capability/selection"
)

func (h *Host) endpoint(name string) (abi.Endpoint, bool) {
	for _, e := range h.manifest.Permissions.Endpoints {
		if e.Name == name {
			return e, true
		}
	}
	return abi.Endpoint{}, false
}

// credential is zero for an endpoint without one.
func (h *Host) credential(e abi.Endpoint) abi.Credential {
	for _, c := range h.manifest.Permissions.Credentials {
		if c.Name == e.Credential {
			return c
		}
	}
	return abi.Credential{}
}

func (h *Host) baseURL(e abi.Endpoint) string {
	base := cmp.Or(strings.TrimSuffix(e.URL, "/"), "https://"+e.Name+".invalid")
	for key, raw := range h.Cluster.Cloud {
		var value string
		if json.Unmarshal(raw, &value) == nil {
			base = strings.ReplaceAll(base, "{"+key+"}", value)
		}
	}
	return base
}

func (c *call) http(req abi.HTTPRequest, body []byte) (abi.HTTPResponse, []byte, error) {
	e, declared := c.endpoint(req.Endpoint)
	handler := c.handlers[req.Endpoint]
	var r *http.Request
	var write bool
	var query *selection.Query
	var err error
	switch {
	case !c.mayRead():
		err = errors.New("this call may make no requests")
	case !declared:
		err = errors.New("the manifest declares no such endpoint")
	case handler == nil && len(e.Catalog) > 0:
		return abi.HTTPResponse{Missing: true}, nil, nil
	case handler == nil:
		err = errors.New("plugintest.New was given no handler for it")
	default:
		r, write, err = c.vet(e, req, body)
	}
	if err == nil && req.Select != nil {
		query, err = selection.Compile(*req.Select)
	}
	if err != nil {
		return abi.HTTPResponse{}, nil, fmt.Errorf("refused %s %s at endpoint %q: %w", req.Method, req.URL, req.Endpoint, err)
	}

	authorize(r, c.credential(e))
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	reply, body := replyOf(recorder), recorder.Body.Bytes()
	switch {
	case query == nil || reply.Status/100 != 2:
		return reply, body, nil
	case len(body) == 0 && (write || reply.Status == http.StatusNoContent):
		return reply, []byte("{}"), nil
	}
	document, err := selection.Parse(req.Select.Format, body)
	if err != nil {
		return reply, nil, &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf("%s %s: the reply is not %s: %v", req.Method, req.URL, req.Select.Format, err)}
	}
	body, err = query.Apply(document)
	return reply, body, err
}

// vet returns a request that the plugin may make, and whether it is a write.
func (c *call) vet(e abi.Endpoint, req abi.HTTPRequest, body []byte) (r *http.Request, write bool, err error) {
	base, target := c.baseURL(e), req.URL
	if strings.HasPrefix(target, "/") {
		target = base + target
	}
	below, inside := strings.CutPrefix(target, base)
	switch {
	case strings.ContainsFunc(req.URL, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }):
		return nil, false, errors.New("the URL has a character that must be escaped")
	case !inside || below != "" && below[0] != '/' && below[0] != '?':
		return nil, false, fmt.Errorf("it is outside %s", base)
	case len(body) > 0 && isRead(req.Method):
		return nil, false, errors.New("a read may have no body")
	}
	if r, err = http.NewRequestWithContext(c.t.Context(), req.Method, target, bytes.NewReader(body)); err != nil {
		return nil, false, err
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, false, errors.New("the query is malformed")
	}
	r.RequestURI = r.URL.RequestURI()
	r.Header.Set("User-Agent", "slipway")
	for name, value := range req.Header {
		if httprule.HostsOwn(name) {
			return nil, false, fmt.Errorf("only the host may set the header %s", http.CanonicalHeaderKey(name))
		}
		r.Header.Set(name, value)
	}
	path, err := httprule.Segments(r.URL)
	if err != nil {
		return nil, false, err
	}
	if path = path[strings.Count(base, "/")-2:]; len(path) == 0 {
		path = []string{""}
	}
	write, err = c.allow(e, req.Method, path)
	return r, write, err
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func (c *call) allow(e abi.Endpoint, method string, path []string) (write bool, err error) {
	fold := func(text string) string { return text }
	if c.credential(e).Scheme == abi.SchemeAzure {
		fold = strings.ToLower
	}
	path = strings.Split(fold(strings.Join(path, "/")), "/")
	err = errors.New("no rule of the manifest allows it")
	for _, rule := range e.Rules {
		switch read := isRead(method) || rule.Read && method == http.MethodPost; {
		case len(rule.Actions) > 0 && method == http.MethodPost:
			return c.mayWrite(), nil // only Slipway knows which actions are reads
		case !slices.Contains(rule.Methods, method) || !httprule.Matches(fold(rule.Path), path):
		case read || c.mayWrite():
			return !read, nil
		default:
			err = errors.New(onlyInWrites)
		}
	}
	return false, err
}

func authorize(r *http.Request, credential abi.Credential) {
	switch credential.Scheme {
	case "":
	case abi.SchemeHeader:
		r.Header.Set(credential.Header, credential.Prefix+Token)
	case abi.SchemeBasic:
		r.SetBasicAuth(Token, Token)
	default:
		r.Header.Set("Authorization", "Bearer "+Token)
	}
}

func replyOf(recorder *httptest.ResponseRecorder) abi.HTTPResponse {
	reply := abi.HTTPResponse{Status: recorder.Code, Header: map[string]string{}}
	for name, values := range recorder.Header() {
		reply.Header[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	delete(reply.Header, "set-cookie")
	if seconds, err := strconv.ParseUint(reply.Header["retry-after"], 10, 32); err == nil {
		reply.RetryAfterMS = int64(seconds) * 1000
	}
	return reply
}
