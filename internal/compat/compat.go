// Package compat holds tests to files that are made from the code: the baselines, which list
// what a release has promised, and the reference pages. `make generate` brings both up to date.
package compat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func generating() bool { return os.Getenv("SLIPWAY_GENERATE") != "" }

// Promises compares what the code offers, a line for each thing, with the baseline of that name.
// A line that has gone is a breaking change, which `make generate` does not accept either.
func Promises(t testing.TB, name string, offered []string) {
	t.Helper()
	if err := promises(inModule(t, "internal/compat/baseline/"+name+".txt"), offered, generating()); err != nil {
		t.Error(err)
	}
}

func promises(path string, offered []string, write bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	promised := sorted(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }))
	offered = sorted(offered)
	switch gone, added := without(promised, offered), without(offered, promised); {
	case len(gone) > 0:
		return fmt.Errorf("this is a breaking change, since %s promises:\n%sKeep these, and add what is new beside them. New are:\n%s",
			path, marked("-", gone), marked("+", added))
	case len(added) == 0:
		return nil
	case !write:
		return fmt.Errorf("%s lacks these; run `make generate` to promise them for good:\n%s", path, marked("+", added))
	}
	return os.WriteFile(path, []byte(strings.Join(offered, "\n")+"\n"), 0o644)
}

func sorted(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

func without(lines, sortedOthers []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(sortedOthers, line)
		return found
	})
}

func marked(mark string, lines []string) string {
	var out strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&out, mark, line)
	}
	return out.String()
}

const (
	begin = "<!-- From here to the next comment, `make generate` writes this page from the code. -->\n"
	end   = "<!-- The end of what `make generate` writes. -->\n"
)

// Page compares text with the generated part of a page in docs.
func Page(t testing.TB, name, text string) {
	t.Helper()
	if err := page(inModule(t, "docs/"+name), text, generating()); err != nil {
		t.Error(err)
	}
}

func page(path, text string, write bool) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(content), begin)
	old, after, found := strings.Cut(rest, end)
	switch text = "\n" + strings.TrimSpace(text) + "\n\n"; {
	case !found:
		return fmt.Errorf("%s has no place for what is generated; put these lines there:\n%s%s", path, begin, end)
	case old == text:
		return nil
	case !write:
		return fmt.Errorf("%s is out of date; run `make generate`", path)
	}
	return os.WriteFile(path, []byte(before+begin+text+end+after), 0o644)
}

// Row is a row of a Markdown table.
func Row(cells ...string) string {
	escape, row := strings.NewReplacer("|", `\|`, "\n", " "), "|"
	for _, cell := range cells {
		row += strings.TrimRight(" "+escape.Replace(cell), " ") + " |"
	}
	return row + "\n"
}

// Header starts a Markdown table.
func Header(cells ...string) string {
	return "\n" + Row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// Sentence gives a line of help its capital.
func Sentence(help string) string {
	first := min(1, len(help))
	return strings.ToUpper(help[:first]) + help[first:]
}

// inModule leads from a test's folder to a path from the module's root.
func inModule(t testing.TB, path string) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, path)
		}
	}
	t.Fatalf("the test runs in no module (%v)", err)
	return ""
}
