// Package etcd asks a cluster's etcd about its members, changes them, and takes
// snapshots.
//
// It speaks to etcd's JSON gateway. Five calls are all that it needs, and the gRPC
// client would add about 5 ms to the start of every command.
package etcd

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/slipway/slipway/host/internal/pki"
)

// Address is where kubeadm's etcd listens, as its own machine sees it.
const Address = "127.0.0.1:2379"

const (
	// dialPatience is what a machine that is off costs.
	dialPatience = 5 * time.Second
	retryEvery   = 250 * time.Millisecond
	// longestReply bounds every reply but a snapshot.
	longestReply = 1 << 20
)

// Machine is a control plane, which may have a member.
type Machine struct {
	Name string
	// Node and IP are the name and the peer address that its member would have.
	Node, IP string
	// Dial connects to an address from the machine. It is nil if the machine is gone.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Cluster is the way to an etcd. It keeps no connection between calls.
type Cluster struct {
	machines []Machine
	tls      *tls.Config
}

// New issues a client certificate that lasts for an hour. The machines are in the
// order in which they were made.
func New(ca pki.Keyset, machines []Machine) (*Cluster, error) {
	identity, err := ca.Issue(pki.Client{Name: "slipway", Group: "slipway"}, time.Now(), time.Hour)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(identity.Public), []byte(identity.Private))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Trusted()))
	return &Cluster{machines, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}}, nil
}

// session is a connection to one machine's etcd.
type session struct{ transport *http.Transport }

// connect dials at once, so that the way there is not counted as etcd's slowness.
// The caller must call end.
func (c *Cluster) connect(ctx context.Context, machine Machine) (s session, end func(), err error) {
	dial := func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialPatience)
		defer cancel()
		return machine.Dial(ctx, "tcp", Address)
	}
	first, err := dial(ctx)
	if err != nil {
		return session{}, nil, err
	}
	unused := make(chan net.Conn, 1)
	unused <- first
	s.transport = &http.Transport{TLSClientConfig: c.tls, MaxConnsPerHost: 1, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case conn := <-unused:
			return conn, nil
		default:
			return dial(ctx)
		}
	}}
	return s, func() { s.transport.CloseIdleConnections(); _ = first.Close() }, nil
}

// refusal is etcd's own word for a failure.
type refusal struct {
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

// post returns the body of a reply that tells of success.
func (s session) post(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+Address+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := (&http.Client{Transport: s.transport}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if failure.Timeout() {
			return nil, errors.New("etcd does not answer in time")
		}
		return nil, failure.Err // the URL is the same for every machine
	} else if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	var refused refusal
	if json.NewDecoder(io.LimitReader(reply.Body, longestReply)).Decode(&refused) != nil || refused.Message == "" {
		return nil, fmt.Errorf("etcd's JSON gateway answers %s", reply.Status)
	}
	return nil, &refused
}

func call[Reply, Request any](ctx context.Context, s session, path string, request Request) (reply Reply, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	body, err := s.post(ctx, path, data)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	if data, err = io.ReadAll(io.LimitReader(body, longestReply)); err == nil {
		err = json.Unmarshal(data, &reply)
	}
	return reply, err
}

// persist calls try until it succeeds or patience ends, and returns the last error
// that the end itself did not cause, if there is one.
func persist(ctx context.Context, patience time.Duration, try func(context.Context) error) (last error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(limited)
		if err == nil {
			return nil
		}
		if last == nil || limited.Err() == nil {
			last = err
		}
		select {
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return last
		case <-time.After(retryEvery):
		}
	}
}
