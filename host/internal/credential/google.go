package credential

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/slipway/slipway/abi"
)

// googleLogin is [abi.SchemeGoogle].
type googleLogin struct {
	*accessTokens
	declared abi.Credential
	source   func() (*googleSource, error)
}

func newGoogle(declared abi.Credential, options Options) Credential {
	source := sync.OnceValues(func() (*googleSource, error) { return findGoogleSource(declared, options) })
	return &googleLogin{&accessTokens{found: options.Found, grant: sync.OnceValues(func() (grant, error) {
		s, err := source()
		if err != nil {
			return grant{}, err
		}
		return grant{name: "to Google with " + s.name, mend: s.mend, client: options.Client(nil), token: s.token, unwatched: s.json == nil}, nil
	})}, declared, source}
}

func (g *googleLogin) Authorize(ctx context.Context, req *http.Request, body []byte, scope abi.Signing) (string, error) {
	if _, err := g.accessTokens.Authorize(ctx, req, body, scope); err != nil {
		return "", err
	}
	// The project that pays for the request is the user's to choose, and not the plugin's.
	req.Header.Del(quotaProjectHeader)
	if source, _ := g.source(); source.quotaProject != "" { // it has given the token
		req.Header.Set(quotaProjectHeader, source.quotaProject)
	}
	return "", nil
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
