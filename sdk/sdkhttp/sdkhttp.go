// Package sdkhttp lets a plugin use its cloud's own Go SDK, or anything else that takes an [http.Client].
//
//	const base = "https://api.example.com/v1"
//	client := &http.Client{Transport: sdkhttp.Transport{Endpoint: "api", BaseURL: base}}
//
// It is apart from package sdk because net/http makes a module about 7 MB larger and slower
// to load. Switch off the cloud SDK's retries and waiting, which are the host's job, and its
// search for credentials: give it any token, which is dropped.
package sdkhttp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Transport is an [http.RoundTripper] that sends requests through the host, under the manifest's rules.
//
// A reply of 408, 429 or 5xx comes back as an error of the class retry, and not as a response, so
// that the host still knows to call again once the cloud's SDK has wrapped it.
type Transport struct {
	// Endpoint is the endpoint's name in the manifest.
	Endpoint string
	// BaseURL is what the client puts before its paths. It stands for the endpoint's
	// base URL, which the user may have changed. Other URLs, such as a link to the next
	// page, go to the host as they are.
	BaseURL string
}

// dropped are the headers that clients set by themselves, and that only the host may.
var dropped = map[string]bool{
	"authorization": true, "x-auth-token": true, "cookie": true,
	"accept-encoding": true, "connection": true, "content-length": true, "expect": true, "host": true,
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	req, err := t.request(r)
	if err != nil {
		return nil, err
	}
	reply, err := sdk.API{Endpoint: t.Endpoint}.Do(req)
	if failure, ok := errors.AsType[*abi.Error](err); err != nil && (reply.Status == 0 || ok && failure.Class == abi.ErrorRetry) {
		return nil, err
	}
	header := make(http.Header, len(reply.Header))
	for name, value := range reply.Header {
		header.Set(name, value)
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", reply.Status, http.StatusText(reply.Status)), StatusCode: reply.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
		Request: r,
	}, nil
}

func (t Transport) request(r *http.Request) (req sdk.Request, err error) {
	if r.Body != nil {
		req.Body, err = io.ReadAll(r.Body)
		err = errors.Join(err, r.Body.Close())
	}
	req.Method, req.Header = cmp.Or(r.Method, http.MethodGet), map[string]string{}
	for name, values := range r.Header {
		if name = strings.ToLower(name); !dropped[name] {
			req.Header[name] = strings.Join(values, ", ")
		}
	}
	target := *r.URL
	target.User, target.Fragment = nil, ""
	req.URL = target.String()
	if rest, ok := strings.CutPrefix(req.URL, strings.TrimSuffix(t.BaseURL, "/")); ok && (rest == "" || rest[0] == '/' || rest[0] == '?') {
		req.URL = "/" + strings.TrimPrefix(rest, "/")
	}
	return req, cmp.Or(err, r.Context().Err())
}
