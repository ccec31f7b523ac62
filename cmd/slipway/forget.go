package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func forgetCommand() *cli.Command {
	return &cli.Command{
		Name:        "forget",
		Usage:       "give up on an existing server that cannot be reached",
		Description: "It is then removed with no reset.",
		ArgsUsage:   "HOST",
		Flags:       []cli.Flag{yesFlag(), outputFlag(planJSON)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			name := c.Args().First()
			run := newChange(c, progress, "Give up on "+name)
			plan, err := cluster.Forget(run.ctx, name, host.ForgetOptions{Confirm: run.confirm})
			return run.finish(plan, err, func(time.Duration) string {
				return name + " is given up. `slipway apply`, `restore` and `destroy` now go on without it."
			})
		}),
	}
}
