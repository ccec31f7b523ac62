package credential

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/abi"
)

// googlePause is how long a login that failed in passing answers for all who ask.
const googlePause = time.Second

func init() { schemes[abi.SchemeGoogle] = newGoogle }

// googleLogin is [abi.SchemeGoogle].
type googleLogin struct {
	declared abi.Credential
	found    func(...string)
	source   func() (*googleSource, error)
	client   func() *http.Client
	logins   singleflight.Group

	mu    sync.Mutex
	token *oauth2.Token
	// worked says that there has been a token.
	worked bool
	// failure is kept for good, or if it may pass until retryAt.
	failure error
	retryAt time.Time
}

func newGoogle(declared abi.Credential, options Options) Credential {
	return &googleLogin{
		declared: declared, found: options.Found,
		source: sync.OnceValues(func() (*googleSource, error) { return findGoogleSource(declared, options) }),
		client: sync.OnceValue(func() *http.Client { return options.Client(nil) }),
	}
}

// known returns the outcome of the last login, if that still holds.
func (g *googleLogin) known() (token string, ok bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.token.Valid() {
		return g.token.AccessToken, true, nil
	}
	return "", g.failure != nil && (g.retryAt.IsZero() || time.Now().Before(g.retryAt)), g.failure
}

// accessToken lets callers in parallel share one login, which outlasts their contexts.
func (g *googleLogin) accessToken(ctx context.Context) (string, error) {
	if token, ok, err := g.known(); ok {
		return token, err
	}
	select {
	case outcome := <-g.logins.DoChan("", func() (any, error) { return g.login() }):
		return outcome.Val.(string), outcome.Err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (g *googleLogin) login() (string, error) {
	if token, ok, err := g.known(); ok {
		return token, err
	}
	source, err := g.source()
	if err != nil {
		return "", err
	}
	client := *g.client()
	watch := &loginWatch{RoundTripper: client.Transport}
	client.Transport = watch
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, &client), maxSearch)
	defer cancel()
	token, err := source.token(ctx)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.retryAt = time.Time{}
	switch {
	case err == nil && token.AccessToken != "":
		g.found(token.AccessToken)
		g.token, g.worked, g.failure = token, true, nil
		return token.AccessToken, nil
	case err == nil:
		g.failure = fatal(source.mend, "logging in to Google with %s gave no token", source.name)
	case watch.passing || g.worked && source.json == nil:
		g.retryAt = time.Now().Add(googlePause)
		g.failure = &abi.Error{Class: abi.ErrorRetry, Message: "logging in to Google: " + googleWords(err), RetryAfterMS: googlePause.Milliseconds()}
	default:
		g.failure = fatal(source.mend, "logging in to Google with %s: %s", source.name, googleWords(err))
	}
	return "", g.failure
}

// loginWatch notes whether a login's last request failed in passing, which most of the
// library's errors tell only in words.
type loginWatch struct {
	http.RoundTripper
	passing bool
}

func (w *loginWatch) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.RoundTripper.RoundTrip(req)
	w.passing = err != nil || resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestTimeout
	return resp, err
}

func googleWords(err error) string {
	var body struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && json.Unmarshal(refusal.Body, &body) == nil && body.Description != "" {
		return fmt.Sprintf("%s (%s)", body.Description, body.Code)
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

func (g *googleLogin) Find(ctx context.Context) error {
	_, err := g.accessToken(ctx)
	return err
}

func (g *googleLogin) Authorize(ctx context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	token, err := g.accessToken(ctx)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	// The project that pays for the request is the user's to choose, and not the plugin's.
	req.Header.Del(quotaProjectHeader)
	if source, _ := g.source(); source.quotaProject != "" { // it has given the token
		req.Header.Set(quotaProjectHeader, source.quotaProject)
	}
	return "", nil
}

// Lapsed implements [Session].
func (g *googleLogin) Lapsed(refused *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.token != nil && refused.Header.Get("Authorization") == "Bearer "+g.token.AccessToken {
		g.token = nil
	}
}

// Throttled implements [Throttler]: Compute answers 403 when a rate limit is used up.
func (*googleLogin) Throttled(status int, body []byte) bool {
	type cause struct{ Reason string }
	var reply struct {
		Error struct{ Errors, Details []cause }
	}
	return status == http.StatusForbidden && json.Unmarshal(body, &reply) == nil &&
		slices.ContainsFunc(slices.Concat(reply.Error.Errors, reply.Error.Details), func(c cause) bool {
			return slices.Contains([]string{"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}, c.Reason)
		})
}

// Part gives only a service account's key. A person's own login is not for a cluster to keep.
func (g *googleLogin) Part(_ context.Context, part abi.SecretPart) (string, error) {
	if part != abi.PartKeyFile {
		return "", noSuchPart(g.declared, part)
	}
	source, err := g.source()
	if err != nil {
		return "", err
	}
	var line bytes.Buffer
	if source.kind != serviceAccountKey || json.Compact(&line, source.json) != nil {
		return "", fatal(`run this with a service account's key file, or set ccm.placement = "cluster", where the machines' account serves`,
			"the Google credentials in use (%s) are not a key that a Secret can hold", source.name)
	}
	return line.String(), nil
}
