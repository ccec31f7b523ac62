package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// line is a command line, taken apart.
type line struct {
	// path names the command, and command is its last part.
	path       []string
	command    *cli.Command
	flags      []string
	positional []string
	// hungry is the flag at the end of the line, if it lacks its value.
	hungry string
}

func split(app *cli.App, args []string) line {
	l := line{command: &cli.Command{Subcommands: app.Commands}}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			l.positional = append(l.positional, args[i+1:]...)
			return l
		case strings.HasPrefix(arg, "-") && arg != "-":
			l.flags = append(l.flags, arg)
			if takesValue(app.Commands, strings.TrimLeft(arg, "-")) {
				if i++; i == len(args) {
					l.hungry = arg
				} else {
					l.flags = append(l.flags, args[i])
				}
			}
		case len(l.positional) == 0 && l.command.Command(arg) != nil:
			l.path, l.command = append(l.path, arg), l.command.Command(arg)
			if l.command.SkipFlagParsing {
				l.positional = args[i+1:]
				return l
			}
		default:
			l.positional = append(l.positional, arg)
		}
	}
	return l
}

// takesValue relies on a flag's name meaning the same in every command.
func takesValue(commands []*cli.Command, name string) bool {
	return slices.ContainsFunc(commands, func(command *cli.Command) bool {
		return takesValue(command.Subcommands, name) || slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
			_, isBool := flag.(*cli.BoolFlag)
			return !isBool && slices.Contains(flag.Names(), name)
		})
	})
}

// arrange puts flags between the command and its arguments, which is the only
// place where the library looks for them.
func arrange(app *cli.App, args []string) ([]string, error) {
	l := split(app, args)
	switch {
	case l.hungry != "":
		return nil, fmt.Errorf("%s needs a value", l.hungry)
	case l.command.SkipFlagParsing:
		return slices.Concat(l.path, l.positional), nil
	case len(l.positional) == 0, l.command.Action != nil && (slices.Contains(l.flags, "--help") || slices.Contains(l.flags, "-h")):
		return slices.Concat(l.path, l.flags), nil
	case l.command.Action != nil:
		return slices.Concat(l.path, l.flags, []string{"--"}, l.positional), nil
	case len(l.path) == 0 && (l.positional[0] == "help" || l.positional[0] == "h"):
		return arrange(app, append([]string{"--help"}, l.positional[1:]...))
	}
	var names []string
	for _, command := range l.command.VisibleCommands() {
		names = append(names, command.Name)
	}
	return nil, fmt.Errorf("there is no command %q; use one of %s", strings.Join(append(l.path, l.positional[0]), " "), strings.Join(names, ", "))
}

// checkUsage holds a command to its ArgsUsage, in which each word before any "["
// is required and only a "[" allows more, and to its output formats.
func checkUsage(c *cli.Context) error {
	usage := c.Command.ArgsUsage
	required, _, more := strings.Cut(usage, "[")
	want := strings.Fields(required)
	if c.NArg() < len(want) {
		return fmt.Errorf("%s is missing; run `%s %s`", want[c.NArg()], c.Command.HelpName, usage)
	}
	if c.NArg() > len(want) && !more {
		return fmt.Errorf("unexpected argument %q; see `%s --help`, and give the cluster file with -f", c.Args().Get(len(want)), c.Command.HelpName)
	}
	// Most likely a variable that is not set, which must not be taken for the default.
	for _, flag := range c.Command.Flags {
		if name := flag.Names()[0]; c.IsSet(name) && c.Value(name) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if formats := choices(c.Command, "output"); formats != nil && !slices.Contains(formats, c.String("output")) {
		return fmt.Errorf("there is no output format %q; use one of %s", c.String("output"), strings.Join(formats, ", "))
	}
	return nil
}

var (
	unknownFlag = regexp.MustCompile(`^flag provided but not defined: -(.*)$`)
	invalidFlag = regexp.MustCompile(`^invalid value (".*") for flag -([\w-]+): `)
)

// usageError rewords the errors of package flag, which has no types for them and
// writes every flag with one dash.
func usageError(c *cli.Context, err error, _ bool) error {
	mend := fmt.Sprintf("see `%s --help`", c.Command.HelpName)
	if match := unknownFlag.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("there is no flag %s; %s", dashed(match[1]), mend)
	}
	if match := invalidFlag.FindStringSubmatch(err.Error()); match != nil {
		if slices.ContainsFunc(c.Command.Flags, func(flag cli.Flag) bool {
			duration, ok := flag.(*cli.DurationFlag)
			return ok && duration.Name == match[2]
		}) {
			mend = "give a length of time with its unit, such as 10m or 24h"
		}
		return fmt.Errorf("%s cannot be %s; %s", dashed(match[2]), match[1], mend)
	}
	return fmt.Errorf("%w; %s", err, mend)
}

// notZero refuses what would be taken for the default, and may have been meant as "off".
func notZero[T int | uint | time.Duration](flag string, value T) error {
	if value == 0 {
		return fmt.Errorf("--%s cannot be 0; give more, or leave it out", flag)
	}
	return nil
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// choiceFlag is a flag with a few possible values.
type choiceFlag struct {
	*cli.StringFlag
	values []string
	// reports are those of -o json.
	reports []jsonReport
}

// untilFlag's usage goes on with the phases.
func untilFlag(usage string, phases ...string) cli.Flag {
	return choiceFlag{StringFlag: &cli.StringFlag{Name: "until", Usage: usage + " `PHASE`: " + strings.Join(phases, ", ")}, values: phases}
}

func choices(command *cli.Command, name string) []string {
	for _, flag := range command.Flags {
		if choice, ok := flag.(choiceFlag); ok && slices.Contains(flag.Names(), name) {
			return choice.values
		}
	}
	return nil
}
