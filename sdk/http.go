package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/abi"
)

// API calls one endpoint of the manifest.
type API struct {
	// Endpoint is the endpoint's name.
	Endpoint string
	// Header is sent with every request.
	Header map[string]string
	// Explain, if set, improves the error for a reply that is not 2xx: it puts
	// in the cloud's own message, a mend, or a better class. It is given an
	// error that quotes the body, with the class retry for 408, 429 and 5xx,
	// forbidden for 401 and 403, and otherwise fatal.
	Explain func(reply Response, err *abi.Error)
}

// Request is an HTTP request. Its members are as in [abi.HTTPRequest]: escape
// what goes into URL with net/url.
type Request struct {
	Method string
	URL    string
	Header map[string]string
	Body   []byte
}

// Response is an HTTP reply. The names in Header are in lower case.
type Response struct {
	Status int
	Header map[string]string
	Body   []byte
	// Account is as in [abi.HTTPResponse].
	Account string
}

// ErrNoService is in the error of a request to an endpoint whose
// [abi.Endpoint.Catalog] the cloud does not have.
var ErrNoService = errors.New("the cloud's catalog has no such service")

// Do sends a request. A reply that is not 2xx comes with a classed error, whose
// status [Status] gives.
func (a API) Do(req Request) (Response, error) { return a.send(req, nil) }

func (a API) send(req Request, selection *abi.Select) (Response, error) {
	header := make(map[string]string, len(a.Header)+len(req.Header))
	for _, from := range []map[string]string{a.Header, req.Header} {
		for name, value := range from {
			header[strings.ToLower(name)] = value
		}
	}
	head, body, err := callHost[abi.HTTPResponse](abi.ImportHTTP,
		abi.HTTPRequest{Endpoint: a.Endpoint, Method: req.Method, URL: req.URL, Header: header, Select: selection}, req.Body)
	if err != nil {
		return Response{}, err
	}
	if head.Missing {
		return Response{}, fmt.Errorf("endpoint %q: %w", a.Endpoint, ErrNoService)
	}
	reply := Response{Status: head.Status, Header: head.Header, Body: body, Account: head.Account}
	if reply.Status/100 == 2 {
		return reply, nil
	}
	failure := &abi.Error{Class: classOf(reply.Status), Message: quote(req, reply), RetryAfterMS: head.RetryAfterMS}
	if a.Explain != nil {
		a.Explain(reply, failure)
	}
	return reply, &statusError{status: reply.Status, cause: failure}
}

// JSON sends in, unless it is nil, and decodes the reply into out, unless that
// is nil.
func (a API) JSON(method, url string, in, out any) error {
	req := Request{Method: method, URL: url}
	header := map[string]string{"accept": "application/json"}
	if in != nil {
		var err error
		if req.Body, err = json.Marshal(in); err != nil {
			return fmt.Errorf("%s %s: %w", method, url, err)
		}
		header["content-type"] = "application/json"
	}
	// The API's own headers win over these defaults.
	for name := range a.Header {
		delete(header, strings.ToLower(name))
	}
	req.Header = header
	reply, err := a.Do(req)
	if err != nil || out == nil {
		return err
	}
	return decodeReply(req, reply, out)
}

func decodeReply(req Request, reply Response, out any) error {
	if err := json.Unmarshal(reply.Body, out); err != nil {
		return fmt.Errorf("%s %s: reading the reply: %w", req.Method, req.URL, err)
	}
	return nil
}

// Status returns the HTTP status that caused err, or 0.
func Status(err error) int {
	if failure, ok := errors.AsType[*statusError](err); ok {
		return failure.status
	}
	return 0
}

// IsNotFound reports whether err was caused by the HTTP status 404.
func IsNotFound(err error) bool { return Status(err) == 404 }

// IgnoreNotFound returns err, or nil if it [IsNotFound]. A deletion needs it, since the
// host repeats one whose reply was lost.
func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

type statusError struct {
	status int
	cause  *abi.Error
}

func (e *statusError) Error() string { return e.cause.Error() }
func (e *statusError) Unwrap() error { return e.cause }

func classOf(status int) abi.ErrorClass {
	switch {
	case status == 408, status == 429, status >= 500:
		return abi.ErrorRetry
	case status == 401, status == 403:
		return abi.ErrorForbidden
	}
	return abi.ErrorFatal
}

func quote(req Request, reply Response) string {
	const most = 500
	message := fmt.Sprintf("%s %s: status %d", req.Method, req.URL, reply.Status)
	excerpt := strings.ToValidUTF8(string(reply.Body[:min(len(reply.Body), most)]), "")
	if excerpt = strings.Join(strings.Fields(excerpt), " "); excerpt != "" {
		message += ": " + excerpt
	}
	return message
}
