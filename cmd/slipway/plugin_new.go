package main

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/internal/scaffold"
)

func pluginNewCommand() *cli.Command {
	return &cli.Command{
		Name:        "new",
		Usage:       "write a small provider to start from",
		ArgsUsage:   "DIR",
		Description: "It is a Go module, with a fake of its cloud and tests. No file is ever overwritten.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the plugin's `NAME`", DefaultText: "the folder's"},
			&cli.StringFlag{Name: "module", Usage: "the Go module's `PATH`", DefaultText: "example.com/NAME"},
		},
		Action: func(c *cli.Context) error {
			dir := c.Args().First()
			if dir == "" {
				return errors.New("DIR is empty; name a new folder")
			}
			build, _ := debug.ReadBuildInfo()
			p, err := scaffold.Write(dir, scaffold.Provider{Name: c.String("name"), Module: c.String("module"), SDK: scaffold.SDKVersion(version, build)})
			if err != nil {
				return err
			}
			fmt.Printf("Wrote the provider %s to %s. There, run:\n\n  go mod tidy\n  go test ./...\n  slipway plugin build\n", p.Name, dir)
			if p.SDK == "" {
				fmt.Printf("\nThis slipway is no release, so go mod tidy takes the latest SDK. For that of a checkout, first run:\n\n"+
					"  go mod edit -replace %s=CHECKOUT\n", scaffold.SDKModule)
			}
			return nil
		},
	}
}
