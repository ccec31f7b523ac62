package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

var root = os.DirFS("../..")

// hold requires that check finds nothing wrong with the manual, and one thing with each of the mistakes.
func hold(t *testing.T, check func([]Passage) []string, mistakes ...string) {
	t.Helper()
	for _, fault := range check(Read(t)) {
		t.Error(fault)
	}
	for _, mistake := range mistakes {
		if faults := check(Parse("docs/planted.md", mistake)); len(faults) != 1 {
			t.Errorf("in %q the check finds %q", mistake, faults)
		}
	}
}

func TestCommandsAreTakenApart(t *testing.T) {
	const page = "Run `slipway replace MACHINE\\|POOL`.\n\n" +
		"    A=$PWD/a \"$(command -v slipway)\" plan\n\n" +
		"```sh\n" +
		"sudo bin/slipway ssh cp -- 'a | b' > out 2> log && make test # slipway no\n" +
		"image=$(slipway fleet \\\n  image \"$name\") | tail\n" +
		"```\n```\n$ slipway status\nslipway is well\n```\n```toml\nname = 1\n```\n"
	var got []string
	for _, c := range Commands(Parse("page", page)) {
		got = append(got, fmt.Sprintf("%d %s %q %t", c.Line, c.Program, c.Args, c.Inline))
	}
	want := []string{
		`1 slipway ["replace" "MACHINE\\|POOL"] true`,
		`3 slipway ["plan"] false`,
		`6 slipway ["ssh" "cp" "--" "a | b"] false`,
		`6 make ["test"] false`,
		`8 slipway ["fleet" "image" "$name"] false`,
		`8 tail [] false`,
		`11 slipway ["status"] false`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nand want\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachProviderHasAClusterFile(t *testing.T) {
	files := ClusterFiles(Read(t))
	for _, name := range gobuild.Plugins {
		if len(files[name]) == 0 {
			t.Errorf("no block of TOML is a whole cluster file for %s", name)
		}
	}
}

func TestMakeHasTheTargetsAndVariables(t *testing.T) {
	makefile, err := fs.ReadFile(root, "Makefile")
	if err != nil {
		t.Fatal(err)
	}
	hold(t, func(passages []Passage) (faults []string) {
		for _, c := range Commands(passages) {
			for _, arg := range c.Args {
				pattern := "(?m)^" + regexp.QuoteMeta(arg) + ":"
				if name, _, isVariable := strings.Cut(arg, "="); isVariable {
					pattern = regexp.QuoteMeta("$(" + name + ")")
				}
				if c.Program == "make" && !regexp.MustCompile(pattern).Match(makefile) {
					faults = append(faults, fmt.Sprintf("%s: the Makefile has no %s", c, arg))
				}
			}
		}
		return faults
	}, "`make tests`", "```sh\nmake build bundel\n```", "`make live CLOUD=aws`")
}

// A folder that is named from the root, or given to go, must exist. The tutorial's go runs in another module.
func TestFoldersExist(t *testing.T) {
	ours := regexp.MustCompile(`^(?:\./)?((?:abi|cmd|examples|host|internal|plugins|scripts|sdk|testscripts)/[a-z][\w/.-]*?)(?:/\.\.\.)?$`)
	hold(t, func(passages []Passage) (faults []string) {
		check := func(place Place, word string) {
			if match := ours.FindStringSubmatch(word); match != nil {
				if _, err := fs.Stat(root, path.Clean(match[1])); err != nil {
					faults = append(faults, fmt.Sprintf("%s: there is no %s", place, word))
				}
			}
		}
		for _, passage := range passages {
			for _, code := range span.FindAllStringSubmatch(passage.Text, -1) {
				check(passage.Place, code[1])
			}
		}
		for _, c := range Commands(passages) {
			for _, arg := range c.Args {
				check(c.Place, arg)
			}
		}
		return faults
	}, "`internal/nowhere`", "`go test ./host/nowhere`")
}

var (
	heading = regexp.MustCompile(`^#+ (.*)`)
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)|\bsrc="([^"]+)"`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchorsOf(page string) (anchors []string) {
	text, _ := fs.ReadFile(root, page) // a folder has no anchors
	for _, passage := range Parse(page, string(text)) {
		if match := heading.FindStringSubmatch(passage.Text); match != nil && !passage.Code {
			anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	hold(t, func(passages []Passage) (faults []string) {
		for _, passage := range passages {
			for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(passage.Text, ""), -1) {
				target := match[1] + match[2]
				if passage.Code || strings.Contains(target, "://") {
					continue
				}
				file, anchor, _ := strings.Cut(target, "#")
				if file == "" {
					file = path.Base(passage.Page)
				}
				file = path.Join(path.Dir(passage.Page), file)
				if _, err := fs.Stat(root, file); err != nil {
					faults = append(faults, fmt.Sprintf("%s: there is no %s", passage.Place, file))
				} else if anchor != "" && !slices.Contains(anchorsOf(file), anchor) {
					faults = append(faults, fmt.Sprintf("%s: %s has no heading for #%s", passage.Place, file, anchor))
				}
			}
		}
		return faults
	}, "[a](nowhere.md)", "[`[a]`](state.md#nowhere)", "[a](../sdk/nowhere)", `<img src="nowhere.svg">`)
}
