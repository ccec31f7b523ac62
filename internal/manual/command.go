package manual

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Command is one program's part of a command line, without the variables and the sudo before it.
type Command struct {
	Place
	// Program has no folder.
	Program string
	Args    []string
	// Inline is true within a sentence, which may name a command without giving all of it.
	Inline bool
}

func (c Command) String() string {
	return c.Place.String() + ": `" + strings.Join(append([]string{c.Program}, c.Args...), " ") + "`"
}

var (
	span = regexp.MustCompile("`([^`]+)`")
	// token is a comment, a redirection, what separates commands, or a word. A bar within a word is a choice, as in MACHINE|POOL.
	token      = regexp.MustCompile(`#.*|\d?>>? *\S+|[;&|()]+|\$\(|(?:'[^']*'|"[^"]*"|\$\w|[^\s;&()'"$])+`)
	assignment = regexp.MustCompile(`^\w+=`)
	lookup     = regexp.MustCompile(`"\$\(command -v (\w+)\)"`)
	unquote    = strings.NewReplacer(`'`, "", `"`, "")
)

// Commands returns what may be a command in the blocks of shell, and in the code within sentences.
func Commands(passages []Passage) (all []Command) {
	for _, passage := range passages {
		switch {
		case !passage.Code:
			for _, code := range span.FindAllStringSubmatch(passage.Text, -1) {
				all = append(all, commandsOf(passage.Place, code[1], true)...)
			}
		case passage.Language == "sh", passage.Language == "console", passage.Language == "":
			var continued string
			for i, line := range strings.Split(passage.Text, "\n") {
				line, goesOn := strings.CutSuffix(line, `\`)
				line, prompted := strings.CutPrefix(continued+line, "$ ")
				if continued = ""; goesOn {
					continued = line
				} else if prompted || passage.Language == "sh" {
					all = append(all, commandsOf(Place{passage.Page, passage.Line + i}, line, false)...)
				}
			}
		}
	}
	return all
}

func commandsOf(place Place, line string, inline bool) (all []Command) {
	var words []string
	for _, word := range append(token.FindAllString(lookup.ReplaceAllString(line, "$1"), -1), ";") {
		switch {
		case strings.Trim(word, "$;&|()") == "":
			if len(words) > 0 {
				all = append(all, Command{place, path.Base(words[0]), slices.Clone(words[1:]), inline})
			}
			words = nil
		case word[0] == '#', strings.HasPrefix(strings.TrimLeft(word, "12"), ">"):
		case len(words) == 0 && (word == "sudo" || assignment.MatchString(word)):
		default:
			words = append(words, unquote.Replace(word))
		}
	}
	return all
}
