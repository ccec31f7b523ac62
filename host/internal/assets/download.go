package assets

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"
)

const (
	attempts    = 5
	mendNetwork = "check the network and HTTPS_PROXY, or set [assets] mirror or bundle"
)

// These are variables so that tests need not wait.
var (
	firstBackoff = 500 * time.Millisecond
	// stallTimeout bounds silence and not the whole download, so that a slow link still gets there.
	stallTimeout = 30 * time.Second
)

var (
	errStalled   = errors.New("the server stopped sending")
	errDowngrade = errors.New("it redirects from https to http")
)

// defaultClient trusts the machine's authorities alone.
var defaultClient = NewClient(nil)

// NewClient returns a client for downloads, whose Transport is an [*http.Transport].
// It trusts the given PEM certificates beside the machine's own.
func NewClient(cas []string) *http.Client {
	transport := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		IdleConnTimeout: 30 * time.Second,
		// Some servers label a .tar.gz as gzip-encoded; decoding it would change its hash.
		DisableCompression: true,
	}
	if len(cas) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		for _, ca := range cas {
			roots.AppendCertsFromPEM([]byte(ca))
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https" {
			return errDowngrade
		}
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		return nil
	}}
}

// passingError is a fault that another try may not meet.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// download hands the body at a URL to consume, starting afresh after each passing fault. The client may be nil.
func download(ctx context.Context, client *http.Client, from string, consume func(io.Reader) error) error {
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, backoff*2 {
		err := get(ctx, cmp.Or(client, defaultClient), from, consume)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		var passing passingError
		if !errors.As(err, &passing) {
			return err
		}
		if attempt == attempts {
			return fmt.Errorf("%s failed %d times: %w; %s", redact(from), attempts, passing.error, mendNetwork)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff + rand.N(backoff/2)): // all of a cluster's nodes ask at once
		}
	}
}

func get(ctx context.Context, client *http.Client, from string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("%w for %s", errStalled, stallTimeout)) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, from, nil)
	if err != nil {
		return errors.New("its URL is malformed; check [assets] mirror") // err would quote the credentials
	}
	req.Header.Set("User-Agent", "slipway")
	resp, err := client.Do(req)
	if err != nil {
		return requestError(from, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusError(from, resp.StatusCode)
	}
	return consume(&watchedBody{body: resp.Body, watchdog: watchdog})
}

func requestError(from string, err error) error {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err // the wrapper hides a password, but not a token that is given as the user
	}
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.As(err, &certificate):
		return fmt.Errorf("%s: %w; add its CA to this machine's trusted certificates, and check the clock", redact(from), err)
	case errors.Is(err, errDowngrade):
		return fmt.Errorf("%s: %w; serve the file over https", redact(from), err)
	}
	return passingError{err}
}

func statusError(from string, code int) error {
	answer := fmt.Errorf("%d %s", code, http.StatusText(code))
	mend := mendNetwork
	switch {
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return passingError{answer}
	case code == http.StatusNotFound:
		mend = "check that this version was released and, if you use a mirror, that it has the file"
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		mend = "check the credentials of your mirror or proxy"
	}
	return fmt.Errorf("%s: %w; %s", redact(from), answer, mend)
}

// watchedBody runs the watchdog only while a read waits, and marks a failed read as a passing fault, which tells
// it from the consumer's own errors, such as a full disk.
type watchedBody struct {
	body     io.Reader
	watchdog *time.Timer
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.watchdog.Reset(stallTimeout)
	n, err := w.body.Read(p)
	w.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = passingError{fmt.Errorf("the download was cut off: %w", err)}
	}
	return n, err
}

// redact drops the parts of a URL that may hold credentials.
func redact(from string) string {
	u, err := url.Parse(from)
	if err != nil {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
