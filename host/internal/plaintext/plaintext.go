// Package plaintext reads text files as editors and shells save them.
package plaintext

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode goes by a byte-order mark, which it removes: UTF-16, as Windows PowerShell's > writes it,
// becomes UTF-8. Bytes without a mark stay as they are.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is malformed becomes U+FFFD
	return bytes.TrimLeft(text, "\ufeff")
}
