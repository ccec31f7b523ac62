package credential

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/slipway/slipway/abi"
)

const keystoneHeader = "X-Auth-Token"

// keystone is [abi.SchemeKeystone].
type keystone struct {
	declared abi.Credential
	options  Options
	settings func() (*keystoneSettings, error)
	client   *http.Client
	token    held[keystoneLogin]
}

// keystoneLogin is a token, and what Keystone says of it.
type keystoneLogin struct {
	token                 string
	User, Project         struct{ ID string }
	ApplicationCredential struct{ ID string } `json:"application_credential"`
	Catalog               []tokens.CatalogEntry
}

func newKeystone(declared abi.Credential, options Options) Credential {
	return &keystone{declared: declared, options: options, settings: sync.OnceValues(func() (*keystoneSettings, error) {
		return findKeystoneSettings(declared, options)
	})}
}

func (k *keystone) login(ctx context.Context) (*keystoneLogin, *keystoneSettings, error) {
	s, err := k.settings()
	if err != nil {
		return nil, nil, err
	}
	login, err := k.token.get(ctx, func() (*keystoneLogin, *abi.Error) { return k.ask(ctx, s) })
	return login, s, err
}

func (k *keystone) ask(ctx context.Context, s *keystoneSettings) (*keystoneLogin, *abi.Error) {
	if k.client == nil {
		k.client = k.options.Client(s.tls)
	}
	identity := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{HTTPClient: *k.client}, Endpoint: s.auth.IdentityEndpoint + "/"}
	auth := s.auth
	result := tokens.Create(ctx, identity, &auth)
	if result.Err != nil {
		return nil, s.explain(result.Err)
	}
	login := &keystoneLogin{token: result.Header.Get("X-Subject-Token")}
	if err := result.ExtractIntoStructPtr(login, "token"); err != nil || login.token == "" {
		return nil, &abi.Error{Class: abi.ErrorFatal, Message: s.auth.IdentityEndpoint + " does not answer as Keystone does", Mend: "correct the auth URL in " + s.source}
	}
	k.options.Found(login.token)
	if login.Project.ID == "" {
		return nil, &abi.Error{Class: abi.ErrorFatal, Message: "the login is for no project", Mend: "name one in " + s.source}
	}
	return login, nil
}

// explain says why a login failed. It quotes no reply but Keystone's own message,
// since anything else may quote the request.
func (s *keystoneSettings) explain(err error) *abi.Error {
	failure := &abi.Error{Class: abi.ErrorFatal, Mend: "check the user or application credential, and the project, in " + s.source}
	cause := err.Error()
	refusal, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreached := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	switch status, closed := refusal.Actual, Refusal(err); {
	case closed != nil:
		cause, failure.Mend = closed.Message, closed.Mend
	case untrusted:
		failure.Mend = "if the cloud has a CA of its own, name its certificate with cacert in clouds.yaml, or in OS_CACERT"
	case unreached:
		failure.Class, failure.RetryAfterMS, failure.Mend = abi.ErrorRetry, 1000, "check the auth URL in "+s.source
	case answered:
		var body struct{ Error struct{ Message string } }
		_ = json.Unmarshal(refusal.Body, &body) // a proxy's page has no message
		cause = fmt.Sprintf("%.300s (status %d)", cmp.Or(body.Error.Message, http.StatusText(status)), status)
		if status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError {
			seconds, _ := strconv.ParseInt(refusal.ResponseHeader.Get("Retry-After"), 10, 16) // with none, a second will do
			failure.Class, failure.RetryAfterMS, failure.Mend = abi.ErrorRetry, max(seconds, 1)*1000, ""
		} else if status/100 == 3 || status == http.StatusNotFound && body.Error.Message == "" {
			failure.Mend = "correct the auth URL in " + s.source
		}
	}
	failure.Message = fmt.Sprintf("logging in at %s: %s", s.auth.IdentityEndpoint, strings.TrimSpace(cause))
	return failure
}

func (k *keystone) Find(ctx context.Context) error {
	_, _, err := k.login(ctx)
	return err
}

func (k *keystone) Authorize(ctx context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	login, _, err := k.login(ctx)
	if err == nil {
		req.Header.Set(keystoneHeader, login.token)
	}
	return "", err
}

func (k *keystone) Lapsed(refused *http.Request) {
	k.token.drop(func(login *keystoneLogin) bool { return login.token == refused.Header.Get(keystoneHeader) })
}

// Part gives the user and the project by the IDs that the login has told, so that
// whoever gets them needs no names and no domains.
func (k *keystone) Part(ctx context.Context, part abi.SecretPart) (string, error) {
	login, s, err := k.login(ctx)
	if err != nil {
		return "", err
	}
	parts := map[abi.SecretPart]string{
		abi.PartAuthURL: s.auth.IdentityEndpoint, abi.PartRegion: s.region, abi.PartInterface: s.visibility, abi.PartCA: s.ca,
		abi.PartUserID: "", abi.PartProjectID: "", abi.PartPassword: s.auth.Password,
		abi.PartApplicationCredentialID:     cmp.Or(s.auth.ApplicationCredentialID, login.ApplicationCredential.ID),
		abi.PartApplicationCredentialSecret: s.auth.ApplicationCredentialSecret,
	}
	if s.auth.Password != "" {
		parts[abi.PartUserID], parts[abi.PartProjectID] = login.User.ID, login.Project.ID
	}
	value, known := parts[part]
	switch {
	case !known:
		return "", noSuchPart(k.declared, part)
	case s.auth.TokenID != "":
		return "", fatal("log in with an application credential", "the cluster needs a login of its own, and the token in %s will expire", s.source)
	case s.tls != nil && len(s.tls.Certificates) > 0:
		return "", fatal("set ccm.enabled = false and csi.enabled = false, and install those yourself", "the cluster cannot be given the client certificate in %s", s.source)
	}
	return value, nil
}
