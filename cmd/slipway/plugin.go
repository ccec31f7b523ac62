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
		Usage: "list, install, write and publish plugins",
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

type listedPlugin struct {
	Name       string          `json:"name"`
	Version    string          `json:"version"`
	Interfaces []abi.Interface `json:"interfaces"`
	Summary    string          `json:"summary"`
}

type pluginList struct {
	Plugins []listedPlugin `json:"plugins"`
}

var (
	pluginListJSON jsonOf[pluginList]
	pluginJSON     jsonOf[host.PluginInfo]
)

func pluginListCommand() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "list the built-in plugins",
		Flags:  []cli.Flag{outputFlag(pluginListJSON)},
		Action: listPlugins,
	}
}

func listPlugins(c *cli.Context) error {
	manifests, err := host.BuiltInPlugins(c.Context)
	if err != nil {
		return err
	}
	var list pluginList
	rows := [][]string{{"NAME", "VERSION", "SUMMARY"}}
	for _, m := range manifests {
		list.Plugins = append(list.Plugins, listedPlugin{m.Name, m.Version, m.Interfaces, m.Summary})
		rows = append(rows, []string{m.Name, m.Version, m.Summary})
	}
	if wantsJSON(c) {
		return pluginListJSON.print(&list)
	}
	return printTable(rows)
}

func pluginPushCommand() *cli.Command {
	return &cli.Command{
		Name:        "push",
		Usage:       "publish a plugin in an OCI registry",
		ArgsUsage:   "FILE oci://HOST/REPOSITORY:TAG",
		Description: "The login is the one that `docker login` has saved. Sign the digest that is printed with `cosign sign --key`.",
		Flags:       []cli.Flag{outputFlag(pluginJSON)},
		Action: func(c *cli.Context) error {
			plugin, err := host.PushPlugin(c.Context, c.Args().Get(0), c.Args().Get(1))
			switch {
			case err != nil:
				return err
			case wantsJSON(c):
				return pluginJSON.print(plugin)
			}
			_, err = fmt.Printf("Pushed %s %s as %s\n", plugin.Manifest.Name, plugin.Manifest.Version, plugin.Source)
			return err
		},
	}
}
