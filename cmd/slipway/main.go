// Command slipway builds and runs Kubernetes clusters from one TOML file.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

const defaultFile = "cluster.toml"

// version is set by the linker. Without it, Go's own record of the build is used.
var version string

// exitStatus ends the program with a status and no message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	// Go's default lets the heap reach twice what is in use. The CLI waits more than it computes.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	app := newApp()
	args, err := arrange(app, os.Args[1:])
	if err == nil {
		err = app.RunContext(context.Background(), append([]string{app.Name}, args...))
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	switch {
	case err == nil:
		return
	case host.ProblemsOf(err) != nil:
		fmt.Fprintln(os.Stderr, err) // editors know lines that start with file:line
	default:
		fmt.Fprintln(os.Stderr, styleOf(os.Stderr).paint(red, "error:"), err)
	}
	os.Exit(1)
}

func newApp() *cli.App {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	app := &cli.App{
		Name:      "slipway",
		HelpName:  "slipway",
		Usage:     "build and run Kubernetes clusters from one TOML file",
		UsageText: "slipway COMMAND [-f FILE] [flags]",
		Version:   version,
		Commands: []*cli.Command{
			initCommand(), validateCommand(), traced(planCommand()), traced(applyCommand()), traced(destroyCommand()),
			traced(replaceCommand()), traced(rebootCommand()), traced(healCommand()), traced(backupCommand()), traced(restoreCommand()), forgetCommand(),
			statusCommand(), endpointCommand(), kubeconfigCommand(), traced(sshCommand()), traced(logsCommand()),
			certsCommand(), stateCommand(), bundleCommand(), renderCommand(), pluginCommand(), fleetCommand(), completionCommand(), completeCommand(),
		},
		OnUsageError:   usageError,
		ExitErrHandler: func(*cli.Context, error) {}, // main decides
	}
	setUp(app.Commands)
	return app
}

// setUp gives every command what all have in common.
func setUp(commands []*cli.Command) {
	for _, command := range commands {
		setUp(command.Subcommands)
		command.HideHelpCommand = true
		command.OnUsageError = usageError
		if command.Action != nil {
			command.Flags = append(command.Flags, &cli.StringFlag{Name: "file", Aliases: []string{"f"}, Value: defaultFile, Usage: "the cluster `FILE`", TakesFile: true})
			command.Before = checkUsage
		}
	}
}

// withProgress makes the action of a command that shows events.
func withProgress(action func(*cli.Context, host.Options, *progress) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		progress := newProgress(os.Stderr)
		defer progress.end()
		return action(c, host.Options{OnEvent: progress.show}, progress)
	}
}

// withCluster makes the action of a command that works on the cluster file.
func withCluster(action func(*cli.Context, *host.Cluster, *progress) error) cli.ActionFunc {
	return withProgress(func(c *cli.Context, options host.Options, progress *progress) error {
		if path := c.String("trace"); path != "" {
			file, err := openTrace(path)
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }() // a write that failed has been reported
			options.Trace = file
		}
		cluster, err := host.Open(c.Context, c.String("file"), options)
		if err != nil {
			return err
		}
		defer cluster.Close()
		return action(c, cluster, progress)
	})
}
