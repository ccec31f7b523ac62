package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func stateCommand() *cli.Command {
	return &cli.Command{
		Name:        "state",
		Usage:       "share the state with a team, or move it to another store",
		Subcommands: []*cli.Command{stateShowCommand(), stateKeyCommand(), stateRekeyCommand(), stateMoveCommand()},
	}
}

func stateShowCommand() *cli.Command {
	var output jsonOf[host.StateInfo]
	return &cli.Command{
		Name:        "show",
		Usage:       "show where the state is, who holds its lock, and whom it is encrypted to",
		Description: "It needs no key.",
		Flags:       []cli.Flag{outputFlag(output)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			info, err := cluster.State(c.Context)
			if err != nil {
				return err
			} else if wantsJSON(c) {
				return output.print(info)
			}
			rows := [][]string{{"Location:", info.Location}, {"Locked by:", cmp.Or(info.LockedBy, "nobody")}}
			for _, recipient := range info.Recipients {
				if slices.Contains(info.Yours, recipient) {
					recipient += " (yours)"
				}
				rows = append(rows, []string{"Recipient:", recipient})
			}
			if info.Problem != "" {
				rows = append(rows, []string{"Problem:", oneLine(info.Problem)})
			}
			return printTable(rows)
		}),
	}
}

func stateKeyCommand() *cli.Command {
	type report struct {
		Recipient string `json:"recipient"`
	}
	var output jsonOf[report]
	return &cli.Command{
		Name:  "key",
		Usage: "print your public age key, making a key if you have none",
		Flags: []cli.Flag{outputFlag(output)},
		Action: withProgress(func(c *cli.Context, options host.Options, progress *progress) error {
			recipient, err := host.Recipient(options)
			progress.end()
			switch {
			case err != nil:
				return err
			case wantsJSON(c):
				return output.print(&report{recipient})
			}
			_, err = fmt.Println(recipient)
			return err
		}),
	}
}

func stateRekeyCommand() *cli.Command {
	return &cli.Command{
		Name:      "rekey",
		Usage:     "change whom the state is encrypted to",
		ArgsUsage: "[--add RECIPIENT]... [--remove RECIPIENT]...",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "add", Usage: "let `RECIPIENT`, an age public key, read the state"},
			&cli.StringSliceFlag{Name: "remove", Usage: "stop `RECIPIENT` from reading the state from now on"},
			&cli.BoolFlag{Name: "leave", Usage: "go ahead although your own key is removed", DisableDefaultText: true},
			yesFlag(), outputFlag(planJSON),
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			// A stray argument is not quoted, since it may be a private key.
			if c.NArg() > 0 || !c.IsSet("add") && !c.IsSet("remove") {
				return errors.New("name each recipient with its own --add or --remove; `slipway state show` lists those that there are")
			}
			run := newChange(c, progress, "Change who can read the state of "+cluster.Name())
			plan, err := cluster.Rekey(run.ctx, host.RekeyOptions{Add: c.StringSlice("add"), Remove: c.StringSlice("remove"), Leave: c.Bool("leave"), Confirm: run.confirm})
			return run.finish(plan, err, func(time.Duration) string {
				return "The state of " + cluster.Name() + " is encrypted to its new recipients."
			})
		}),
	}
}

func stateMoveCommand() *cli.Command {
	return &cli.Command{
		Name:      "move",
		Usage:     "move the state to a folder, s3://bucket/prefix or kubernetes://namespace/name",
		ArgsUsage: "DESTINATION",
		Flags:     []cli.Flag{yesFlag(), outputFlag(planJSON)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			run := newChange(c, progress, "Move the state of "+cluster.Name())
			plan, err := cluster.MoveState(run.ctx, c.Args().First(), host.MoveStateOptions{Confirm: run.confirm})
			return run.finish(plan, err, func(time.Duration) string { return "The state of " + cluster.Name() + " has moved." })
		}),
	}
}
