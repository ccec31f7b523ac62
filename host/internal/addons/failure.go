package addons

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/host/internal/genesis"
)

// Failure explains a job that has ended on a machine. It is nil if all went well.
func Failure(status genesis.Status, groups Groups, machine string) error {
	var text strings.Builder
	if status.Error != "" {
		fmt.Fprintf(&text, "the genesis pod failed: %s\n  ", status.Error)
	}
	for _, outcome := range status.Releases {
		if !outcome.Failed {
			continue
		}
		what := "of the group " + outcome.Group + " is not in"
		if outcome.Verb == genesis.Remove {
			what = "is not removed"
		}
		attempts := "one attempt"
		if outcome.Failures > 1 {
			attempts = fmt.Sprint(outcome.Failures, " attempts")
		}
		fmt.Fprintf(&text, "the release %s %s, after %s; its log ends:\n    %s\n  ", outcome.Release, what, attempts, strings.Join(outcome.Log, "\n    "))
		if genesis.Clashes(outcome.Log) {
			text.WriteString("to move objects from one add-on to another, drop them from the old one and apply, which deletes them, and then add the new\n  ")
		}
	}
	if text.Len() == 0 {
		return nil
	}
	var later []string
	for _, group := range groups[min(len(status.Begun), len(groups)):] {
		later = append(later, group.Name)
	}
	if later != nil {
		fmt.Fprintf(&text, "these groups were not begun: %s\n  ", strings.Join(later, ", "))
	}
	return errors.New(text.String() + "`slipway logs " + machine + "` has more; mend the cause, and apply again")
}
