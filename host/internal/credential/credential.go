// Package credential finds the user's credentials where a cloud's own tools keep
// them, and proves with them who calls. Nothing is looked for until it is needed.
//
// Unless the context has ended, every error is an [*abi.Error].
package credential

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/outside"
)

// Credential is safe for concurrent use.
type Credential interface {
	// Find makes sure that the credential is at hand, which may take a while.
	Find(ctx context.Context) error
	// Authorize puts the proof on a request. It returns the signature, if it made one.
	Authorize(ctx context.Context, req *http.Request, body []byte, scope abi.Signing) (signature string, err error)
	// Part returns a value for a cluster to keep.
	Part(ctx context.Context, part abi.SecretPart) (string, error)
}

// Router is a credential that knows how its cloud is reached.
type Router interface {
	// Route looks for the first of a service's names. Given none, it says only what
	// holds for every service.
	Route(ctx context.Context, names []string) (Route, error)
}

// Route is how the user's settings, or the login, say that a service is reached.
type Route struct {
	// URL is empty if they do not name the service. Source says where it came from.
	URL, Source string
	// TLS is nil to trust the system's roots.
	TLS *tls.Config
	// Proxy is nil to go by the environment.
	Proxy func(*http.Request) (*url.URL, error)
	// Account is [abi.HTTPResponse.Account].
	Account string
}

// Session is a credential whose proof the cloud may stop accepting at any time.
type Session interface {
	// Lapsed is told of a request that got a 401, or its like. It forgets that request's proof,
	// unless it has a newer one already. The request is then sent once more.
	Lapsed(refused *http.Request)
}

// Closer is a credential whose login is to be ended.
type Closer interface{ Close() }

// Throttler is a credential whose cloud asks for a pause with other replies than a 429.
type Throttler interface {
	// Throttled reports whether a reply is one of those.
	Throttled(status int, body []byte) bool
}

// Options are what a credential needs besides its declaration.
type Options struct {
	// World has the variables and the files.
	World outside.World
	// File and CAFile are the paths that the user gave for [abi.Credential.FileKey]
	// and [abi.Credential.CAKey], and Profile is the value of its ProfileKey, if any.
	File, CAFile, Profile string
	// Region is the value of [abi.Credential.RegionKey]. For AWS it is where to ask
	// for a role, if the user's settings name no region.
	Region string
	// Server is the value of [abi.Credential.ServerKey], and Address is what [endpoints]
	// has for the credential's endpoint.
	Server, Address string
	// Client returns a client for logging in, which follows no redirect and gives up
	// by itself. Its TLS settings may be nil.
	Client func(*tls.Config) *http.Client
	// LoginURL returns that of [abi.Credential.Login].
	LoginURL func() string
	// Found is told of each secret before it is used, perhaps more than once.
	Found func(secrets ...string)
	// Hide is told of a secret that goes to no endpoint of the plugin's, and so is not looked for in replies.
	Hide func(secrets ...string)
	// Chosen is told of a password that a person chose, which may also be a word in a resource's name.
	Chosen func(password string)
}

// schemes make the credentials of each scheme.
var schemes = map[abi.Scheme]func(abi.Credential, Options) Credential{
	abi.SchemeBearer:     newToken,
	abi.SchemeHeader:     newToken,
	abi.SchemeBasic:      newBasic,
	abi.SchemeOAuth2:     newOAuthClient,
	abi.SchemeSignature:  newSigner,
	abi.SchemeAWS:        newAWS,
	abi.SchemeGoogle:     newGoogle,
	abi.SchemeKeystone:   newKeystone,
	abi.SchemeAzure:      newAzure,
	abi.SchemeVSphere:    newVSphere,
	abi.SchemeKubeconfig: newKubeconfig,
}

// New returns the credential of a declaration that has passed [Check].
func New(declared abi.Credential, options Options) Credential {
	return schemes[declared.Scheme](declared, options)
}

func fatal(mend, format string, args ...any) error {
	return &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf(format, args...), Mend: mend}
}

func noSuchPart(declared abi.Credential, part abi.SecretPart) error {
	return fatal("report this to the plugin's author", "the credential %s has no part %q", declared.Name, part)
}
