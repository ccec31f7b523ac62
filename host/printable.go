package host

import (
	"strconv"
	"strings"
	"unicode"
)

// printable escapes what could steer a terminal, since messages quote clouds and
// machines. It keeps line breaks.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// printableError is an error whose text is safe to print.
type printableError struct{ error }

func (e printableError) Error() string { return printable(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }

func safe(err error) error {
	if err == nil {
		return nil
	}
	return printableError{err}
}
