package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// A field's value is whatever JSON its plugin chose, so it is held as `any`:
// nil, bool, json.Number, string, []any, map[string]any, or one of these two.
type (
	// reference stands for another task's output.
	reference struct {
		Key
		output string
	}
	// unknown stands for an output that will exist only during the apply.
	unknown struct{}
)

// Unknown is how a plan shows a value that only the apply will bring.
const Unknown = "(known after apply)"

func (unknown) MarshalJSON() ([]byte, error) { return json.Marshal(Unknown) }

func decode(raw json.RawMessage) (any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	if text, ok := plainString(raw); ok {
		return text, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	return value, err
}

// plainString reads a string of ASCII without escapes. Most values are one, and a decoder for each is costly.
func plainString(raw json.RawMessage) (string, bool) {
	text, opened := bytes.CutPrefix(raw, []byte(`"`))
	text, closed := bytes.CutSuffix(text, []byte(`"`))
	if !opened || !closed || slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b > '~' || b == '"' || b == '\\' }) {
		return "", false
	}
	return string(text), true
}

func encode(value any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from decode, so it has a JSON form
	return bytes.TrimSpace(buffer.Bytes())
}

// rewrite returns a copy of value in which replace has had its say on each part,
// outermost first.
func rewrite(value any, replace func(any) (with any, ok bool, err error)) (any, error) {
	if with, ok, err := replace(value); ok || err != nil {
		return with, err
	}
	var err error
	switch value := value.(type) {
	case []any:
		out := make([]any, len(value))
		for i, element := range value {
			if out[i], err = rewrite(element, replace); err != nil {
				return nil, err
			}
		}
		return out, nil
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			if out[key], err = rewrite(member, replace); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return value, nil
}

// placeholder reports whether value is an [abi.Placeholder].
func placeholder(value any) (p abi.Placeholder, ok bool, err error) {
	object, _ := value.(map[string]any)
	if len(object) != 1 || (object["$ref"] == nil && object["$machine"] == nil) {
		return p, false, nil
	}
	if json.Unmarshal(encode(object), &p) != nil {
		return p, false, errors.New("a placeholder is malformed: " + string(encode(object)))
	}
	return p, true, nil
}

// matches reports whether have is what want asks for. Members that want leaves
// out are not compared, since clouds fill in defaults.
func matches(want, have any) bool {
	if want == nil || have == nil {
		if object, ok := want.(map[string]any); ok {
			return matches(object, map[string]any{})
		}
		return isEmpty(want) && isEmpty(have)
	}
	switch want := want.(type) {
	case map[string]any:
		have, ok := have.(map[string]any)
		for key, member := range want {
			ok = ok && matches(member, have[key])
		}
		return ok
	case []any:
		have, ok := have.([]any)
		ok = ok && len(have) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = matches(want[i], have[i])
		}
		return ok
	case json.Number:
		have, ok := have.(json.Number)
		return ok && sameNumber(want, have)
	}
	return want == have
}

// isEmpty reports whether a cloud might as well have left value out.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	case json.Number:
		return sameNumber(value, "0")
	}
	return value == nil || value == false || value == ""
}

func sameNumber(a, b json.Number) bool {
	if !strings.ContainsAny(string(a+b), ".eE") {
		return a == b // as floats, large IDs would lose their last digits
	}
	x, _ := a.Float64()
	y, _ := b.Float64()
	return x == y
}
