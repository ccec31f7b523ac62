package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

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
	type report struct {
		Endpoint string `json:"endpoint"`
	}
	var output jsonOf[report]
	return &cli.Command{
		Name:  "endpoint",
		Usage: "print the API server's URL, from the state",
		Flags: []cli.Flag{outputFlag(output)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			endpoint, err := cluster.Endpoint(c.Context)
			if err != nil {
				return err
			}
			if wantsJSON(c) {
				return output.print(&report{endpoint})
			}
			_, err = fmt.Println(endpoint)
			return err
		}),
	}
}
