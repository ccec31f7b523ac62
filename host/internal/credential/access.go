package credential

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/abi"
)

// loginPause is how long a login that failed in passing answers for all who ask.
const loginPause = time.Second

// grant is a way to get an OAuth 2 access token.
type grant struct {
	// name completes "logging in ", and mend is for a refusal.
	name, mend string
	client     *http.Client
	token      func(context.Context) (*oauth2.Token, error)
	// unwatched says that it does not use client, so that no failure can be told to be passing.
	unwatched bool
}

// accessTokens is a [Session] of the tokens of a grant.
type accessTokens struct {
	grant  func() (grant, error)
	found  func(...string)
	logins singleflight.Group

	mu    sync.Mutex
	token *oauth2.Token
	// worked says that there has been a token.
	worked bool
	// failure is kept for good, or if it may pass until retryAt.
	failure error
	retryAt time.Time
}

// known returns the outcome of the last login, if that still holds.
func (a *accessTokens) known() (token string, ok bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token.Valid() {
		return a.token.AccessToken, true, nil
	}
	return "", a.failure != nil && (a.retryAt.IsZero() || time.Now().Before(a.retryAt)), a.failure
}

// current lets callers in parallel share one login, which outlasts their contexts.
func (a *accessTokens) current(ctx context.Context) (string, error) {
	if token, ok, err := a.known(); ok {
		return token, err
	}
	select {
	case outcome := <-a.logins.DoChan("", func() (any, error) { return a.login() }):
		return outcome.Val.(string), outcome.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (a *accessTokens) login() (string, error) {
	if token, ok, err := a.known(); ok {
		return token, err
	}
	g, err := a.grant()
	if err != nil {
		return "", err
	}
	client := *g.client
	watch := &outageWatch{RoundTripper: client.Transport}
	client.Transport = watch
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, &client), maxSearch)
	defer cancel()
	token, err := g.token(ctx)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.retryAt = time.Time{}
	switch {
	case err == nil && token.AccessToken != "":
		a.found(token.AccessToken)
		a.token, a.worked, a.failure = token, true, nil
		return token.AccessToken, nil
	case err == nil:
		a.failure = fatal(g.mend, "logging in %s gave no token", g.name)
	case watch.refusal != nil:
		a.failure = fatal(watch.refusal.Mend, "logging in %s: %s", g.name, watch.refusal.Message)
	case watch.untrusted != nil:
		a.failure = fatal("if a proxy is on the way, have this computer trust its CA", "logging in %s: %v", g.name, watch.untrusted)
	case watch.passing || a.worked && g.unwatched:
		a.retryAt = time.Now().Add(loginPause)
		a.failure = &abi.Error{Class: abi.ErrorRetry, Message: fmt.Sprintf("logging in %s: %s", g.name, refusalWords(err)), RetryAfterMS: loginPause.Milliseconds()}
	default:
		a.failure = fatal(g.mend, "logging in %s: %s", g.name, refusalWords(err))
	}
	return "", a.failure
}

// outageWatch notes whether a login's last request failed in passing, which most of the
// library's errors tell only in words.
type outageWatch struct {
	http.RoundTripper
	passing   bool
	untrusted *tls.CertificateVerificationError
	refusal   *abi.Error
}

func (w *outageWatch) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.RoundTripper.RoundTrip(req)
	w.refusal = Refusal(err)
	w.untrusted, _ = errors.AsType[*tls.CertificateVerificationError](err)
	w.passing = err != nil || resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestTimeout
	return resp, err
}

func refusalWords(err error) string {
	var body struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && json.Unmarshal(refusal.Body, &body) == nil && body.Description != "" {
		return fmt.Sprintf("%s (%s)", body.Description, body.Code)
	}
	words := err.Error()
	// The library quotes what a credential's program printed in place of JSON: most likely a token.
	if before, _, quotes := strings.Cut(words, "\nResponse: "); quotes && strings.Contains(before, "unable to parse") {
		words = before
	}
	return strings.Join(strings.Fields(words), " ")
}

func (a *accessTokens) Find(ctx context.Context) error {
	_, err := a.current(ctx)
	return err
}

func (a *accessTokens) Authorize(ctx context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	token, err := a.current(ctx)
	if err == nil {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return "", err
}

func (a *accessTokens) Lapsed(refused *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token != nil && refused.Header.Get("Authorization") == "Bearer "+a.token.AccessToken {
		a.token = nil
	}
}
