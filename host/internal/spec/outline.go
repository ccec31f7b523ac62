package spec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	maxDepth = 32
	// maxKeyLength bounds a whole dotted key. The parser copies a table's name
	// for every key in it, so its memory grows with the product of the two.
	maxKeyLength = 512
	maxValues    = 100_000
)

// outline is where everything stands in a TOML text. The parser keeps no
// positions that can be asked for and has no limits, so this is worked out
// first, by a scan that follows the text's structure and judges nothing else.
type outline struct {
	// places is keyed like `workers.a.labels."x/y"` and `api.from[1]`.
	places map[string]place
	// unquoted has the keys that need quotes, written without them.
	unquoted map[string]place
	// assignments has, by line, each `key = value` that fills just that line.
	assignments map[int]assignment
	// repeats are assignments to a key that was already in use.
	repeats []assignment
}

type place struct {
	line int
	// literal is a number, date or boolean as it was written.
	literal string
}

type assignment struct {
	key        string
	line       int
	start, end int // of the value
}

func (o *outline) find(key string) (place, bool) {
	if p, ok := o.places[key]; ok {
		return p, true
	}
	p, ok := o.unquoted[key]
	return p, ok
}

func child(key, name string) string {
	if key == "" {
		return toml.Key{name}.String()
	}
	return key + "." + toml.Key{name}.String()
}

func element(key string, i int) string { return key + "[" + strconv.Itoa(i) + "]" }

// position is a key in both its spellings, and how deep it lies.
type position struct {
	key, unquoted string
	depth         int
}

type scanner struct {
	outline
	text      string
	pos, line int
	// lengths counts the tables so far in each array of tables.
	lengths map[string]int
	// excess is the limit that ended the scan.
	excess *Problem
}

// scan takes time in proportion to the text, whatever it holds. It is exact as
// far as the text is valid TOML, which is as far as the parser will go.
func scan(text string) (outline, *Problem) {
	s := scanner{text: text, line: 1, lengths: map[string]int{}}
	s.outline = outline{places: map[string]place{}, unquoted: map[string]place{}, assignments: map[int]assignment{}}
	var table position
	for s.skipBlank(); s.more(); s.skipBlank() {
		if s.accept("[") {
			table = s.header()
			s.skipUntil("\n")
			continue
		}
		a, ok := s.assign(table)
		s.skipUntil("#\n")
		if a.end = s.pos; ok && a.line == s.line {
			s.assignments[a.line] = a
		}
	}
	return s.outline, s.excess
}

func (s *scanner) header() position {
	array := s.accept("[")
	at, _ := s.dotted(position{})
	if array {
		s.mark(at)
		s.lengths[at.key]++
		at = s.index(at, s.lengths[at.key]-1)
	}
	s.put(at, place{line: s.line})
	return at
}

// assign scans `key = value`.
func (s *scanner) assign(table position) (assignment, bool) {
	at, ok := s.dotted(table)
	if !ok || !s.accept("=") {
		return assignment{}, false
	}
	s.skipSpaces()
	a := assignment{key: at.key, line: s.line, start: s.pos}
	if _, used := s.places[at.key]; used {
		s.repeats = append(s.repeats, a)
	}
	s.value(at)
	return a, true
}

// dotted scans a key, and marks the tables that it passes through.
func (s *scanner) dotted(at position) (position, bool) {
	for s.more() {
		s.skipSpaces()
		name, ok := s.name()
		if !ok {
			break
		}
		unquoted := name
		if at.depth > 0 {
			unquoted = at.unquoted + "." + name
		}
		at = s.bounded(position{child(at.key, name), unquoted, at.depth + 1})
		if s.skipSpaces(); !s.accept(".") {
			return at, true
		}
		s.mark(at)
		if n := s.lengths[at.key]; n > 0 {
			at = s.index(at, n-1)
		}
	}
	return at, false
}

func (s *scanner) name() (string, bool) {
	start := s.pos
	if !s.skipString() {
		s.skipUntil(" \t\r\n.=#,[]{}\"'")
		return s.text[start:s.pos], s.pos > start
	}
	if inner := s.text[start+1 : max(s.pos-1, start+1)]; !strings.ContainsAny(inner, `\"'`) {
		return inner, true
	}
	// The parser knows the escapes.
	var decoded struct{ Name string }
	err := decode("Name = "+s.text[start:s.pos], &decoded)
	return decoded.Name, err == nil
}

func (s *scanner) value(at position) {
	p := place{line: s.line}
	start := s.pos
	switch {
	case s.skipString():
	case s.accept("["):
		s.members("]", func(i int) { s.value(s.index(at, i)) })
	case s.accept("{"):
		s.members("}", func(int) { s.assign(at) })
	default:
		s.skipUntil(",]}#\n")
		p.literal = strings.TrimSpace(s.text[start:s.pos])
	}
	s.put(at, p)
}

// members scans the inside of an array or an inline table.
func (s *scanner) members(closer string, member func(i int)) {
	for i := 0; ; i++ {
		if s.skipBlank(); !s.more() || s.accept(closer) {
			return
		}
		member(i)
		if s.skipBlank(); !s.accept(",") {
			s.accept(closer)
			return
		}
	}
}

func (s *scanner) index(at position, i int) position {
	return s.bounded(position{element(at.key, i), element(at.unquoted, i), at.depth + 1})
}

// bounded ends the scan if at is past a limit.
func (s *scanner) bounded(at position) position {
	switch {
	case s.excess != nil:
		return at
	case at.depth > maxDepth:
		s.excess = &Problem{Message: fmt.Sprintf("tables and lists are nested deeper than the limit of %d", maxDepth), Mend: "flatten them"}
	case len(at.key) > maxKeyLength:
		s.excess = &Problem{Message: fmt.Sprintf("a key, with its tables' names, is longer than the limit of %d bytes", maxKeyLength), Mend: "shorten it"}
	case len(s.places) >= maxValues:
		s.excess = &Problem{Message: fmt.Sprintf("the file has more keys and list items than the limit of %d", maxValues), Mend: "remove some"}
	default:
		return at
	}
	s.excess.Line, s.pos = s.line, len(s.text)
	return at
}

// mark places a table at its first mention.
func (s *scanner) mark(at position) {
	if _, ok := s.places[at.key]; !ok {
		s.put(at, place{line: s.line})
	}
}

func (s *scanner) put(at position, p place) {
	s.places[at.key] = p
	if at.unquoted != at.key {
		s.unquoted[at.unquoted] = p
	}
}

func (s *scanner) more() bool { return s.pos < len(s.text) }

func (s *scanner) accept(prefix string) bool {
	ok := strings.HasPrefix(s.text[s.pos:], prefix)
	if ok {
		s.pos += len(prefix)
	}
	return ok
}

// skipUntil does not count lines, so stops must hold a newline.
func (s *scanner) skipUntil(stops string) {
	for s.more() && strings.IndexByte(stops, s.text[s.pos]) < 0 {
		s.pos++
	}
}

func (s *scanner) skipSpaces() {
	for s.more() && strings.IndexByte(" \t\r", s.text[s.pos]) >= 0 {
		s.pos++
	}
}

// skipBlank skips spaces, comments and line ends.
func (s *scanner) skipBlank() {
	for {
		switch s.skipSpaces(); {
		case s.accept("\n"):
			s.line++
		case s.accept("#"):
			s.skipUntil("\n")
		default:
			return
		}
	}
}

// skipString skips a string of any of the four kinds, if one starts here.
func (s *scanner) skipString() bool {
	for _, closer := range []string{`"""`, `'''`, `"`, `'`} {
		if !s.accept(closer) {
			continue
		}
		multiline := len(closer) > 1
		for s.more() && !s.accept(closer) {
			if closer[0] == '"' && s.accept(`\`) && !s.more() {
				return true
			}
			if s.text[s.pos] == '\n' {
				if !multiline {
					return true
				}
				s.line++
			}
			s.pos++
		}
		// Quotes right before the closing three belong to the string.
		for multiline && s.more() && s.text[s.pos] == closer[0] {
			s.pos++
		}
		return true
	}
	return false
}
