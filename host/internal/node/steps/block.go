package steps

import (
	"slices"
	"strings"
)

// These mark Slipway's lines in a file that others write to as well.
const (
	blockStart = "# Slipway sets the lines from here"
	blockEnd   = "# to here"
)

// withBlock returns a text with these lines as Slipway's, right after the line heading or,
// without one, at the end. A start with no end marks nothing, so no other line is ever lost.
func withBlock(text, heading string, block []string) string {
	lines := strings.SplitAfter(text, "\n")
	find := func(lines []string, want string) int {
		return slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == want })
	}
	start := -1
	for i := 0; i < len(lines); i++ {
		if line := strings.TrimSpace(lines[i]); line == blockStart {
			start = i
		} else if line == blockEnd && start >= 0 {
			lines, i, start = slices.Delete(lines, start, i+1), start-1, -1
		}
	}
	if len(block) == 0 {
		return strings.Join(lines, "")
	}
	at := len(lines)
	if i := find(lines, heading); heading != "" && i >= 0 {
		at = i + 1
	} else if heading != "" {
		lines, at = slices.Insert(lines, 0, heading+"\n"), 1
	}
	before := strings.Join(lines[:at], "")
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + blockStart + "\n" + strings.Join(block, "\n") + "\n" + blockEnd + "\n" + strings.Join(lines[at:], "")
}
