package host

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/slipway/slipway/host/internal/redact"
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

// printableLine is for text that must not pass for a line of its own.
func printableLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(printable(text))
}

// printableWriter is [printable] for a stream.
type printableWriter struct {
	out io.Writer
	// begun is the start of a character whose end is yet to come.
	begun []byte
}

func (w *printableWriter) Write(p []byte) (int, error) {
	text, whole := append(w.begun, p...), 0
	for whole < len(text) && utf8.FullRune(text[whole:]) {
		_, size := utf8.DecodeRune(text[whole:])
		whole += size
	}
	w.begun = text[whole:]
	if _, err := io.WriteString(w.out, printable(string(text[:whole]))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// printableJSON returns the same value, with escapes for what JSON lets stand in
// a string although it could steer a terminal.
func printableJSON(value json.RawMessage) (out json.RawMessage) {
	for _, r := range string(value) {
		if r < ' ' || unicode.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// printableError is an error whose text is safe to print.
type printableError struct {
	error
	secrets *redact.Set
}

func (e printableError) Error() string { return printable(e.secrets.String(e.error.Error())) }
func (e printableError) Unwrap() error { return e.error }

// safe is for an error that leaves the package. It keeps the cluster's secrets out of it, and adds any refusal that caused it.
func (c *Cluster) safe(err error) error {
	if err = c.world.Explain(err); err == nil {
		return nil
	}
	return printableError{err, c.secrets}
}
