package capability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability/selection"
	"github.com/slipway/slipway/host/internal/credential"
	"github.com/slipway/slipway/host/internal/redact"
)

// reply holds no credential. Calls may share one, so it does not change.
type reply struct {
	abi.HTTPResponse
	body      []byte
	throttled bool
	// idle is a failure that did nothing, though its status does not say so. locked asks for a pause
	// for one resource alone. lapsed says that the login has ended.
	idle, locked, lapsed bool
	// parsed holds the body as a document, by format.
	parsed map[abi.Format]func() (*selection.Document, error)
}

func (r *reply) ok() bool { return r.Status/100 == 2 }

// refused reports whether the cloud surely did not act on the request.
func (r *reply) refused() bool {
	return r.throttled || r.idle || r.Status/100 == 4 && r.Status != http.StatusRequestTimeout
}

// pauses reports whether the cloud asked for a pause. On a success, Retry-After
// only says when to poll.
func (r *reply) pauses() bool {
	return r.throttled || r.RetryAfterMS > 0 && r.Status >= http.StatusBadRequest && !r.locked
}

func (r *reply) header(name string) string { return r.Header[strings.ToLower(name)] }

// send sends a request that is allowed. If a login has lapsed, the cloud has not
// acted on it, so even a write is sent again after a new one.
func (c *Call) send(ctx context.Context, r *request) (*reply, error) {
	session, ok := r.endpoint.credential.(credential.Session)
	if !ok {
		return c.attempt(ctx, r, nil)
	}
	got, err := c.attempt(ctx, r, session.Lapsed)
	if err == nil && got.lapsed {
		got, err = c.attempt(ctx, r, nil)
	}
	if err == nil && got.lapsed && got.ok() {
		// What such a reply leaves out must not pass for absent.
		return nil, errors.New("the cloud did not accept a new login")
	}
	return got, err
}

// attempt tells lapsed, unless it is nil, of a request whose login has ended.
func (c *Call) attempt(ctx context.Context, r *request, lapsed func(*http.Request)) (got *reply, err error) {
	e := r.endpoint
	// Before the wait, so that a missing credential fails at once.
	if err := c.findCredential(ctx, e); err != nil {
		return nil, err
	}
	began := time.Now()
	round, err := c.await(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() {
		r.rule.budget.settle(round, got)
		r.rule.endTurn()
	}()
	left := time.Now()

	var connected atomic.Bool
	watch := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, watch), r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header = r.header.Clone()
	var signatures redact.Set
	if e.credential != nil {
		signature, err := e.credential.Authorize(ctx, req, r.body, r.signing)
		if err != nil {
			return nil, unready(err)
		}
		signatures.Add(signature)
	}
	scrub := func(text []byte) []byte { return signatures.Known(c.set.credentials.Known(text)) }

	if c.set.fence != nil {
		if err := c.set.fence(); err != nil {
			return nil, Unready{Class: abi.ErrorFatal, Message: err.Error()}
		}
	}
	if c.set.onRequest != nil {
		c.set.onRequest()
	}
	resp, err := e.transport.roundTrip(req, r.write || r.stateful)
	if refusal := credential.Refusal(err); refusal != nil {
		return nil, unready(refusal)
	}
	if err == nil {
		got, err = c.receive(r, resp, scrub)
		_ = resp.Body.Close() // it has been read
		if lapsed != nil && got.lapsed {
			lapsed(req)
		}
	}
	if _, inProcess := e.transport.(service); r.write && (inProcess || connected.Load()) && (got == nil || !got.refused()) {
		c.landed = true
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		// The error for a malformed reply quotes it.
		err = errors.New(string(scrub([]byte(err.Error()))))
	}
	c.traceRequest(r, req.Header, began, left, got, err)
	return got, err
}

func (c *Call) findCredential(ctx context.Context, e *endpoint) error {
	if e.credential == nil {
		return nil
	}
	defer c.clock.pause()()
	return unready(e.credential.Find(ctx))
}

// receive returns a reply even if its body cannot be read.
func (c *Call) receive(r *request, resp *http.Response, scrub func([]byte) []byte) (*reply, error) {
	got := &reply{HTTPResponse: abi.HTTPResponse{Status: resp.StatusCode, Header: map[string]string{}, RetryAfterMS: retryAfter(resp.Header).Milliseconds(), Account: r.endpoint.account}}
	for name, value := range flatten(resp.Header) {
		if name != "set-cookie" {
			got.Header[string(scrub([]byte(name)))] = string(scrub([]byte(value)))
		}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	got.lapsed = got.Status == http.StatusUnauthorized
	got.throttled = got.Status == http.StatusTooManyRequests || r.endpoint.aws != nil && awsThrottled(got.Status, body)
	if cloud, ok := r.endpoint.credential.(credential.Throttler); ok && cloud.Throttled(got.Status, body) {
		got.throttled = true
	}
	switch encoding := got.header("Content-Encoding"); {
	case len(body) > maxBody:
		return got, errTooLarge
	case err != nil:
		return got, err
	case r.endpoint.credential != nil && len(body) > 0 && encoding != "" && !strings.EqualFold(encoding, "identity"):
		// Go undoes the gzip that it asks for. Anything else could hide a credential.
		return got, fmt.Errorf("the reply has the encoding %.20q, which was not asked for", encoding)
	}
	if review := r.endpoint.dialect.review; review != nil {
		if body, err = review(r, got, body); err != nil {
			return got, err
		}
	}
	got.body = scrub(body)
	if !got.ok() {
		// A refusal may quote the request, and the plugin may cut that anywhere.
		got.body = c.set.secrets.Known(got.body)
	} else if r.write {
		c.set.secrets.Learn(got.body)
	}
	got.parsed = map[abi.Format]func() (*selection.Document, error){}
	for _, format := range []abi.Format{abi.FormatJSON, abi.FormatXML} {
		got.parsed[format] = parser(format, got.body)
	}
	return got, nil
}

// parser shares a document only for as long as it is in use. A shared read outlives that, and its tree is
// several times as large as its text.
func parser(format abi.Format, body []byte) func() (*selection.Document, error) {
	var mu sync.Mutex
	var last weak.Pointer[selection.Document]
	return func() (document *selection.Document, err error) {
		mu.Lock()
		defer mu.Unlock()
		if document = last.Value(); document == nil {
			document, err = selection.Parse(format, body)
			last = weak.Make(document)
		}
		return document, err
	}
}

// flatten gives a header the form of [abi.HTTPResponse.Header].
func flatten(header http.Header) map[string]string {
	flat := make(map[string]string, len(header))
	for name, values := range header {
		flat[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return flat
}
