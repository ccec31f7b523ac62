package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

func statusCommand() *cli.Command {
	var output jsonOf[host.Status]
	return &cli.Command{
		Name:        "status",
		Usage:       "show the health of the machines, etcd and the certificates",
		Description: "It also gives versions and unfinished work. If the API server does not answer, it shows what SSH can tell, and fails.",
		Flags:       []cli.Flag{outputFlag(output)},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, _ *progress) error {
			status, err := cluster.Status(c.Context)
			if status == nil {
				return err
			}
			if wantsJSON(c) {
				return errors.Join(output.print(status), err)
			}
			return errors.Join(printStatus(status), err)
		}),
	}
}

func printStatus(status *host.Status) error {
	fmt.Printf("%s (ID %s) %s\nKubernetes %s\n\n", status.Name, status.ID, status.Endpoint, status.Kubernetes)
	err := printTable(machineRows(status.Machines))
	if len(status.Etcd) > 0 {
		fmt.Println()
		err = errors.Join(err, printTable(memberRows(status.Etcd)))
	}
	var notes []string
	for _, machine := range status.Machines {
		notes = append(notes, machineNotes(machine)...)
	}
	if notes = append(notes, status.Warnings...); len(notes) > 0 {
		fmt.Printf("\n%s\n", strings.Join(notes, "\n"))
	}
	return err
}

func machineRows(machines []host.MachineStatus) [][]string {
	rows := [][]string{{"MACHINE", "ROLE", "POOL", "ADDRESS", "VERSION", "READY"}}
	for _, m := range machines {
		ready := "yes"
		if !m.Ready {
			ready = "no: " + oneLine(m.Reason)
		}
		rows = append(rows, []string{m.Name, string(m.Role), m.Pool, cmp.Or(m.Address, "-"), cmp.Or(m.Version, "-"), ready})
	}
	return rows
}

func memberRows(members []host.EtcdMember) [][]string {
	rows := [][]string{{"ETCD MEMBER", "MACHINE", "ROLE", "VERSION", "HEALTH"}}
	for _, m := range members {
		role, health := "voter", "healthy"
		if m.Leader {
			role = "leader"
		} else if m.Learner {
			role = "learner"
		}
		if !m.Healthy {
			health = "unhealthy: " + oneLine(m.Reason)
		}
		rows = append(rows, []string{m.ID, cmp.Or(m.Machine, "-"), role, cmp.Or(m.Version, "-"), health})
	}
	return rows
}

func machineNotes(m host.MachineStatus) (notes []string) {
	add := func(text string) { notes = append(notes, m.Name+": "+oneLine(text)) }
	if m.Fault != "" {
		add(m.Fault)
	}
	for _, c := range m.Conditions {
		text := c.Type + " is " + c.Status
		if !c.Since.IsZero() {
			text += " since " + c.Since.Format(time.RFC3339)
		}
		add(strings.TrimSuffix(text+": "+c.Message, ": "))
	}
	if m.Cordoned {
		add("it is cordoned")
	}
	if m.Pending != "" {
		add("it is to be " + m.Pending)
	}
	return notes
}
