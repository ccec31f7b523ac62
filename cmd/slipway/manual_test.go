package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/internal/manual"
)

// argsOf also knows a command that a sentence gives without the program's name, such as `apply --until infra`.
func argsOf(c manual.Command) (args []string, ours bool) {
	if c.Program == "slipway" {
		return c.Args, len(c.Args) > 0 && c.Args[0] != "COMMAND"
	}
	command := newApp().Command(c.Program)
	return append([]string{c.Program}, c.Args...), c.Inline && command != nil && len(c.Args) > 0 && c.Args[0] != "=" &&
		(command.Action == nil || strings.HasPrefix(c.Args[0], "-"))
}

// rehearse takes a command line as far as its command's action.
func rehearse(args []string, inline bool) error {
	app := newApp()
	app.Writer = io.Discard
	// What is in brackets is optional, as in the reference.
	if at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "[") }); at >= 0 {
		args = args[:at]
	}
	if l := split(app, args); inline {
		// A sentence may leave out a flag's value, and the arguments.
		if l.hungry != "" {
			args = append(slices.Clone(args), "1")
		}
		required, _, _ := strings.Cut(l.command.ArgsUsage, "[")
		if names := strings.Fields(required); len(l.positional) < len(names) {
			args = slices.Concat(args, names[len(l.positional):])
		}
	}
	for _, command := range leaves("", app.Commands) {
		command.Action = func(c *cli.Context) error {
			if phase := c.String("until"); phase != "" && phase != "PHASE" && phase != "1" && !slices.Contains(choices(c.Command, "until"), phase) {
				return fmt.Errorf("there is no phase %q", phase)
			}
			return nil
		}
	}
	args, err := arrange(app, args)
	if err != nil {
		return err
	}
	return app.Run(append([]string{app.Name}, args...))
}

func TestTheManualsCommandLines(t *testing.T) {
	check := func(passages []manual.Passage) (found int, faults []string) {
		for _, c := range manual.Commands(passages) {
			if args, ours := argsOf(c); ours {
				found++
				if err := rehearse(args, c.Inline); err != nil {
					faults = append(faults, fmt.Sprintf("%s: %v", c, err))
				}
			}
		}
		return found, faults
	}
	found, faults := check(manual.Read(t))
	t.Logf("%d command lines", found)
	for _, fault := range faults {
		t.Error(fault)
	}
	for _, mistake := range []string{
		"`slipway aply`", "`certs rotate`", "`destroy --force`", "`slipway status --yes`", "`slipway plan -o yaml`", "`apply --until nodes`",
		"`slipway kubeconfig --ttl 30d`", "`slipway apply prod.toml`", "```sh\nslipway replace\n```", "```sh\nslipway apply --plan\n```",
	} {
		if _, faults := check(manual.Parse("planted", mistake)); len(faults) != 1 {
			t.Errorf("in %q the check finds %q", mistake, faults)
		}
	}
}
