package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host/fleet"
)

func fleetImageCommand() *cli.Command {
	return &cli.Command{
		Name:        "image",
		Usage:       "build and push the controller's image, with no container engine",
		ArgsUsage:   "REFERENCE",
		Description: "REFERENCE is host/path:tag. It is printed with its digest, as `slipway fleet install --image` takes it.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "program", Usage: "a static Linux build of Slipway in `FILE`, once for each architecture", DefaultText: "this program", TakesFile: true},
			&cli.StringSliceFlag{Name: "ca-file", Usage: "have the controller trust the certificates in `FILE` too", TakesFile: true},
			&cli.StringFlag{Name: "archive", Usage: "write an OCI archive to `FILE`, and push nothing", TakesFile: true},
			&cli.BoolFlag{Name: "plain-http", Usage: "push without TLS", DisableDefaultText: true},
		},
		Action: func(c *cli.Context) error {
			if c.IsSet("archive") && c.Bool("plain-http") {
				return errors.New("--plain-http has no effect with --archive; leave one of them out")
			}
			pinned, err := fleet.BuildImage(c.Context, c.Args().First(), fleet.ImageOptions{
				Programs: c.StringSlice("program"), CAFiles: c.StringSlice("ca-file"), Archive: c.String("archive"), PlainHTTP: c.Bool("plain-http"),
			})
			if err == nil {
				_, err = fmt.Println(pinned)
			}
			return err
		},
	}
}
