package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

// watchedHealth is a line of heal --watch.
type watchedHealth struct {
	Time time.Time `json:"time"`
	*host.HealReport
	Error string `json:"error,omitempty"`
}

var (
	healJSON  jsonOf[host.HealReport]
	watchJSON = jsonOf[watchedHealth]{with: "watch"}
)

func healCommand() *cli.Command {
	return &cli.Command{
		Name:  "heal",
		Usage: "replace the machines that are unhealthy",
		Flags: []cli.Flag{
			yesFlag(), outputFlag(healJSON, watchJSON), waitFlag(),
			&cli.BoolFlag{Name: "watch", Usage: "go on until interrupted", DisableDefaultText: true},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			if c.Bool("watch") {
				return watchHealth(c, cluster, progress)
			}
			run := newChange(c, progress, "Repair "+cluster.Name())
			report, err := cluster.Heal(run.ctx, host.HealOptions{ChangeOptions: run.options()})
			switch err = run.end(err); {
			case report == nil:
			case wantsJSON(c):
				err = errors.Join(err, healJSON.print(report))
			default:
				fmt.Print(healthText(cluster.Name(), report, err))
			}
			return err
		}),
	}
}

func watchHealth(c *cli.Context, cluster *host.Cluster, progress *progress) error {
	run := newChange(c, progress, "Watch "+cluster.Name()+", and replace its unhealthy machines without asking again")
	defer run.cancel()
	if err := run.ask(); err != nil {
		return err
	}
	run.catchSignals()
	say := func(out *os.File, text string) {
		for line := range strings.Lines(text) {
			_, _ = fmt.Fprint(out, time.Now().UTC().Format(time.RFC3339), " ", line)
		}
	}
	options := host.HealOptions{ChangeOptions: run.options()}
	options.Confirm = func(plan *host.Plan) error {
		if !wantsJSON(c) {
			fmt.Print(planText(plan, styleOf(os.Stdout)))
		}
		return nil
	}
	options.Watch = func(report *host.HealReport, err error) {
		if wantsJSON(c) {
			line := watchedHealth{Time: time.Now().UTC().Truncate(time.Second), HealReport: report}
			if err != nil {
				line.Error = err.Error()
			}
			_ = watchJSON.printLine(&line) // a reader that has gone is no reason to stop healing
		} else if report != nil {
			say(os.Stdout, healthText(cluster.Name(), report, err))
		}
		if err != nil {
			say(os.Stderr, styleOf(os.Stderr).paint(red, "error: ")+err.Error()+"\n")
		}
	}
	_, err := cluster.Heal(run.ctx, options)
	return err
}

// healthText tells what became of each unhealthy machine. The error says why one is kept.
func healthText(cluster string, report *host.HealReport, err error) string {
	var b strings.Builder
	for _, m := range report.Unhealthy {
		switch {
		case m.Repair && err == nil:
			fmt.Fprintf(&b, "%s was replaced: %s.\n", m.Name, m.Reason)
			continue
		case !m.Due.IsZero():
			fmt.Fprintf(&b, "%s is unhealthy but not yet due: %s. It may be replaced in %s", m.Name, m.Reason, max(time.Until(m.Due).Round(time.Second), time.Second))
		default:
			fmt.Fprintf(&b, "%s is unhealthy: %s", m.Name, m.Reason)
		}
		if m.Note != "" && (err == nil || !strings.Contains(err.Error(), m.Note)) {
			b.WriteString("; " + m.Note)
		}
		b.WriteString(".\n")
	}
	for _, warning := range report.Warnings {
		if len(report.Changes) == 0 {
			fmt.Fprintf(&b, "Warning: %s.\n", warning)
		}
	}
	switch {
	case err != nil || len(report.Unhealthy) > 0:
	case len(report.Changes) > 0:
		fmt.Fprintf(&b, "What an earlier command left unfinished in %s is done.\n", cluster)
	default:
		fmt.Fprintf(&b, "No machine of %s is unhealthy.\n", cluster)
	}
	return b.String()
}
