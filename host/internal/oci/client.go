// Package oci reads container registries from the operator's machine, with the mirrors, logins and
// certificate authorities that nodes are given.
package oci

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/slipway/slipway/host/internal/outside"
)

// Client reaches registries. Its zero value is ready for use. Set its fields before the first call.
type Client struct {
	// CAs are PEM certificates to trust beside the machine's own.
	CAs []string
	// Registries has the settings of registries and of mirrors, by host[:port].
	Registries map[string]Registry
	// World is that of a cluster, if the client serves one, and else this computer's.
	World *outside.World

	once sync.Once
	http *http.Client
	auth *auth.Client
}

// Registry says how to reach one host.
type Registry struct {
	// Mirrors are URLs that are tried in order, before the registry itself. A path goes before the repository's.
	Mirrors []string
	// PlainHTTP is implied for a host on loopback that turns out to speak no TLS.
	PlainHTTP bool
	// Login is called only when one is needed. If it is nil, the login is the one that helm or docker has saved, if any.
	Login func() (user, password string, err error)
}

func (c *Client) start() {
	c.once.Do(func() {
		c.http = newHTTPClient(c.Outside(), c.CAs)
		c.auth = &auth.Client{Client: c.http, Credential: c.credential, Cache: auth.NewCache()}
		c.auth.SetUserAgent("slipway")
	})
}

// Outside returns the world that the client is in.
func (c *Client) Outside() outside.World {
	if c.World == nil {
		return outside.Computer()
	}
	return *c.World
}

// HTTP returns a client for other servers, which trusts the same authorities. It honours HTTPS_PROXY, tries again
// when a server is busy, and gives up on one that falls silent.
func (c *Client) HTTP() *http.Client {
	c.start()
	return c.http
}

// Read calls read with a repository at each mirror of its registry and then at the registry, until a call succeeds.
func (c *Client) Read(ctx context.Context, host, repository string, read func(*remote.Repository) error) error {
	c.start()
	own := "https://" + host
	if c.Registries[host].PlainHTTP {
		own = "http://" + host
	}
	var failures []error
	for _, place := range append(append([]string{}, c.Registries[host].Mirrors...), own) {
		at, err := url.Parse(place)
		if err != nil {
			return fmt.Errorf("the address of %s, or of one of its mirrors, is no URL", host)
		}
		repo := &remote.Repository{
			Client: c.auth, PlainHTTP: at.Scheme == "http",
			Reference: registry.Reference{Registry: at.Host, Repository: strings.TrimPrefix(path.Join(at.Path, repository), "/")},
		}
		if place != own {
			repo.Client = mirror{c.auth, host}
		}
		if err = read(repo); errors.Is(err, http.ErrSchemeMismatch) && isLoopback(at.Hostname()) {
			repo.PlainHTTP = true
			err = read(repo)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		failures = append(failures, Explain(at.Host, err))
	}
	return errors.Join(failures...)
}

// mirror asks as containerd does: naming the registry that it stands for.
type mirror struct {
	remote.Client
	registry string
}

func (m mirror) Do(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set("ns", m.registry)
	request.URL.RawQuery = query.Encode()
	return m.Client.Do(request)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Explain adds the mend to a failure to read from a host. Other errors pass unchanged.
func Explain(host string, err error) error {
	var (
		refusal     *errcode.ErrorResponse
		certificate *tls.CertificateVerificationError
		request     *url.Error
		closed      *outside.Refusal
	)
	answered := errors.As(err, &refusal)
	switch {
	case errors.As(err, &closed):
		return closed
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		answered && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s wants a login, or refused the one that it got; check the name, and set user and password in [registries.%[1]q], or use `docker login` or `helm registry login`", host)
	case errors.Is(err, errdef.ErrNotFound), answered && refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not have it; check the name and the version", host)
	case answered:
		// Its URL is left out, since a redirect may have put a signature there.
		return fmt.Errorf("%s answered %d %s; try again later", host, refusal.StatusCode, http.StatusText(refusal.StatusCode))
	case errors.As(err, &certificate):
		return fmt.Errorf("%s: %w; add its CA to trusted_cas in [node], and check the clock", host, certificate)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s speaks plain http; if that is meant, set plain_http = true in [registries.%[1]q]", host)
	case errors.As(err, &request):
		return fmt.Errorf("%s: %w; check the network and HTTPS_PROXY", host, request.Err)
	}
	return err
}
