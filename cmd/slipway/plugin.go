package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
)

func pluginCommand() *cli.Command {
	return &cli.Command{
		Name:  "plugin",
		Usage: "work with plugins",
		Subcommands: []*cli.Command{
			pluginListCommand(),
			pluginInspectCommand(),
			pluginInstallCommand(),
			pluginNewCommand(),
			pluginBuildCommand(),
			pluginTestCommand(),
			pluginPushCommand(),
		},
	}
}

func pluginListCommand() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "list the built-in plugins",
		Flags:  []cli.Flag{outputFlag("json")},
		Action: listPlugins,
	}
}

func listPlugins(c *cli.Context) error {
	manifests, err := host.BuiltInPlugins(c.Context)
	if err != nil {
		return err
	}
	type plugin struct {
		Name       string          `json:"name"`
		Version    string          `json:"version"`
		Interfaces []abi.Interface `json:"interfaces"`
		Summary    string          `json:"summary"`
	}
	var plugins []plugin
	rows := [][]string{{"NAME", "VERSION", "SUMMARY"}}
	for _, m := range manifests {
		plugins = append(plugins, plugin{m.Name, m.Version, m.Interfaces, m.Summary})
		rows = append(rows, []string{m.Name, m.Version, m.Summary})
	}
	if wantsJSON(c) {
		return printJSON(map[string][]plugin{"plugins": plugins})
	}
	return printTable(rows)
}

func pluginPushCommand() *cli.Command {
	return &cli.Command{
		Name:        "push",
		Usage:       "publish a plugin in an OCI registry",
		ArgsUsage:   "FILE oci://HOST/REPOSITORY:TAG",
		Description: "The login is the one that `docker login` has saved. Sign the digest that is printed with `cosign sign --key`.",
		Flags:       []cli.Flag{outputFlag("json")},
		Action: func(c *cli.Context) error {
			plugin, err := host.PushPlugin(c.Context, c.Args().Get(0), c.Args().Get(1))
			switch {
			case err != nil:
				return err
			case wantsJSON(c):
				return printJSON(plugin)
			}
			_, err = fmt.Printf("Pushed %s %s as %s\n", plugin.Manifest.Name, plugin.Manifest.Version, plugin.Source)
			return err
		},
	}
}
