package kit

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestTheSyntaxIsThatOfItsRegularExpression(t *testing.T) {
	label := regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,3}[A-Za-z0-9])?$`)
	size := regexp.MustCompile(`^C[1-9][0-9]?-M[1-9][0-9]?$`)
	pieces := []string{"C", "C4", "-M", "-M16", "0", "7", "a", "-", "_", ".", "+", " ", "é"}
	random, sizes := rand.New(rand.NewPCG(1, 0)), 0
	for range 20000 {
		var text string
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		if got := IsLabel(text, 5); got != label.MatchString(text) {
			t.Fatalf("IsLabel(%q) is %v", text, got)
		}
		cpus, memory, ok := ParseSize(text, 100)
		if ok != size.MatchString(text) || ok && text != fmt.Sprintf("C%d-M%d", cpus, memory) {
			t.Fatalf("ParseSize(%q) is %d, %d, %v", text, cpus, memory, ok)
		} else if ok {
			sizes++
		}
	}
	if sizes == 0 {
		t.Error("no text was a size")
	}
}
