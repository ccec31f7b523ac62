package digitaloceansim

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
)

// created is when everything was made, so that no content changes with time.
const created = "2026-01-02T03:04:05Z"

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// with decodes the request's body for h.
func with[In any](h func(*http.Request, In) (reply, error)) handler {
	return func(r *http.Request) (reply, error) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			return reply{}, &apiError{status: http.StatusBadRequest, ID: "bad_request", Message: err.Error()}
		}
		return h(r, in)
	}
}

// loose is a slug, or an ID that comes as a number.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	*l = loose(bytes.Trim(data, `"`))
	return nil
}

// orEmpty makes JSON's [] of nil.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// shuffled reorders every list in a JSON object. A page's own order is as good as any.
func shuffled(object []byte) []byte {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		panic(err)
	}
	for pending := []any{document}; len(pending) > 0; pending = pending[1:] {
		switch value := pending[0].(type) {
		case members:
			for _, member := range value {
				pending = append(pending, member)
			}
		case []any:
			rand.Shuffle(len(value), func(i, j int) { value[i], value[j] = value[j], value[i] })
			pending = append(pending, value...)
		}
	}
	return encode(document)
}
