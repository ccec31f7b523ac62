package capability

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/util/connrotation"

	"github.com/slipway/slipway/host/internal/outside"
)

type transport interface {
	roundTrip(req *http.Request, write bool) (*http.Response, error)
}

// network sends requests over sockets, and each write at most once.
//
// Go's transport repeats a request after a reused connection fails, or an HTTP/2
// stream is reset, provided that it can produce the body again. So it is never
// told how, and a write that has no body gets an HTTP/1 connection of its own.
type network struct {
	world          outside.World
	shared, single *http.Transport
	// dialer knows the connections that are open.
	dialer *connrotation.Dialer

	mu  sync.Mutex
	kin []*network
}

// newNetwork trusts the system's roots if secure is nil, and takes the world's proxy if proxy is.
func newNetwork(world outside.World, secure *tls.Config, proxy outside.ProxyFunc) *network {
	dialer := connrotation.NewDialer(world.Dial)
	transport := func() *http.Transport {
		guarded := world.Guard(&http.Transport{
			TLSClientConfig:        secure.Clone(),
			TLSHandshakeTimeout:    10 * time.Second,
			ResponseHeaderTimeout:  45 * time.Second,
			IdleConnTimeout:        30 * time.Second,
			MaxIdleConnsPerHost:    16,
			MaxResponseHeaderBytes: 256 << 10,
			Protocols:              new(http.Protocols),
		}, proxy)
		guarded.DialContext = dialer.DialContext
		return guarded
	}
	n := &network{world: world, dialer: dialer, shared: transport(), single: transport()}
	n.shared.Protocols.SetHTTP1(true)
	n.shared.Protocols.SetHTTP2(true)
	n.single.Protocols.SetHTTP1(true)
	n.single.DisableKeepAlives = true
	return n
}

func (n *network) roundTrip(req *http.Request, write bool) (*http.Response, error) {
	if !write {
		read := req.Clone(req.Context())
		if _, set := read.Header["Idempotency-Key"]; !set {
			read.Header["Idempotency-Key"] = nil // not sent, but lets Go repeat a POST
		}
		return n.shared.RoundTrip(read)
	}
	if req.ContentLength == 0 {
		return n.single.RoundTrip(req)
	}
	once := *req
	once.GetBody = nil
	return n.shared.RoundTrip(&once)
}

// trusting returns a network with other TLS settings and, unless that is nil, another proxy.
// It is closed with this one.
func (n *network) trusting(secure *tls.Config, proxy outside.ProxyFunc) *network {
	n.mu.Lock()
	defer n.mu.Unlock()
	other := newNetwork(n.world, secure, proxy)
	n.kin = append(n.kin, other)
	return other
}

// client is [credential.Options.Client].
func (n *network) client(secure *tls.Config) *http.Client {
	if secure != nil {
		n = n.trusting(secure, nil)
	}
	return &http.Client{
		Transport: n.shared, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shared.CloseIdleConnections()
	n.dialer.CloseAll() // a login may still be waiting for its answer
	for _, other := range n.kin {
		other.close()
	}
}

// service hands requests straight to a handler of the host.
type service struct{ handler http.Handler }

func (s service) roundTrip(req *http.Request, _ bool) (resp *http.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			resp, err = nil, fmt.Errorf("the service panicked: %v", cause)
		}
	}()
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	incoming := req.Clone(ctx)
	incoming.URL.Scheme, incoming.URL.Host, incoming.RequestURI = "", "", req.URL.RequestURI()
	w := &recorder{header: http.Header{}}
	s.handler.ServeHTTP(w, incoming)
	if w.status == 0 && ctx.Err() != nil {
		return nil, ctx.Err() // the handler gave up, which is no 200
	}
	w.WriteHeader(http.StatusOK)
	if req.Method == http.MethodHead {
		w.body.Reset()
	}
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(&w.body)}, nil
}

// recorder keeps a reply, up to one byte more than the limit.
type recorder struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	n, _ := r.body.Write(p[:min(len(p), maxBody+1-r.body.Len())])
	if n < len(p) {
		return n, errTooLarge
	}
	return n, nil
}
