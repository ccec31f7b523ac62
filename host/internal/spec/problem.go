package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Problem is one fault in the cluster file.
type Problem struct {
	File string `json:"file"`
	// Line is 0 for a fault of the file as a whole.
	Line    int    `json:"line"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	Mend    string `json:"mend,omitempty"`
}

// String is one line: "cluster.toml:12: key: message; mend". Control characters
// are escaped, since a plugin may have supplied the text.
func (p Problem) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Key != "" {
		s += ": " + p.Key
	}
	s += ": " + p.Message
	if p.Mend != "" {
		s += "; " + p.Mend
	}
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Problems is the error for a file that has any.
type Problems []Problem

// Error gives one problem a line, in the file's order.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps.sorted() {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func (ps Problems) sorted() Problems {
	return slices.SortedStableFunc(slices.Values(ps), func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

// source says where in the file each key stands.
type source struct {
	// file is the path as the user gave it.
	file string
	outline
}

func (s *source) problem(key, message, mend string) Problem {
	line := 1
	for k := key; k != ""; k = parent(k) {
		if p, ok := s.find(k); ok {
			line = p.line
			break
		}
	}
	return Problem{File: s.file, Line: line, Key: key, Message: message, Mend: mend}
}

// parent drops a key's last name or index.
func parent(key string) string {
	return key[:max(strings.LastIndexAny(key, ".["), 0)]
}

// IsSet reports whether the file itself sets a dotted key, such as
// "network.pods" or "workers.general.type". A name that needs quotes in TOML
// may be given with or without them.
func (c *Cluster) IsSet(key string) bool {
	_, ok := c.source.find(key)
	return ok
}

// Problem makes a problem at the line of key, or of its nearest table that the
// file has.
func (c *Cluster) Problem(key, message, mend string) Problem {
	return c.source.problem(key, message, mend)
}

const notAvailable = "not available in this version of Slipway"

// quote shows a value from the file, cut short if it is long.
func quote(s string) string {
	const most = 80
	if len(s) > most {
		return strconv.Quote(strings.ToValidUTF8(s[:most], "")) + "..."
	}
	return strconv.Quote(s)
}

// list joins words as "a, b or c", each in the given format.
func list(format string, words []string) string {
	var b strings.Builder
	for i, w := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			b.WriteString(" or ")
		default:
			b.WriteString(", ")
		}
		fmt.Fprintf(&b, format, w)
	}
	return b.String()
}
