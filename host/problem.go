package host

import (
	"errors"

	"github.com/slipway/slipway/host/internal/spec"
)

// Problem is one fault in a cluster file.
type Problem struct {
	File string `json:"file"`
	// Line is 0 for a fault of the whole file.
	Line    int    `json:"line"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	Mend    string `json:"mend,omitempty"`
}

// ProblemsOf returns the faults in a cluster file that err reports, if any.
func ProblemsOf(err error) (problems []Problem) {
	all, _ := errors.AsType[spec.Problems](err)
	for _, problem := range all {
		problems = append(problems, Problem(problem))
	}
	return problems
}
