package kit

import (
	"strconv"
	"strings"
)

// Alphabets for [MadeOf]. Package regexp would make each module much larger.
const (
	Digits       = "0123456789"
	Lower        = "abcdefghijklmnopqrstuvwxyz"
	Alphanumeric = Digits + Lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// MadeOf reports whether text is not empty, and has only characters of the alphabet.
func MadeOf(text, alphabet string) bool { return text != "" && strings.Trim(text, alphabet) == "" }

// IsLabel reports whether text is written like a Kubernetes label's value, and is not empty:
// letters and digits, with "-", "_" and "." between them.
func IsLabel(text string, longest int) bool {
	const inner = "-_."
	return len(text) <= longest && MadeOf(text, Alphanumeric+inner) && strings.Trim(text, inner) == text
}

// ParseSize reads a machine type such as "C4-M16", for a cloud that has no types of
// its own. Both numbers must be positive, and less than limit.
func ParseSize(text string, limit int) (cpus, memoryGiB int, ok bool) {
	left, right, _ := strings.Cut(text, "-M")
	cpus, _ = strconv.Atoi(strings.TrimPrefix(left, "C"))
	memoryGiB, _ = strconv.Atoi(right)
	return cpus, memoryGiB, min(cpus, memoryGiB) > 0 && max(cpus, memoryGiB) < limit && text == "C"+strconv.Itoa(cpus)+"-M"+strconv.Itoa(memoryGiB)
}
