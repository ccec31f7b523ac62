//go:build unix

package testscripts

import (
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func init() { commands["save-as"] = command(3, saveAs) }

// save-as ENCODING FROM TO copies a file as a Windows program saves it, with CRLF.
func saveAs(ts *testscript.TestScript, args []string) {
	form := map[string]encoding.Encoding{
		"utf-8":             unicode.UTF8,
		"utf-8-bom":         unicode.UTF8BOM,
		"utf-16":            unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"utf-16-big-endian": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"utf-16-no-bom":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"windows-1252":      charmap.Windows1252,
	}[args[0]]
	if form == nil {
		ts.Fatalf("no such encoding")
	}
	text, err := form.NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[1]), "\n", "\r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(text), 0o644))
}
