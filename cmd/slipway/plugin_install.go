package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func pluginInstallCommand() *cli.Command {
	var output jsonOf[host.PluginInstallation]
	return &cli.Command{
		Name:        "install",
		Usage:       "fetch the cluster file's plugin, and grant its permissions",
		Description: "The result is slipway.lock, beside the cluster file. Keep it in version control.",
		Flags: []cli.Flag{
			yesFlag(), outputFlag(output),
			&cli.BoolFlag{Name: "upgrade", Usage: "take what the tag names now, and not what slipway.lock has", DisableDefaultText: true},
		},
		Action: withProgress(func(c *cli.Context, options host.Options, progress *progress) error {
			done, err := host.InstallPlugin(c.Context, c.String("file"), host.InstallPluginOptions{
				Options: options, Upgrade: c.Bool("upgrade"),
				Confirm: func(asked *host.PluginInstallation) error {
					progress.end()
					return confirmGrant(c, asked)
				},
			})
			if progress.end(); err != nil {
				return err
			}
			switch plugin := done.Manifest.Name + " " + done.Manifest.Version; {
			case wantsJSON(c):
				return output.print(done)
			case done.BuiltIn:
				fmt.Printf("%s is built in, and needs no installing.\n", plugin)
			case !done.Changed:
				fmt.Printf("%s is installed already.\n", plugin)
			case done.Previous != "":
				fmt.Printf("Installed %s in place of %s, and updated slipway.lock.\n", plugin, done.Previous)
			default:
				fmt.Printf("Installed %s. Keep slipway.lock with the cluster file.\n", plugin)
			}
			return nil
		}),
	}
}

func confirmGrant(c *cli.Context, asked *host.PluginInstallation) error {
	out := os.Stdout
	if wantsJSON(c) {
		out = os.Stderr
	}
	text := pluginHeading(&asked.PluginInfo)
	if asked.PreviousSigner != "" && asked.PreviousSigner != asked.Signer {
		text += styleOf(out).paint(red, "  Until now it had to be signed by the key "+asked.PreviousSigner) + "\n"
	}
	_, _ = fmt.Fprint(out, text+permissionsText(asked.Permissions, styleOf(out)))
	// A plugin picks its own name, and can make the heading scroll away.
	return ask(c, fmt.Sprintf("Grant these permissions to %s from %+q", asked.Manifest.Name, asked.Source))
}
