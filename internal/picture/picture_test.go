package main

import (
	"encoding/xml"
	"io"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyWhatStaysOnTheScreenIsDrawn(t *testing.T) {
	long := strings.Repeat("x", columns)
	recording := "<plan> &\r\n⠋ one\r\n⠋ two\r\n\r\x1b[2A\x1b[J\x1b[32m✓\x1b[0m one\r\n" + long + "y\r\n"
	var out strings.Builder
	if err := run(strings.NewReader(recording), &out); err != nil {
		t.Fatal(err)
	}
	var picture svg
	if err := xml.Unmarshal([]byte(out.String()), &picture); err != nil {
		t.Fatal(err)
	}
	var got [][]span
	for _, row := range picture.Rows {
		got = append(got, row.Spans)
	}
	want := [][]span{{{plain, "<plan> &"}}, {{colours["32"], "✓"}, {plain, " one"}}, {{plain, long}}, {{plain, "y"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("drew %q, want %q", got, want)
	}
}

func TestAnUnknownEscapeIsRefused(t *testing.T) {
	for _, recording := range []string{"\x1b[5m", "\x1b[1A", "\x1b]0;title\a"} {
		if err := run(strings.NewReader(recording), io.Discard); err == nil {
			t.Errorf("%q was drawn", recording)
		}
	}
}
