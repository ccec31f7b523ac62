package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:        "init",
		Usage:       "write a commented cluster file",
		Description: "PROVIDER is as in a cluster file: `slipway plugin list` names those that are built in. No file is ever overwritten.",
		ArgsUsage:   "PROVIDER",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "name", Value: "demo", Usage: "the cluster's `NAME`"}},
		Action: withProgress(func(c *cli.Context, options host.Options, progress *progress) error {
			path := c.String("file")
			plugin, err := host.Init(c.Context, path, c.Args().First(), c.String("name"), options)
			if progress.end(); err != nil {
				return err
			}
			next := "`slipway apply`"
			if !plugin.BuiltIn {
				next = "`slipway plugin install` and " + next
			}
			if path != defaultFile {
				next += " with the same -f"
			}
			fmt.Printf("Wrote %s. Edit it if you like, and then run %s.\n", path, next)
			return nil
		}),
	}
}

func validateCommand() *cli.Command {
	type report struct {
		Valid    bool           `json:"valid"`
		Problems []host.Problem `json:"problems"`
	}
	var output jsonOf[report]
	return &cli.Command{
		Name:  "validate",
		Usage: "check the cluster file, with no credentials and no network",
		Flags: []cli.Flag{outputFlag(output)},
		Action: func(c *cli.Context) error {
			err := host.Validate(c.Context, c.String("file"))
			problems := host.ProblemsOf(err)
			switch {
			case wantsJSON(c) && (err == nil || len(problems) > 0):
				return errors.Join(output.print(&report{err == nil, problems}), err)
			case err == nil:
				fmt.Println(c.String("file"), "is valid.")
			}
			return err
		},
	}
}
