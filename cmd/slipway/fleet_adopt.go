package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/fleet"
)

func clusterNamespaceFlag() cli.Flag {
	return &cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "the Cluster's `NAMESPACE`", DefaultText: "the context's"}
}

func fleetAdoptCommand() *cli.Command {
	return &cli.Command{
		Name:  "adopt",
		Usage: "hand the cluster over to the controller",
		Flags: append(targetFlags(), clusterNamespaceFlag(),
			&cli.StringFlag{Name: "secret", Usage: "take variables and files from the Secret of this `NAME`, and copy none"},
			untilFlag("have the controller stop after", phases...)),
		Action: withTarget("Hand the cluster over", func(c *cli.Context, target fleet.Target) (string, error) {
			name, err := fleet.Adopt(c.Context, c.String("file"), target, fleet.AdoptOptions{
				Namespace: c.String("namespace"), Secret: c.String("secret"), Until: host.Phase(c.String("until")),
			})
			return fmt.Sprintf("The controller has the cluster, as the Cluster %s. Change it with kubectl from now on.", name), err
		}),
	}
}

func fleetReleaseCommand() *cli.Command {
	return &cli.Command{
		Name:        "release",
		Usage:       "take a cluster back from the controller, destroying nothing",
		ArgsUsage:   "[NAME]",
		Description: "NAME is the Cluster's. The default is the name in the cluster file, which is written if there is none.",
		Flags: append(targetFlags(), clusterNamespaceFlag(),
			waitFlagFor("give the controller this `DURATION` to let go")),
		Action: withTarget("Take the cluster back", func(c *cli.Context, target fleet.Target) (string, error) {
			if c.NArg() > 1 {
				return "", fmt.Errorf("unexpected argument %q; release one Cluster at a time", c.Args().Get(1))
			}
			name, err := fleet.Release(c.Context, c.String("file"), target, fleet.ReleaseOptions{Namespace: c.String("namespace"), Name: c.Args().First(), Wait: c.Duration("wait")})
			return fmt.Sprintf("The Cluster %s is released, and %s has the cluster now.", name, c.String("file")), err
		}),
	}
}
