package reset

import (
	"regexp"
	"slices"
	"strings"
)

const podChain = `(KUBE-|CNI-|FLANNEL-|CILIUM_|OLD_CILIUM_|cali-)\S*`

var (
	declaration = regexp.MustCompile(`^:(` + podChain + `) `)
	ownRule     = regexp.MustCompile(`^-A ` + podChain + ` `)
	// A rule's target comes last, so text in a comment cannot pass for one.
	foreignRule = regexp.MustCompile(`^-A .*( -[jg] ` + podChain + `$| --comment "cali:)`)
)

// withoutPodChains is given the output of iptables-save. It returns the input with which
// iptables-restore --noflush removes the chains of Kubernetes, and the rules that lead to them.
func withoutPodChains(saved string) string {
	var removal, jumps, flushes, deletions []string
	var table string
	for line := range strings.Lines(saved) {
		line = strings.TrimSpace(line)
		switch chain := declaration.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "*"):
			table, jumps, flushes, deletions = line, nil, nil, nil
		case chain != nil:
			flushes, deletions = append(flushes, "-F "+chain[1]), append(deletions, "-X "+chain[1])
		case foreignRule.MatchString(line) && !ownRule.MatchString(line):
			jumps = append(jumps, "-D"+strings.TrimPrefix(line, "-A"))
		case line == "COMMIT" && len(flushes) > 0:
			removal = slices.Concat(removal, []string{table}, jumps, flushes, deletions, []string{"COMMIT\n"})
		}
	}
	return strings.Join(removal, "\n")
}
