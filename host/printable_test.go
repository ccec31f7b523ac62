package host

import (
	"slices"
	"strings"
	"testing"
)

func TestAStreamIsEscapedHoweverItIsCut(t *testing.T) {
	const text, want = "é\x1b[2J\u009b世\t\u202e\n", `é\x1b[2J\u009b世` + "\t" + `\u202e` + "\n"
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		w := &printableWriter{out: &out}
		for piece := range slices.Chunk([]byte(text), size) {
			if n, err := w.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		if out.String() != want {
			t.Errorf("in pieces of %d it gives %q", size, &out)
		}
	}
}
