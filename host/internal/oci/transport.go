package oci

import (
	"context"
	"net"
	"net/http"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/outside"
)

// silence is how long a server may say nothing. There is no limit on a whole download, which may be large.
const silence = time.Minute

func newHTTPClient(world outside.World, cas []string) *http.Client {
	client := assets.NewClient(cas)
	transport := world.Guard(client.Transport.(*http.Transport), nil)
	transport.DisableKeepAlives = !world.IsComputer() // nothing closes the client
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := world.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatient{conn}, nil
	}
	client.Transport = retry.NewTransport(transport)
	return client
}

// impatient fails once it has waited for too long since it last read or wrote.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
