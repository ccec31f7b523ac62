package kube

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// transport gives up its connections when a request fails. Behind a load balancer,
// each leads to one server for good, which may have died or lost its etcd, and only
// a new one can lead to another. Requests under way are left to finish.
type transport struct {
	config *rest.Config
	dialer *connrotation.Dialer

	mu sync.Mutex
	// current is nil after a failure.
	current *pool
}

// pool is a set of connections.
type pool struct{ http.RoundTripper }

func newTransport(config *rest.Config) (*transport, error) {
	t := &transport{config: rest.CopyConfig(config)}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: requestTimeout}).DialContext
	}
	t.dialer = connrotation.NewDialer(dial)
	t.config.Dial = t.dialer.DialContext
	if t.config.Proxy == nil { // or client-go would cache every pool for ever
		t.config.Proxy = http.ProxyFromEnvironment
	}
	_, err := t.pool()
	return t, err
}

func (t *transport) pool() (*pool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil {
		fresh, err := rest.TransportFor(t.config)
		if err != nil {
			return nil, err
		}
		t.current = &pool{fresh}
	}
	return t.current, nil
}

func (t *transport) giveUp(failed *pool) {
	t.mu.Lock()
	if t.current == failed {
		t.current = nil
	}
	t.mu.Unlock()
	go utilnet.CloseIdleConnectionsFor(failed.RoundTripper) // a goodbye to a dead server may block
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	used, err := t.pool()
	if err != nil {
		return nil, err
	}
	reply, err := used.RoundTrip(request)
	if err != nil {
		t.giveUp(used)
		return nil, err
	}
	reply.Body = &watchedBody{
		ReadCloser: reply.Body, giveUp: func() { t.giveUp(used) },
		failed: reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusUnauthorized,
	}
	return reply, nil
}

// watchedBody gives up once it is closed, if the reply was a failure or broke off.
type watchedBody struct {
	io.ReadCloser
	failed bool
	giveUp func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.failed = b.failed || err != nil && !errors.Is(err, io.EOF)
	return n, err
}

func (b *watchedBody) Close() error {
	if b.failed {
		defer b.giveUp()
	}
	return b.ReadCloser.Close()
}
