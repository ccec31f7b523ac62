package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

const machineOrPool = "MACHINE|POOL"

func replaceCommand() *cli.Command {
	return &cli.Command{
		Name:      "replace",
		Usage:     "put new machines in the place of one or of a pool, in a roll",
		ArgsUsage: machineOrPool,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "refresh-image", Usage: "take the newest image, in place of the pinned one", DisableDefaultText: true},
			yesFlag(), waitFlag(), outputFlag(planJSON),
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			target := c.Args().First()
			run := newChange(c, progress, "Apply these changes to "+cluster.Name())
			plan, err := cluster.Replace(run.ctx, target, host.ReplaceOptions{ChangeOptions: run.options(), RefreshImage: c.Bool("refresh-image")})
			return run.finish(plan, err, func(took time.Duration) string {
				return fmt.Sprintf("%s is replaced, after %s.", target, took)
			})
		}),
	}
}

func rebootCommand() *cli.Command {
	return &cli.Command{
		Name:      "reboot",
		Usage:     "drain and reboot a machine, or those of a pool one at a time",
		ArgsUsage: machineOrPool,
		Flags:     []cli.Flag{yesFlag(), waitFlag(), outputFlag(planJSON)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			target := c.Args().First()
			run := newChange(c, progress, "Apply these changes to "+cluster.Name())
			plan, err := cluster.Reboot(run.ctx, target, run.options())
			return run.finish(plan, err, func(took time.Duration) string {
				return fmt.Sprintf("%s is rebooted, after %s.", target, took)
			})
		}),
	}
}
