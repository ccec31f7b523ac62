// Package manual reads README.md and the pages in docs, so that tests can hold them to the code.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

// Place is a line of a page, whose path is from the module's root.
type Place struct {
	Page string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Page, p.Line) }

// Passage is a line of prose, or a whole block of code.
type Passage struct {
	Place
	Text string
	Code bool
	// Language is the first word after a block's opening fence.
	Language string
}

// Read returns the passages of all pages.
func Read(t testing.TB) (all []Passage) {
	t.Helper()
	dir, err := gobuild.Root()
	if err != nil {
		t.Fatal(err)
	}
	root := os.DirFS(dir)
	pages, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("there are no pages in docs (%v)", err)
	}
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(root, page)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, Parse(page, string(text))...)
	}
	return all
}

var wholeFile = regexp.MustCompile(`(?ms)\A(?:#[^\n]*\n)*name *=.*?^provider *= *"(.*?)"`)

// ClusterFiles returns the blocks of TOML that start with a cluster's name, by their provider.
// A plugin takes seconds to compile, so they are validated by the tests that have compiled it anyway.
func ClusterFiles(passages []Passage) map[string][]Passage {
	files := map[string][]Passage{}
	for _, passage := range passages {
		if match := wholeFile.FindStringSubmatch(passage.Text); match != nil && passage.Language == "toml" {
			files[match[1]] = append(files[match[1]], passage)
		}
	}
	return files
}

var fence = regexp.MustCompile("^ *```(\\S*)")

// Parse knows as much Markdown as the manual uses: code is fenced, or indented after an empty line.
func Parse(page, text string) (all []Passage) {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		passage := Passage{Place: Place{page, i + 1}, Text: lines[i]}
		if opening := fence.FindStringSubmatch(lines[i]); opening != nil {
			passage = Passage{Place: Place{page, i + 2}, Code: true, Language: opening[1]}
			for i++; i < len(lines) && !fence.MatchString(lines[i]); i++ {
				passage.Text += lines[i] + "\n"
			}
		} else if i > 0 && lines[i-1] == "" && strings.HasPrefix(lines[i], "    ") {
			passage.Code, passage.Language = true, "sh"
		}
		all = append(all, passage)
	}
	return all
}
