package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host/fleet"
)

func fleetCommand() *cli.Command {
	return &cli.Command{
		Name:        "fleet",
		Usage:       "run many clusters from a Kubernetes cluster",
		Subcommands: []*cli.Command{fleetRunCommand(), fleetImageCommand(), fleetInstallCommand(), fleetAdoptCommand(), fleetReleaseCommand()},
	}
}

// controllerFlags are the settings that mean the same to run and to install.
func controllerFlags() []cli.Flag {
	duration := func(name, usage, byDefault string) cli.Flag {
		return &cli.DurationFlag{Name: name, Usage: usage, DefaultText: byDefault, Action: func(_ *cli.Context, d time.Duration) error { return notZero(name, d) }}
	}
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "allow-plugin", Usage: "allow the built-in plugin of this `NAME`, and only those so named", DefaultText: "all"},
		&cli.StringFlag{Name: "plugin-lock", Usage: "also allow the plugins in this slipway.lock `FILE`", TakesFile: true},
		&cli.StringSliceFlag{Name: "allow-endpoint", Usage: "allow this `HOST` (a name, *.domain, an address or a range), besides the plugins' own endpoints"},
		&cli.StringSliceFlag{Name: "deny-range", Usage: "let no cluster connect to this `RANGE`"},
		&cli.IntFlag{Name: "parallel", Usage: "work on `N` clusters at once, and on more while those are slow", DefaultText: "6", Action: func(_ *cli.Context, n int) error { return notZero("parallel", n) }},
		duration("resync", "look at each cluster once in this `DURATION`", "5m"),
		duration("deadline", "stop a pass over a cluster after this `DURATION`; the next goes on from there", "2h"),
		duration("lease", "wait this `DURATION` for a leader that has gone silent", "15s"),
	}
}

func controllerSettings(c *cli.Context) fleet.Settings {
	return fleet.Settings{
		Namespace: c.String("namespace"), AgentImage: c.String("agent-image"), Bundle: c.String("bundle"),
		AllowPlugins: c.StringSlice("allow-plugin"), PluginLock: c.String("plugin-lock"),
		AllowEndpoints: c.StringSlice("allow-endpoint"), DenyRanges: c.StringSlice("deny-range"),
		Parallel: c.Int("parallel"), Resync: c.Duration("resync"), Deadline: c.Duration("deadline"), Lease: c.Duration("lease"),
	}
}
