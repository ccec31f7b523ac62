package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "write a commented cluster file",
		ArgsUsage: "PROVIDER",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "name", Value: "demo", Usage: "the cluster's `NAME`"}},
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
	return &cli.Command{
		Name:  "validate",
		Usage: "check the cluster file, with no credentials and no network",
		Flags: []cli.Flag{outputFlag("json")},
		Action: func(c *cli.Context) error {
			err := host.Validate(c.Context, c.String("file"))
			problems := append([]host.Problem{}, host.ProblemsOf(err)...)
			switch {
			case wantsJSON(c) && (err == nil || len(problems) > 0):
				report := struct {
					Valid    bool           `json:"valid"`
					Problems []host.Problem `json:"problems"`
				}{err == nil, problems}
				return errors.Join(printJSON(report), err)
			case err == nil:
				fmt.Println(c.String("file"), "is valid.")
			}
			return err
		},
	}
}
