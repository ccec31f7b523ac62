package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

// maxSyntaxErrors bounds how often a file is parsed again.
const maxSyntaxErrors = 10

// decode is toml.Decode, which panics where it finds itself confused.
func decode(text string, into any) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s", strings.TrimSpace(fmt.Sprint(p)))
		}
	}()
	_, err = toml.Decode(text, into)
	return err
}

// parse reports false if a syntax error leaves the rest of the file in doubt.
// One that is confined to a value does not: the value is taken out and the file
// parsed again, so that its other problems are found in the same pass.
func (r *reader) parse(text string) (map[string]any, bool) {
	for last := 0; len(r.problems) < maxSyntaxErrors; {
		var excess *Problem
		if r.outline, excess = scan(text); excess != nil {
			r.addAt(*excess)
			break
		}
		data := map[string]any{}
		err := decode(text, &data)
		if err == nil {
			// The parser drops a value whose key is already a table.
			for _, a := range r.repeats {
				r.addAt(Problem{Line: a.line, Key: a.key, Message: "is set twice", Mend: "keep one of the two"})
			}
			return data, true
		}

		p, confined := r.explain(text, err)
		if p.Line == last && last != 0 {
			break
		}
		r.addAt(p)
		if !confined {
			break
		}
		a := r.assignments[p.Line]
		text, last = text[:a.start]+`""`+text[a.end:], p.Line
	}
	return nil, false
}

var (
	colonAssignment = regexp.MustCompile(`^\s*[\w.-]+\s*:`)
	keyNeedsQuotes  = regexp.MustCompile(`(?:^|[{,])\s*([\w.-]+/[\w./-]+)\s*=`)
)

// explain words a parser's error, and says whether the fault lies within the
// value of an assignment on one line.
func (r *reader) explain(text string, err error) (p Problem, confined bool) {
	pe, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return Problem{Message: "is not valid TOML: " + err.Error(), Mend: "look for a key that is set twice"}, false
	}
	// The parser's own line is one off when the fault is a line's end.
	at := min(max(pe.Position.Start, 0), len(text))
	p.Line = 1 + strings.Count(text[:at], "\n")
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
	a, assigned := r.assignments[p.Line]
	value := strings.TrimSpace(text[a.start:a.end])
	p.Key = a.key

	first, size := utf8.DecodeRuneInString(pe.Message)
	p.Message = fmt.Sprintf("not valid TOML: %c%.200s", unicode.ToLower(first), strings.TrimSuffix(pe.Message[size:], "."))
	p.Mend = "correct this line, or a bracket or quote left open above it"

	code, _, _ := strings.Cut(line, "#")
	hidden := strings.IndexFunc(code, func(c rune) bool { return c > unicode.MaxASCII && !unicode.IsPrint(c) })
	switch {
	case strings.Contains(pe.Message, "already"):
		p.Mend = "a key or a table may appear only once, so merge the two"
		return p, false
	case strings.Contains(pe.Message, "escape") || strings.Contains(pe.Message, "hexadecimal digits after"):
		p.Mend = `write a backslash twice, or put the text in 'single quotes'`
	case strings.ContainsAny(code, "“”„‘’‚«»"):
		p.Message, p.Mend = "has typographic (smart) quotes, which TOML does not read", `replace them with straight ones (")`
	case hidden >= 0:
		c, _ := utf8.DecodeRuneInString(code[hidden:])
		p.Message, p.Mend = fmt.Sprintf("has the invisible character %U", c), "remove it, or type a plain space"
	case keyNeedsQuotes.MatchString(code):
		p.Message, p.Mend = "a key with a slash needs quotes", "write "+quote(keyNeedsQuotes.FindStringSubmatch(code)[1])
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		p.Message, p.Mend = "this is a Markdown code fence", "remove it, and the one that closes it"
	case colonAssignment.MatchString(code):
		p.Mend = "write key = value, since this file is TOML"
	case !assigned || at < a.start:
	case value == "":
		p.Message, p.Mend = "has no value", "give one, or remove the line"
	case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
		p.Message, p.Mend = value+" is not a TOML value", "write "+strings.ToLower(value)
	case !strings.ContainsAny(value, `"'[]{}`) && strings.Trim(value, "0123456789") != "":
		p.Message, p.Mend = "text needs quotes", "write "+quote(value)
	}
	open := strings.Count(value, "[") != strings.Count(value, "]") || strings.Count(value, "{") != strings.Count(value, "}")
	return p, assigned && at >= a.start && !open
}
