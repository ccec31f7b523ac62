package capability

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/httprule"
	"github.com/slipway/slipway/host/internal/capability/selection"
)

const (
	maxBody       = 32 << 20
	maxRedirects  = 5
	maxRetryAfter = 24 * time.Hour
)

var (
	errTooLarge     = fmt.Errorf("the reply is over the limit of %d MiB", maxBody>>20)
	errNotInCatalog = errors.New("the catalog has no such service")
)

// request is what the host sends, but for the credential.
type request struct {
	endpoint *endpoint
	method   string
	url      *url.URL
	header   http.Header
	body     []byte
	// path is the URL as the plugin gave it.
	path string

	// These are known once the request is allowed.
	action string
	write  bool
	rule   rule
	// signing is the scope of its proof.
	signing abi.Signing
	// knownRead is a POST that the host knows to change nothing, and ofSecrets is about Kubernetes's.
	knownRead, ofSecrets bool
	// stateful is a read that has another answer each time, and so is neither shared nor repeated.
	stateful bool
}

func (r *request) String() string {
	if r.action != "" {
		return fmt.Sprintf("%s at endpoint %q", r.action, r.endpoint.name)
	}
	return fmt.Sprintf("%.20s %.200s at endpoint %.63q", r.method, r.path, r.endpoint.name)
}

func (r *request) refuse(reason error) error { return breach("refused %s: %v", r, reason) }

func (c *Call) http(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, []byte, error) {
	r, err := c.vet(ctx, req, body)
	if errors.Is(err, errNotInCatalog) {
		return abi.HTTPResponse{Missing: true}, nil, nil
	} else if err != nil {
		return abi.HTTPResponse{}, nil, err
	}
	var query *selection.Query
	if req.Select != nil {
		if query, err = selection.Compile(*req.Select); err != nil {
			return abi.HTTPResponse{}, nil, r.refuse(fmt.Errorf("its select is faulty: %w", err))
		}
	}
	got, err := c.share(ctx, r)
	if c.throttled = err == nil && got.pauses(); err != nil {
		return abi.HTTPResponse{}, nil, err
	}
	// The caller may sit the delay out by itself, and so never wait for the budget.
	if c.throttled && (got.RetryAfterMS > longWait.Milliseconds() || r.rule.budget.atSlowest()) {
		c.tellOfWait(r)
	}
	c.retryAfterMS = max(c.retryAfterMS, got.RetryAfterMS)
	if body = got.body; query != nil && got.ok() {
		body, err = c.pick(r, got, req.Select.Format, query)
	}
	return got.HTTPResponse, body, err
}

// vet returns a request that the plugin may make.
func (c *Call) vet(ctx context.Context, req abi.HTTPRequest, body []byte) (*request, error) {
	e, declared := c.set.endpoints[req.Endpoint]
	if !declared {
		e = &endpoint{name: req.Endpoint}
	}
	r := &request{endpoint: e, method: req.Method, path: req.URL, body: body, signing: e.signing}
	switch {
	case c.access < useReads:
		return nil, r.refuse(errors.New("this call may make no requests"))
	case !declared:
		return nil, r.refuse(errors.New("the manifest declares no such endpoint"))
	case len(body) > maxBody:
		return nil, r.refuse(fmt.Errorf("the body is over the limit of %d MiB", maxBody>>20))
	case len(body) > 0 && isRead(req.Method):
		return nil, r.refuse(errors.New("a read may have no body"))
	}
	resume := c.clock.pause()
	err := e.prepare(ctx)
	resume()
	if err != nil {
		return nil, unready(err)
	} else if e.base == nil {
		return nil, errNotInCatalog
	}
	if r.header, err = requestHeader(req.Header); err == nil {
		r.url, err = e.locate(req.URL)
	}
	if err == nil {
		err = e.allow(r, c.access)
	}
	if err != nil {
		return nil, r.refuse(err)
	}
	return r, nil
}

// follow sends a request, and again wherever it may be redirected.
func (c *Call) follow(ctx context.Context, r *request) (*reply, error) {
	for redirects := 0; ; redirects++ {
		got, err := c.send(ctx, r)
		_, isUnready := errors.AsType[Unready](err)
		switch {
		case err == nil:
		case isUnready:
			return nil, err
		case errors.Is(err, errTooLarge):
			return nil, r.refuse(err)
		case ctx.Err() != nil, errors.Is(err, context.Canceled):
			return nil, fmt.Errorf("waiting for %s: %w", r, cmp.Or(context.Cause(ctx), err))
		default:
			return nil, &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf("%s: %v", r, err)}
		}
		next, err := r.redirect(got)
		switch {
		case err != nil:
			return nil, r.refuse(err)
		case next == nil:
			return got, nil
		case redirects == maxRedirects:
			return nil, r.refuse(fmt.Errorf("it was redirected more than %d times", maxRedirects))
		}
		r = next
	}
}

// redirect returns what to send next, if anything. Only GET and HEAD are
// followed: the host never sends a write twice.
func (r *request) redirect(got *reply) (*request, error) {
	location := got.header("Location")
	if location == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, got.Status) {
		return nil, nil
	}
	next := *r
	var err error
	if next.url, err = r.url.Parse(location); err != nil {
		return nil, errors.New("it was redirected to a malformed URL")
	}
	if isRead(r.method) {
		err = r.endpoint.allow(&next, useReads)
	} else if _, err = r.endpoint.below(next.url); err == nil {
		return nil, nil
	}
	if err != nil {
		// The query is left out: in a redirect it often holds a signature.
		shown := url.URL{Scheme: next.url.Scheme, Host: next.url.Host, Path: next.url.Path}
		return nil, fmt.Errorf("it was redirected to %.200s, and %w", shown.String(), err)
	}
	return &next, nil
}

// pick selects from a successful reply.
func (c *Call) pick(r *request, got *reply, format abi.Format, query *selection.Query) ([]byte, error) {
	// An empty answer to a read must not pass for a cloud with nothing in it.
	if len(got.body) == 0 && (r.write || got.Status == http.StatusNoContent) {
		return []byte("{}"), nil
	}
	document, err := got.parsed[format]()
	if errors.Is(err, selection.ErrLimit) {
		return nil, r.refuse(err)
	} else if err != nil {
		return nil, &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf("%s: the reply is not %s: %v", r, strings.ToUpper(string(format)), err)}
	}
	picked, err := query.Apply(document)
	if err != nil {
		return nil, r.refuse(err)
	}
	// Parsing undoes escapes that may have hidden a credential.
	return c.set.credentials.Known(picked), nil
}

func requestHeader(wanted map[string]string) (http.Header, error) {
	header := http.Header{"User-Agent": {"slipway"}}
	for name, value := range wanted {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %.63q is malformed", name)
		}
		if httprule.HostsOwn(name) {
			return nil, fmt.Errorf("only the host may set the header %s", http.CanonicalHeaderKey(name))
		}
		header.Set(name, value)
	}
	return header, nil
}

// retryAfter measures a date by the server's own clock, where the reply shows it.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	when, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(when.Sub(now), 0), maxRetryAfter)
}
