package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/internal/builtin"
)

// Each script hands the words so far to `slipway __complete`. The library's own
// way appends a flag to the real command, which runs it if a "--" came before.
var completionScripts = map[string]string{
	"bash": `_slipway() {
  mapfile -t COMPREPLY < <(slipway __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _slipway slipway
`,
	"zsh": `#compdef slipway
_slipway() {
  local -a found
  found=(${(f)"$(slipway __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _slipway slipway
`,
	"fish": `function __slipway_complete
  set -l current (commandline -ct)
  slipway __complete (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c slipway -f -a '(__slipway_complete)'
complete -c slipway -s f -l file -r -F
`,
}

func shells() []string { return slices.Sorted(maps.Keys(completionScripts)) }

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:        "completion",
		Usage:       "print the completion script for bash, fish or zsh",
		ArgsUsage:   "SHELL",
		Description: "Load it with: source <(slipway completion bash)",
		Action: func(c *cli.Context) error {
			script, ok := completionScripts[c.Args().First()]
			if !ok {
				return fmt.Errorf("there is no completion for %q; use one of %s", c.Args().First(), strings.Join(shells(), ", "))
			}
			_, err := fmt.Print(script)
			return err
		},
	}
}

func completeCommand() *cli.Command {
	return &cli.Command{
		Name: "__complete", Hidden: true, SkipFlagParsing: true, ArgsUsage: "WORD [WORD...]",
		Action: func(c *cli.Context) error {
			words := c.Args().Slice()
			// bash makes three words of --flag=value.
			current := strings.TrimPrefix(words[len(words)-1], "=")
			before := slices.DeleteFunc(words[:len(words)-1], func(word string) bool { return word == "=" })
			for _, candidate := range candidates(c, split(c.App, before), current) {
				if strings.HasPrefix(candidate, current) {
					fmt.Println(candidate)
				}
			}
			return nil
		},
	}
}

func candidates(c *cli.Context, l line, current string) (words []string) {
	switch {
	case l.hungry != "":
		return choices(l.command, strings.TrimLeft(l.hungry, "-"))
	case strings.HasPrefix(current, "-"):
		for _, flag := range l.command.Flags {
			words = append(words, "--"+flag.Names()[0])
		}
		if len(l.path) == 0 {
			words = append(words, "--version")
		}
		return append(words, "--help")
	case len(l.positional) > 0:
		return nil
	case strings.Trim(l.command.ArgsUsage, "[]") == "PROVIDER":
		return builtin.Names()
	case l.command.ArgsUsage == "SHELL":
		return shells()
	case strings.HasPrefix(l.command.ArgsUsage, "MACHINE"):
		file := defaultFile
		if i := slices.IndexFunc(l.flags, func(flag string) bool { return flag == "-f" || flag == "--file" }); i >= 0 {
			file = l.flags[i+1]
		}
		if cluster, err := host.Open(c.Context, file, host.Options{Offline: true}); err == nil {
			defer cluster.Close()
			words, _ = cluster.Machines(c.Context) // with no state there is nothing to offer
			if l.command.ArgsUsage == machineOrPool {
				words = append(words, poolsOf(cluster.Name(), words)...)
			}
		}
		return words
	}
	for _, command := range l.command.VisibleCommands() {
		words = append(words, command.Name)
	}
	return words
}

// poolsOf reads the pools from machines' names, which are CLUSTER-POOL-SUFFIX.
func poolsOf(cluster string, machines []string) (pools []string) {
	for _, machine := range machines {
		rest := strings.TrimPrefix(machine, cluster+"-")
		if end := strings.LastIndex(rest, "-"); end > 0 && !slices.Contains(pools, rest[:end]) {
			pools = append(pools, rest[:end])
		}
	}
	return pools
}
