package redact

import (
	"regexp"
	"strings"
	"sync"
)

// secretName matches the end of the name of a field that holds a secret, whoever
// made it. A bare "token" does not: clouds use that word for paging.
const secretName = `(?:password|passphrase|secret|secret_?(?:access_?)?key|private_?key|key_?material|user_?data|` +
	`(?:session|access|refresh|security|auth|api|identity)[_-]?token)`

// fieldPatterns have two groups: what precedes a value, and the value. It need not
// be closed, since the text may have been cut short.
var fieldPatterns = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(?i)("[\w.-]*` + secretName + `"\s*:\s*")((?:[^"\\]|\\.)+)`),
		regexp.MustCompile(`(?i)("[\w.-]*` + secretName + `\\"\s*:\s*\\")([^"\\]+)`), // JSON, quoted once more
		regexp.MustCompile(`(?i)(<[\w:]*` + secretName + `>(?:\s*<value>)?)(\s*[^<\s][^<]*)`),
		regexp.MustCompile(`(?i)(<key>[\w.]*` + secretName + `</key>\s*<value\b[^>]*>)([^<]+)`), // vSphere's options
		regexp.MustCompile(`(?i)(` + secretName + `(?:\.value)?=)([^&\s"<\\]+)`),
	}
})

// patternsFor spares most text the patterns, which are slow.
func patternsFor(text string) []*regexp.Regexp {
	lower := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(text))
	for _, hint := range []string{"pass", "secret", "privatekey", "keymaterial", "userdata", "token"} {
		if strings.Contains(lower, hint) {
			return fieldPatterns()
		}
	}
	return nil
}

func maskFields(text string) string {
	for _, pattern := range patternsFor(text) {
		text = pattern.ReplaceAllString(text, "${1}"+Mask)
	}
	return text
}

// Learn adds the values of the fields whose names say that they are secret, so
// that they are known when they turn up without the name.
func (s *Set) Learn(document []byte) {
	text := string(document)
	for _, pattern := range patternsFor(text) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			s.Add(match[2])
		}
	}
}
