package main

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func kubeconfigCommand() *cli.Command {
	return &cli.Command{
		Name:  "kubeconfig",
		Usage: "print an administrator's kubeconfig that was just proved to work",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "ttl", Value: host.DefaultKubeconfigTTL, Usage: "it is valid for this `DURATION`"},
			&cli.BoolFlag{Name: "merge", Usage: "add it to your own kubeconfig instead", DisableDefaultText: true},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			if c.Duration("ttl") == 0 {
				return errors.New("a kubeconfig cannot be valid for ever; give --ttl a length, such as 8760h")
			}
			config, err := cluster.Kubeconfig(c.Context, host.KubeconfigOptions{TTL: c.Duration("ttl"), Merge: c.Bool("merge")})
			if err == nil && !c.Bool("merge") {
				_, err = os.Stdout.Write(config)
			}
			return err
		}),
	}
}

func sshCommand() *cli.Command {
	return &cli.Command{
		Name:      "ssh",
		Usage:     "open a shell on a machine, or run a command there",
		ArgsUsage: "MACHINE [-- COMMAND...]",
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			status, err := cluster.SSH(c.Context, c.Args().First(), host.SSHOptions{Command: c.Args().Tail(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
			if err == nil && status != 0 {
				return exitStatus(1)
			}
			return err
		}),
	}
}

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:        "logs",
		Usage:       "show a machine's first-boot, agent and kubelet logs",
		Description: "Those of containerd, the pod network and the genesis pod come too. Control characters are escaped.",
		ArgsUsage:   "MACHINE",
		Flags: []cli.Flag{&cli.UintFlag{
			Name: "lines", Aliases: []string{"n"}, Value: host.DefaultLogLines, Usage: "show the last `N` lines of each log",
			Action: func(_ *cli.Context, n uint) error { return notZero("lines", n) },
		}},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			return cluster.Logs(c.Context, c.Args().First(), os.Stdout, host.LogsOptions{Lines: c.Uint("lines")})
		}),
	}
}
