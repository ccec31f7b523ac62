package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/fleet"
)

func targetFlags() []cli.Flag {
	return []cli.Flag{
		yesFlag(),
		&cli.StringFlag{Name: "kubeconfig", Usage: "the management cluster's kubeconfig `FILE`", DefaultText: "kubectl's", TakesFile: true},
		&cli.StringFlag{Name: "context", Usage: "the kubeconfig's context of this `NAME`"},
	}
}

// withTarget makes the action of a command that changes the management cluster. action returns its summary.
func withTarget(question string, action func(*cli.Context, fleet.Target) (string, error)) cli.ActionFunc {
	return withProgress(func(c *cli.Context, options host.Options, _ *progress) error {
		summary, err := action(c, fleet.Target{
			Kubeconfig: c.String("kubeconfig"), Context: c.String("context"), OnEvent: options.OnEvent,
			Confirm: func(server string, steps []string) error {
				if len(steps) == 0 {
					fmt.Printf("No changes in %s.\n", server)
					return nil
				}
				fmt.Printf("In %s:\n  %s\n", server, strings.Join(steps, "\n  "))
				return ask(c, question)
			},
		})
		if err == nil {
			_, err = fmt.Println(summary)
		}
		return err
	})
}

func fleetInstallCommand() *cli.Command {
	apply := withTarget("Apply these changes", func(c *cli.Context, target fleet.Target) (string, error) {
		switch wait := c.Duration("wait"); {
		case wait < 0:
			return "", errors.New("--wait cannot be less than zero; give 0 not to wait")
		case wait == 0:
			return "The controller is applied, and its pods were not waited for.", installationOf(c).Apply(c.Context, target, 0)
		default:
			return "The controller is running.", installationOf(c).Apply(c.Context, target, wait)
		}
	})
	return &cli.Command{
		Name:        "install",
		Usage:       "install or upgrade the controller in a Kubernetes cluster",
		Description: "The flags are the whole of the settings: give them all again for an upgrade.\nWith -o yaml it prints the objects, and needs no cluster.",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "image", Usage: "the `REFERENCE` that fleet image printed (required)"},
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "the controller's own `NAMESPACE`", DefaultText: "slipway-system"},
		}, controllerFlags(), []cli.Flag{
			&cli.StringFlag{Name: "agent-image", Usage: "the image `REFERENCE` from which hosted CCMs get the agent", DefaultText: "--image"},
			&cli.StringFlag{Name: "memory", Value: fleet.DefaultMemory, Usage: "each pod's `LIMIT`"},
			&cli.StringFlag{Name: "pull-secret", Usage: "pull the image with the Secret of this `NAME`"},
			&cli.StringFlag{Name: "bundle-claim", Usage: "the `NAME` of a PersistentVolumeClaim that holds a bundle"},
			&cli.DurationFlag{Name: "wait", Value: 5 * time.Minute, Usage: "give the pods this `DURATION` to start, or 0 not to wait"},
			formatFlag("yaml"),
		}, targetFlags()),
		Action: func(c *cli.Context) error {
			if c.String("output") != "yaml" {
				return apply(c)
			}
			text, err := installationOf(c).YAML()
			if err == nil {
				_, err = os.Stdout.Write(text)
			}
			return err
		},
	}
}

func installationOf(c *cli.Context) fleet.Installation {
	return fleet.Installation{
		Image: c.String("image"), Settings: controllerSettings(c), Memory: c.String("memory"), PullSecret: c.String("pull-secret"), BundleClaim: c.String("bundle-claim"),
	}
}
