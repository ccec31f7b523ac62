package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func bundleCommand() *cli.Command {
	var output jsonOf[host.Bundle]
	return &cli.Command{
		Name:        "bundle",
		Usage:       "gather in a folder all that an apply with no network needs",
		ArgsUsage:   "DIR",
		Description: "DIR is a new folder, or a bundle to add to. Use it with SLIPWAY_BUNDLE=DIR, or as bundle in [assets].\nIt needs no credentials for the cloud.",
		Flags: []cli.Flag{
			outputFlag(output),
			&cli.StringSliceFlag{Name: "arch", Usage: "the nodes' `ARCH`: amd64, arm64, or both with a comma"},
			&cli.StringSliceFlag{Name: "image", Usage: "also add the image of this `NAME`"},
			&cli.StringSliceFlag{Name: "skip-image", Usage: "leave out an add-on's image of this `NAME`"},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			dir := c.Args().First()
			if dir == "" {
				return errors.New("DIR is empty; name a new folder, or a bundle's")
			}
			made, err := cluster.Bundle(c.Context, dir, host.BundleOptions{Archs: c.StringSlice("arch"), Images: c.StringSlice("image"), SkipImages: c.StringSlice("skip-image")})
			progress.end()
			switch {
			case err != nil:
				return err
			case wantsJSON(c):
				return output.print(made)
			}
			_, err = fmt.Printf("%s has what %s needs on %s (%s). Apply with SLIPWAY_BUNDLE set to that folder, or name it as bundle in [assets].\n",
				dir, cluster.Name(), strings.Join(made.Archs, " and "), megabytes(made.Size))
			return err
		}),
	}
}
