package credential

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/abi"
)

// kubeconfig is [abi.SchemeKubeconfig]. client-go says what goes on a request, and the host
// sends it, since client-go's own transport would repeat a write.
type kubeconfig struct {
	declared abi.Credential
	options  Options
	context  func() (*kubeContext, error)
	// wrappers are client-go's, around a [headerTrap].
	wrappers func() (http.RoundTripper, error)

	// lapses lets requests that were refused together cause one new login.
	lapses sync.Mutex

	mu sync.Mutex
	// worked says that there has been a proof. Until then a failure is kept, so that calls in
	// parallel do not each run a helper in vain.
	worked  bool
	failure error
}

func newKubeconfig(declared abi.Credential, options Options) Credential {
	k := &kubeconfig{declared: declared, options: options}
	k.context = sync.OnceValues(func() (*kubeContext, error) { return findKubeContext(declared, options) })
	k.wrappers = sync.OnceValues(func() (http.RoundTripper, error) {
		c, err := k.context()
		if err != nil {
			return nil, err
		}
		wrappers, err := rest.HTTPWrappersForConfig(c.rest, headerTrap{})
		return wrappers, c.faulty(err)
	})
	return k
}

// headerTrap sends nothing. It answers with the request's own header, and the status in its context.
type headerTrap struct{}

func (trap headerTrap) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: req.Context().Value(trap).(int), Header: req.Header, Body: http.NoBody}, nil
}

// proof returns the headers that client-go adds, and lets it believe that they got the status.
func (k *kubeconfig) proof(status int) (http.Header, error) {
	wrappers, err := k.wrappers()
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failure != nil {
		return nil, k.failure
	}
	req := (&http.Request{Header: http.Header{}}).WithContext(context.WithValue(context.Background(), headerTrap{}, status))
	resp, err := wrappers.RoundTrip(req) //nolint:bodyclose // it has none
	if err != nil {
		c, _ := k.context() // it has given the wrappers
		// What follows "decoding stdout" may quote a token.
		cause, _, garbled := strings.Cut(err.Error(), "decoding stdout")
		if garbled {
			cause += "its helper printed no ExecCredential"
		}
		failure := &abi.Error{Class: abi.ErrorFatal, Message: "logging in with " + c.source + ": " + strings.Join(strings.Fields(cause), " "), Mend: "see whether kubectl works with it"}
		if k.worked {
			failure.Class, failure.RetryAfterMS = abi.ErrorRetry, loginPause.Milliseconds()
		} else {
			k.failure = failure
		}
		return nil, failure
	}
	k.worked = true
	_, secret, _ := strings.Cut(resp.Header.Get("Authorization"), " ")
	k.options.Found(secret)
	return resp.Header, nil
}

// awaitProof does not wait for a helper, which client-go cannot stop, once ctx has ended or its time is up.
func (k *kubeconfig) awaitProof(ctx context.Context, status int) (http.Header, error) {
	type outcome struct {
		header http.Header
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		header, err := k.proof(status)
		done <- outcome{header, err}
	}()
	select {
	case got := <-done:
		return got.header, got.err
	case <-time.After(maxSearch):
		return nil, fatal("log in with kubectl first, so that its helper has nothing to ask", "the kubeconfig's exec helper gave no login within %v", maxSearch)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (k *kubeconfig) Find(ctx context.Context) error {
	_, err := k.awaitProof(ctx, http.StatusOK)
	return err
}

func (k *kubeconfig) Authorize(ctx context.Context, req *http.Request, _ []byte, _ abi.Signing) (string, error) {
	header, err := k.awaitProof(ctx, http.StatusOK)
	maps.Copy(req.Header, header)
	return "", err
}

// Lapsed implements [Session]: told of a 401, client-go runs the helper again.
func (k *kubeconfig) Lapsed(refused *http.Request) {
	k.lapses.Lock()
	defer k.lapses.Unlock()
	ctx := refused.Context()
	if now, err := k.awaitProof(ctx, http.StatusOK); err == nil && now.Get("Authorization") == refused.Header.Get("Authorization") {
		_, _ = k.awaitProof(ctx, http.StatusUnauthorized) // the next request meets any failure
	}
}

// Route implements [Router].
func (k *kubeconfig) Route(context.Context, []string) (Route, error) {
	c, err := k.context()
	if err != nil {
		return Route{}, err
	}
	server, _, badURL := rest.DefaultServerUrlFor(c.rest)
	secure, badTLS := rest.TLSConfigFor(c.rest)
	if err := errors.Join(badURL, badTLS); err != nil {
		return Route{}, c.faulty(err)
	}
	return Route{URL: server.String(), Source: "the server of " + c.source, TLS: secure, Proxy: c.rest.Proxy, Account: cmp.Or(c.namespace, "default")}, nil
}

func (k *kubeconfig) Part(_ context.Context, part abi.SecretPart) (string, error) {
	if part != abi.PartKubeconfig && part != abi.PartServer {
		return "", noSuchPart(k.declared, part)
	}
	c, err := k.context()
	switch {
	case err != nil:
		return "", err
	case part == abi.PartServer:
		return c.rest.Host, nil
	}
	return c.selfContained(k.options.World, k.options.Hide)
}
