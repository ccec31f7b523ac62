// Package selection carries out an [abi.Select]: it parses a reply, and gives the
// parts that a plugin asked for as JSON.
package selection

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

const (
	maxNesting = 64
	maxValues  = 1_000_000

	maxSelectors = 1000
	maxDepth     = 16 // of selectors within selectors, and of a path
	maxOutput    = 32 << 20
	maxVisits    = 100_000_000
)

// ErrLimit is in the error for a document or a result that is too large.
var ErrLimit = errors.New("the reply is over a limit")

// Query is a sound [abi.Select].
type Query struct{ fields []selector }

type selector struct {
	name string
	// Key and value are nil unless the selector makes a map.
	path, key, value []string
	list             bool
	fields           []selector
	scalar           abi.Scalar
}

// Compile checks a selection.
func Compile(s abi.Select) (*Query, error) {
	if s.Format != abi.FormatJSON && s.Format != abi.FormatXML {
		return nil, fmt.Errorf("there is no format %.63q", s.Format)
	}
	left := maxSelectors
	fields, err := compile(s.Fields, 1, &left)
	if err != nil {
		return nil, err
	}
	return &Query{fields}, nil
}

func compile(fields map[string]abi.Selector, depth int, left *int) (out []selector, err error) {
	if *left -= len(fields); *left < 0 || depth > maxDepth && len(fields) > 0 {
		return nil, fmt.Errorf("it is over the limit of %d selectors, nested %d deep", maxSelectors, maxDepth)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		s := selector{name: name, list: field.List, scalar: field.Type}
		var errs [5]error
		s.path, errs[0] = steps(field.Path)
		if field.Key != "" || field.Value != "" {
			s.key, errs[1] = steps(field.Key)
			s.value, errs[2] = steps(field.Value)
		}
		s.fields, errs[3] = compile(field.Fields, depth+1, left)
		if s.scalar != "" && (s.fields != nil || s.scalar != abi.SelectNumber && s.scalar != abi.SelectBool) {
			errs[4] = fmt.Errorf("it cannot have the type %.63q", s.scalar)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return nil, fmt.Errorf("%.63s: %w", name, err)
		}
		out = append(out, s)
	}
	return out, nil
}

func steps(path string) ([]string, error) {
	names := strings.SplitN(path, "/", maxDepth+1)
	if len(names) > maxDepth || slices.Contains(names, "") {
		return nil, fmt.Errorf(`the path %.200q is not 1 to %d names joined by "/"`, path, maxDepth)
	}
	return names, nil
}

// Apply returns what the query picks from a document, as a JSON object.
func (q *Query) Apply(document *Document) ([]byte, error) {
	var w writer
	w.object(document.root, q.fields)
	if !w.fit() {
		return nil, w.err
	}
	return w.out, nil
}

// writer does nothing more once it has an error.
type writer struct {
	out    []byte
	visits int
	err    error
}

func (w *writer) fit() bool {
	switch {
	case w.err != nil:
	case len(w.out) > maxOutput:
		w.err = fmt.Errorf("%w: more than %d MiB of it is selected", ErrLimit, maxOutput>>20)
	case w.visits > maxVisits:
		w.err = fmt.Errorf("%w: selecting from it takes more than %d steps", ErrLimit, maxVisits)
	}
	return w.err == nil
}

// walk yields the matches of a path in the document's order, and reports whether
// it got to the end.
func (w *writer) walk(from node, path []string, yield func(node) bool) bool {
	if w.visits++; !w.fit() {
		return false
	}
	if len(path) == 0 {
		return from == nil || yield(from)
	}
	each := func(value node, path []string) bool {
		list, ok := value.([]any)
		if !ok {
			return w.walk(value, path, yield)
		}
		return !slices.ContainsFunc(list, func(item any) bool { return !w.walk(item, path, yield) })
	}
	if path[0] == "." {
		return each(from, path[1:])
	}
	switch from := from.(type) {
	case []any:
		return each(from, path)
	case map[string]any:
		return each(from[path[0]], path[1:])
	case *element:
		children := from.children
		if path[0][0] == '@' {
			children = from.attributes
		}
		w.visits += len(children)
		for _, child := range children {
			if child.name == path[0] && !w.walk(child, path[1:], yield) {
				return false
			}
		}
	}
	return true
}

// comma goes before a member or an element, and does nothing before the first.
func (w *writer) comma() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *writer) member(name string) {
	w.comma()
	w.whole(name)
	w.out = append(w.out, ':')
}

func (w *writer) whole(value any) {
	text, _ := json.Marshal(value) // what was decoded can be encoded
	w.out = append(w.out, text...)
}

func (w *writer) object(from node, fields []selector) {
	w.out = append(w.out, '{')
	for i := range fields {
		s, start := &fields[i], len(w.out)
		w.member(s.name)
		if s.key != nil && !w.pairs(from, s) || s.key == nil && !w.matches(from, s.path, s) {
			w.out = w.out[:start]
		}
	}
	w.out = append(w.out, '}')
}

// matches writes the first match of a path, or a list of all. Like pairs and
// single, it reports whether it wrote anything.
func (w *writer) matches(from node, path []string, s *selector) (found bool) {
	start := len(w.out)
	if s.list {
		w.out = append(w.out, '[')
	}
	w.walk(from, path, func(match node) bool {
		before := len(w.out)
		if s.list {
			w.comma()
		}
		if !w.single(match, s) {
			w.out = w.out[:before]
			return true
		}
		found = true
		return s.list
	})
	if !found {
		w.out = w.out[:start]
	} else if s.list {
		w.out = append(w.out, ']')
	}
	return found
}

// pairs writes a map. Of two matches with one key, the first counts.
func (w *writer) pairs(from node, s *selector) bool {
	seen := map[string]bool{}
	w.out = append(w.out, '{')
	w.walk(from, s.path, func(match node) bool {
		w.walk(match, s.key, func(key node) bool {
			if name, ok := textOf(key); ok && !seen[name] {
				seen[name] = true
				w.member(name)
				if !w.matches(match, s.value, s) {
					w.out = append(w.out, "null"...)
				}
			}
			return false
		})
		return true
	})
	w.out = append(w.out, '}')
	return len(seen) > 0
}

func textOf(n node) (string, bool) {
	switch n := n.(type) {
	case *element:
		return n.text, true
	case string:
		return n, true
	case json.Number:
		return n.String(), true
	}
	return "", false
}

func (w *writer) single(match node, s *selector) bool {
	e, isXML := match.(*element)
	switch {
	case s.fields != nil:
		w.object(match, s.fields)
	case !isXML:
		w.whole(match)
	case s.scalar == "":
		w.whole(e.text)
	default:
		return w.scalar(strings.TrimSpace(e.text), s)
	}
	return true
}

func (w *writer) scalar(text string, s *selector) bool {
	if text == "" {
		return false
	}
	if s.scalar == abi.SelectBool {
		if value, err := strconv.ParseBool(text); err == nil {
			w.out = strconv.AppendBool(w.out, value)
			return true
		}
	} else if value, err := strconv.ParseInt(text, 10, 64); err == nil { // JSON has no "+1" or "01"
		w.out = strconv.AppendInt(w.out, value, 10)
		return true
	} else if number, err := json.Marshal(json.Number(text)); err == nil {
		w.out = append(w.out, number...)
		return true
	}
	w.err = fmt.Errorf("%s is %.63q, which is not a %s", strings.Join(s.path, "/"), text, s.scalar)
	return false
}
