package gcpsim

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
)

func encode(value any) []byte {
	text, _ := json.Marshal(value) // it holds only what JSON has
	return text
}

func clone(value any) (copied any) {
	_ = json.Unmarshal(encode(value), &copied) // it has just been encoded
	return copied
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value)) // fails only if the client has gone
}

func text(o Object, key string) string {
	s, _ := o[key].(string)
	return s
}

func child(o Object, key string) Object {
	inner, _ := o[key].(Object)
	return inner
}

func elements[T any](o Object, key string) (all []T) {
	list, _ := o[key].([]any)
	for _, element := range list {
		if typed, ok := element.(T); ok {
			all = append(all, typed)
		}
	}
	return all
}

func nameOf(o Object) string { return text(o, "name") }

// fill sets the defaults that a request has left out.
func fill(o, defaults Object) {
	for key, value := range defaults {
		if o[key] == nil {
			o[key] = clone(value)
		}
	}
}

// unordered are the members whose order Google does not promise.
var unordered = []string{"sourceRanges", "sourceTags", "targetTags", "allowed", "backends", "zones", "bindings", "members", "includedPermissions", "tags/items"}

func shuffled(value any, key string) any {
	switch value := value.(type) {
	case Object:
		for name, member := range value {
			if key == "tags" {
				name = "tags/" + name
			}
			shuffled(member, name)
		}
	case []any:
		for _, element := range value {
			shuffled(element, "")
		}
		if slices.Contains(unordered, key) {
			rand.Shuffle(len(value), func(i, j int) { value[i], value[j] = value[j], value[i] })
		}
	}
	return value
}

// refusal is a request's or an operation's error. Compute's reasons are in camel case
// in the first, and in upper case in the second, as are those of IAM.
type refusal struct {
	status          int
	reason, message string
}

func refuse(status int, reason, format string, args ...any) *refusal {
	return &refusal{status, reason, fmt.Sprintf(format, args...)}
}

func notFound(at string) *refusal {
	return refuse(http.StatusNotFound, "notFound", "The resource '%s' was not found", at)
}

func invalid(field, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "invalid", "Invalid value for field 'resource.%s': %s", field, fmt.Sprintf(format, args...))
}

func notReady(at string) *refusal {
	return refuse(http.StatusBadRequest, "resourceNotReady", "The resource '%s' is not ready", at)
}

func (e *refusal) write(w http.ResponseWriter) {
	body := Object{"code": e.status, "message": e.message}
	if e.reason[0] <= 'Z' {
		body["status"] = e.reason
	} else {
		body["errors"] = []Object{{"message": e.message, "domain": "global", "reason": e.reason}}
	}
	writeJSON(w, e.status, Object{"error": body})
}

// Throttle answers as Google does when a rate limit is used up: Compute with a 403, and no Retry-After.
func Throttle(w http.ResponseWriter, r *http.Request) {
	const message = "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute'."
	if strings.HasPrefix(r.URL.Path, ComputePath) {
		refuse(http.StatusForbidden, "rateLimitExceeded", message).write(w)
	} else {
		refuse(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", message).write(w)
	}
}
