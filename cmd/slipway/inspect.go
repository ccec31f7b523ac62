package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host"
)

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports it
	}
	return table.Flush()
}

func endpointCommand() *cli.Command {
	return &cli.Command{
		Name:  "endpoint",
		Usage: "print the API server's URL",
		Flags: []cli.Flag{outputFlag("json")},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			endpoint, err := cluster.Endpoint()
			if err != nil {
				return err
			}
			if wantsJSON(c) {
				return printJSON(map[string]string{"endpoint": endpoint})
			}
			_, err = fmt.Println(endpoint)
			return err
		}),
	}
}

func pluginCommand() *cli.Command {
	return &cli.Command{
		Name:  "plugin",
		Usage: "work with plugins",
		Subcommands: []*cli.Command{{
			Name:   "list",
			Usage:  "list the built-in plugins",
			Flags:  []cli.Flag{outputFlag("json")},
			Action: listPlugins,
		}},
	}
}

func listPlugins(c *cli.Context) error {
	manifests, err := host.Plugins(c.Context)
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
