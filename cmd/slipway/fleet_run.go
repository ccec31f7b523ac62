package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host/fleet"
)

func fleetRunCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "keep the clusters of all Cluster resources, until interrupted",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "kubeconfig", Usage: "the management cluster's kubeconfig `FILE`", DefaultText: "kubectl's, or else the pod's", TakesFile: true},
			&cli.StringFlag{Name: "context", Usage: "the kubeconfig's context of this `NAME`"},
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "the controller's own `NAMESPACE`", DefaultText: "slipway-system"},
			&cli.StringFlag{Name: "listen", Usage: "serve metrics and health at this `ADDRESS`", DefaultText: ":8080"},
			&cli.StringFlag{Name: "agent-image", Usage: "the image `REFERENCE` from which hosted CCMs get the agent"},
			&cli.StringFlag{Name: "bundle", Usage: "the `DIR` of a bundle for all clusters", DefaultText: "$SLIPWAY_BUNDLE", TakesFile: true},
		}, controllerFlags()),
		Action: func(c *cli.Context) error {
			ctx, cancel := context.WithCancel(c.Context)
			defer cancel()
			stop, signals := make(chan struct{}), make(chan os.Signal, 2)
			signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
			go func() {
				<-signals
				close(stop)
				<-signals
				signal.Stop(signals)
				cancel()
			}()
			return fleet.Run(ctx, fleet.RunOptions{
				Settings: controllerSettings(c), Kubeconfig: c.String("kubeconfig"), Context: c.String("context"), Listen: c.String("listen"),
				Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), Stop: stop,
			})
		},
	}
}
