package capability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway/slipway/abi"
)

const (
	maxBody       = 32 << 20
	maxRedirects  = 5
	maxRetryAfter = 24 * time.Hour
)

var errTooLarge = fmt.Errorf("the reply is over the limit of %d MiB", maxBody>>20)

func (c *Call) http(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, []byte, error) {
	refuse := func(reason error) (abi.HTTPResponse, []byte, error) {
		return abi.HTTPResponse{}, nil, breach("refused %.20s %.200s at endpoint %.63q: %v", req.Method, req.URL, req.Endpoint, reason)
	}
	e := c.set.endpoints[req.Endpoint]
	switch {
	case c.access < useReads:
		return refuse(errors.New("this call may make no requests"))
	case e == nil:
		return refuse(errors.New("the manifest declares no such endpoint"))
	case len(body) > maxBody:
		return refuse(fmt.Errorf("the body is over the limit of %d MiB", maxBody>>20))
	case len(body) > 0 && isRead(req.Method):
		return refuse(errors.New("a read may have no body"))
	}
	header, err := requestHeader(req.Header)
	if err != nil {
		return refuse(err)
	}
	target, err := e.locate(req.URL)
	if err == nil {
		err = e.allow(req.Method, target, c.access)
	}
	if err != nil {
		return refuse(err)
	}
	for redirects := 0; ; redirects++ {
		reply, content, err := e.send(ctx, req.Method, target, header, body)
		switch {
		case errors.Is(err, errTooLarge):
			return refuse(err)
		case err != nil && ctx.Err() != nil:
			return abi.HTTPResponse{}, nil, fmt.Errorf("waiting for %s %.200s at endpoint %q: %w", req.Method, req.URL, e.name, ctx.Err())
		case err != nil:
			return abi.HTTPResponse{}, nil, &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf("%s %s at endpoint %q: %v", req.Method, req.URL, e.name, err)}
		}
		next, err := e.redirect(req.Method, target, reply)
		if err != nil {
			return refuse(err)
		}
		if next == nil {
			c.retryAfterMS = max(c.retryAfterMS, reply.RetryAfterMS)
			return reply, content, nil
		}
		if redirects == maxRedirects {
			return refuse(fmt.Errorf("it was redirected more than %d times", maxRedirects))
		}
		target = next
	}
}

// redirect returns where to go next, if anywhere. Only GET and HEAD are
// followed: the host never sends a write twice.
func (e *endpoint) redirect(method string, from *url.URL, reply abi.HTTPResponse) (*url.URL, error) {
	location := reply.Header["location"]
	if location == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, reply.Status) {
		return nil, nil
	}
	next, err := from.Parse(location)
	if err != nil {
		return nil, errors.New("it was redirected to a malformed URL")
	}
	if isRead(method) {
		err = e.allow(method, next, useReads)
	} else if _, err = e.below(next); err == nil {
		return nil, nil
	}
	if err != nil {
		// The query is left out: in a redirect it often holds a signature.
		shown := url.URL{Scheme: next.Scheme, Host: next.Host, Path: next.Path}
		return nil, fmt.Errorf("it was redirected to %.200s, and %w", shown.String(), err)
	}
	return next, nil
}

func (e *endpoint) send(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (abi.HTTPResponse, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return abi.HTTPResponse{}, nil, err
	}
	req.Header = header.Clone()
	resp, err := e.transport.RoundTrip(req)
	if err != nil {
		return abi.HTTPResponse{}, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	if len(content) > maxBody {
		err = errTooLarge
	}
	reply := abi.HTTPResponse{Status: resp.StatusCode, Header: map[string]string{}, RetryAfterMS: retryAfter(resp.Header).Milliseconds()}
	for name, values := range resp.Header {
		reply.Header[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	delete(reply.Header, "set-cookie")
	return reply, content, err
}

// reservedHeaders carry credentials, steer the connection, or would make the
// server see another request than the one that was checked.
var reservedHeaders = []string{
	"authorization", "cookie",
	"accept-encoding", "connection", "content-length", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
	"forwarded", "host", "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
}

func requestHeader(wanted map[string]string) (http.Header, error) {
	header := http.Header{"User-Agent": {"slipway"}}
	for name, value := range wanted {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %.63q is malformed", name)
		}
		// Some servers read an underscore as a hyphen.
		key := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		if slices.Contains(reservedHeaders, key) || strings.HasPrefix(key, "proxy-") || strings.HasPrefix(key, "x-forwarded-") {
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
