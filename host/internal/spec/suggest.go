package spec

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold drops what people vary without meaning to: letter case and separators.
func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// Suggest returns the known word that word was probably meant to be, or "".
func Suggest(word string, known []string) string {
	word = fold(word)
	best, least := "", 1+min(max((len(word)+1)/4, 1), 3)
	for _, k := range known {
		if d := distance(word, fold(k)); d < least {
			best, least = k, d
		}
	}
	return best
}

// distance counts the slips between two words. Two swapped letters are one.
func distance(a, b string) int {
	if gap := max(len(a)-len(b), len(b)-len(a)); gap > 3 {
		return gap
	}
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
