package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "write a commented cluster file",
		ArgsUsage: "PROVIDER",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "name", Value: "demo", Usage: "the cluster's `NAME`"}},
		Action: func(c *cli.Context) error {
			text, err := host.Example(c.Context, c.Args().First(), c.String("name"))
			if err != nil {
				return err
			}
			path := c.String("file")
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and is left as it is; name another file with -f", path)
			} else if err != nil {
				return fmt.Errorf("%w; name a file in a folder that you can write to", err)
			}
			_, err = file.Write(text)
			if err = errors.Join(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			next := "`slipway apply`"
			if path != defaultFile {
				next += " with the same -f"
			}
			fmt.Printf("Wrote %s. Edit it if you like, and then run %s.\n", path, next)
			return nil
		},
	}
}

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:  "validate",
		Usage: "check the cluster file, with no credentials and no network",
		Flags: []cli.Flag{outputFlag("json")},
		Action: func(c *cli.Context) error {
			cluster, err := host.Open(c.Context, c.String("file"), host.Options{})
			if err == nil {
				cluster.Close()
			}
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
