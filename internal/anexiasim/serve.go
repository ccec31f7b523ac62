package anexiasim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	strict "sigs.k8s.io/json"
)

// object is a reply for which Anexia's client has no type that encodes as it decodes.
type object = map[string]any

// refusal is an error of the API.
type refusal struct {
	status  int
	message string
	// field is the one that a 422 blames.
	field string
}

func (r *refusal) Error() string { return r.message }

var errNotFound = &refusal{status: http.StatusNotFound, message: "The resource was not found"}

func invalid(field, format string, args ...any) error {
	return &refusal{http.StatusUnprocessableEntity, fmt.Sprintf(format, args...), field}
}

// ServeHTTP is the API.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.started.Add(c.Ahead + time.Since(c.started)*time.Duration(max(c.Speed, 1)))
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	if r.Header.Get("Authorization") != "Token "+c.token {
		Refuse(w, http.StatusUnauthorized, "The token is not valid")
	} else if _, pattern := c.mux.Handler(r); pattern == "" {
		c.fail(w, r, errors.New("there is no such request"))
	} else {
		c.mux.ServeHTTP(w, r)
	}
}

// handle serves "METHOD /path", which takes only the given parameters. Any error
// but a refusal is a violation.
func (c *Cloud) handle(pattern string, handler func(*http.Request) (any, error), parameters ...string) {
	c.mux.HandleFunc(strings.Replace(pattern, " ", " "+BasePath, 1), func(w http.ResponseWriter, r *http.Request) {
		for name := range r.URL.Query() {
			if !slices.Contains(parameters, name) {
				c.fail(w, r, fmt.Errorf("unknown parameter %q", name))
				return
			}
		}
		if reply, err := handler(r); err != nil {
			c.fail(w, r, err)
		} else {
			send(w, http.StatusOK, reply)
		}
	})
}

func (c *Cloud) fail(w http.ResponseWriter, r *http.Request, err error) {
	switch refused, ok := errors.AsType[*refusal](err); {
	case !ok:
		c.violations = append(c.violations, fmt.Sprintf("%s %s: %v", r.Method, r.URL, err))
		Refuse(w, http.StatusBadRequest, err.Error())
	case refused.field != "":
		send(w, refused.status, object{"error": object{"code": refused.status, "message": "Validation failed", "validation": object{refused.field: refused.message}}})
	default:
		Refuse(w, refused.status, refused.message)
	}
}

// Refuse answers with an error in the Engine's form.
func Refuse(w http.ResponseWriter, status int, message string) {
	send(w, status, object{"error": object{"code": status, "message": message}})
}

func send(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
}

// decode refuses a member that the type lacks or spells in another case.
func decode(r *http.Request, into any) (body []byte, err error) {
	if body, err = io.ReadAll(r.Body); err != nil {
		return nil, &refusal{status: http.StatusBadRequest, message: "The request was cut short"}
	}
	faults, err := strict.UnmarshalStrict(body, into)
	return body, errors.Join(append(faults, err)...)
}
