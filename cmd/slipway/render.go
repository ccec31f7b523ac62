package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/slipway/slipway/host"
)

type colour string

const (
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// style says whether output may have colours.
type style bool

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func styleOf(file *os.File) style { return style(isTerminal(file) && os.Getenv("NO_COLOR") == "") }

func (s style) paint(c colour, text string) string {
	if !s {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

var looks = map[host.Action]struct {
	sign   string
	colour colour
}{
	host.ActionCreate:  {"+", green},
	host.ActionUpdate:  {"~", yellow},
	host.ActionReplace: {"±", red},
	host.ActionDelete:  {"-", red},
}

func planText(plan *host.Plan, s style) string {
	var out strings.Builder
	for _, warning := range plan.Warnings {
		fmt.Fprintln(&out, s.paint(yellow, "warning:"), warning)
	}
	if len(plan.Changes) == 0 {
		return out.String() + "No changes.\n"
	}
	counts := map[host.Action]int{}
	step := 0
	if plan.Changes[0].Step == 0 && plan.Changes[len(plan.Changes)-1].Step > 0 {
		out.WriteString("First:\n")
	}
	for i, change := range plan.Changes {
		if change.Step != step {
			if step = change.Step; i > 0 {
				out.WriteString("\n")
			}
			fmt.Fprintln(&out, stepHeading(plan, step, s))
		}
		counts[change.Action]++
		look := looks[change.Action]
		fmt.Fprintf(&out, "%s %s/%s", s.paint(look.colour, look.sign+" "+string(change.Action)), change.Kind, change.Name)
		if change.Reason != "" {
			out.WriteString(s.paint(faint, " ("+change.Reason+")"))
		}
		out.WriteString("\n")
		for _, field := range change.Fields {
			fmt.Fprintf(&out, "    %s: %s\n", field.Name, fieldText(field, s))
		}
	}
	var parts []string
	for _, action := range []host.Action{host.ActionCreate, host.ActionUpdate, host.ActionReplace, host.ActionDelete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	fmt.Fprintf(&out, "\nPlan: %s.\n", strings.Join(parts, ", "))
	if len(plan.Disturbed) > 0 {
		fmt.Fprintf(&out, "%s %s.\n", s.paint(yellow, "Disturbed, in this order:"), strings.Join(plan.Disturbed, ", "))
	}
	return out.String()
}

func stepHeading(plan *host.Plan, step int, s style) string {
	heading := fmt.Sprintf("Step %d", step)
	if slices.ContainsFunc(plan.Changes, func(change host.Change) bool { return change.Step == step && change.Disturbs }) {
		heading += s.paint(yellow, " (evicts pods)")
	}
	return heading + ":"
}

func fieldText(field host.Field, s style) string {
	value := func(raw json.RawMessage) string {
		return strings.ReplaceAll(string(raw), `"(known after apply)"`, "(known after apply)")
	}
	text := cmp.Or(value(field.New), "(none)")
	if field.Sensitive {
		text = "(sensitive)"
	} else if field.Old != nil {
		text = value(field.Old) + " → " + text
	}
	if field.ForcesReplacement {
		text += s.paint(red, " (forces replacement)")
	}
	return text
}

// planDot draws the changes for Graphviz, with an arrow to each from what it needs.
func planDot(name string, plan *host.Plan) string {
	var out strings.Builder
	fmt.Fprintf(&out, "digraph %s {\n  rankdir=LR;\n  node [shape=box, color=gray];\n", strconv.Quote(name))
	colours := map[colour]string{green: "darkgreen", yellow: "orange", red: "red"}
	for _, change := range plan.Changes {
		id := change.Kind + "/" + change.Name
		label := string(change.Action) + " " + id
		if change.Step > 0 {
			label = fmt.Sprintf("step %d: %s", change.Step, label)
		}
		fmt.Fprintf(&out, "  %q [label=%q, color=%s];\n", id, label, colours[looks[change.Action].colour])
		for _, need := range change.After {
			fmt.Fprintf(&out, "  %q -> %q;\n", need, id)
		}
	}
	return out.String() + "}\n"
}
