package strictapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// Checker stands before a simulator. It refuses requests that the description
// does not allow, and notes those and such replies.
type Checker struct {
	Description *Description
	Next        http.Handler
	// BasePath is what a request's path has before the description's own.
	BasePath string
	// Refusal is the JSON that goes with the status 400, in the cloud's own shape.
	Refusal string
	// BareErrors lets pass a reply with a status of 400 or more, for a
	// description that gives only successes.
	BareErrors bool

	mu         sync.Mutex
	violations []string
}

// Violations returns what has been noted so far.
func (c *Checker) Violations() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.violations)
}

func (c *Checker) note(r *http.Request, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cause, _, _ := strings.Cut(err.Error(), "\nSchema:")
	c.violations = append(c.violations, fmt.Sprintf("%s %s: %s", r.Method, r.URL, cause))
}

var validation = &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, SkipSettingDefaults: true}

func (c *Checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request, err := c.checkRequest(r, body)
	if err != nil {
		c.note(r, err)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, c.Refusal) // the caller may have left
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := httptest.NewRecorder()
	c.Next.ServeHTTP(reply, r)
	if err := c.checkReply(request, reply); err != nil {
		c.note(r, fmt.Errorf("the reply: %w", err))
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // the caller may have left
}

func (c *Checker) checkRequest(r *http.Request, body []byte) (*openapi3filter.RequestValidationInput, error) {
	doc := c.Description.doc
	path, parameters := c.Description.find(strings.TrimPrefix(r.URL.Path, c.BasePath))
	item := doc.Paths.Value(path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return nil, errors.New("there is no such operation")
	}
	operation := item.GetOperation(r.Method)
	for name := range r.URL.Query() {
		if slices.Concat(item.Parameters, operation.Parameters).GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return nil, fmt.Errorf("there is no parameter %q", name)
		}
	}
	if len(body) > 0 && operation.RequestBody == nil {
		return nil, errors.New("the operation takes no body")
	}
	request := &openapi3filter.RequestValidationInput{
		Request: r, PathParams: parameters, Options: validation,
		Route: &routers.Route{Spec: doc, Path: path, PathItem: item, Method: r.Method, Operation: operation},
	}
	if err := openapi3filter.ValidateRequest(r.Context(), request); err != nil || len(body) == 0 {
		return request, err
	}
	return request, checkMembers(operation.RequestBody.Value.Content, r.Header.Get("Content-Type"), body)
}

func (c *Checker) checkReply(request *openapi3filter.RequestValidationInput, reply *httptest.ResponseRecorder) error {
	if c.BareErrors && reply.Code >= http.StatusBadRequest {
		return nil
	}
	response := &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: reply.Code, Header: reply.Header(), Options: validation}
	if err := openapi3filter.ValidateResponse(request.Request.Context(), response.SetBodyBytes(reply.Body.Bytes())); err != nil {
		return err
	}
	responses := request.Route.Operation.Responses
	for _, described := range []*openapi3.ResponseRef{responses.Status(reply.Code), responses.Default()} {
		if described != nil {
			return checkMembers(described.Value.Content, reply.Header().Get("Content-Type"), reply.Body.Bytes())
		}
	}
	return nil
}
