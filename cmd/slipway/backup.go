package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/slipway/slipway/host"
)

type backupList struct {
	Backups []host.Backup `json:"backups"`
}

var (
	backupJSON     jsonOf[host.Backup]
	backupListJSON = jsonOf[backupList]{with: "list"}
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:  "backup",
		Usage: "save etcd's data and the cluster's keys, encrypted, beside the state",
		Flags: []cli.Flag{
			outputFlag(backupJSON, backupListJSON),
			&cli.BoolFlag{Name: "list", Usage: "list the backups, and take none", DisableDefaultText: true},
			&cli.StringFlag{Name: "in", Usage: "keep backups in `PLACE`, a folder or s3://bucket/prefix, and not where the cluster file says"},
			&cli.IntFlag{Name: "keep", Usage: "then delete this cluster's oldest backups, so that `N` are left", DefaultText: "all"},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			switch {
			case c.IsSet("keep") && (c.Bool("list") || c.Int("keep") < 1):
				return errors.New("--keep takes 1 or more, and does not go with --list; leave it out to keep all")
			case c.Bool("list"):
				return listBackups(c, cluster)
			}
			run := newChange(c, progress, "")
			backup, err := cluster.Backup(run.ctx, host.BackupOptions{To: c.String("in"), Keep: c.Int("keep")})
			switch err = run.end(err); {
			case err != nil:
				return err
			case wantsJSON(c):
				return backupJSON.print(backup)
			}
			advice := ""
			if filepath.IsAbs(backup.Path) {
				advice = " Keep a copy on another computer."
			}
			_, err = fmt.Printf("%s is backed up to %s (%s).%s\n", cluster.Name(), backup.Path, megabytes(backup.Size), advice)
			return err
		}),
	}
}

func listBackups(c *cli.Context, cluster *host.Cluster) error {
	backups, err := cluster.ListBackups(c.Context, host.ListBackupsOptions{From: c.String("in")})
	switch {
	case err != nil:
		return err
	case wantsJSON(c):
		return backupListJSON.print(&backupList{backups})
	case len(backups) == 0:
		_, err := fmt.Println("No backups.")
		return err
	}
	rows := [][]string{{"BACKUP", "TAKEN", "KUBERNETES", "SIZE", "REASON"}}
	for _, b := range backups {
		if b.Problem != "" {
			rows = append(rows, []string{b.Name, "-", "-", megabytes(b.Size), oneLine(b.Problem)})
		} else {
			rows = append(rows, []string{b.Name, b.Time.Format(time.RFC3339), b.Kubernetes, megabytes(b.Size), b.Reason})
		}
	}
	return printTable(rows)
}

func megabytes(size int64) string { return fmt.Sprintf("%.1f MB", float64(size)/1e6) }

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name:      "restore",
		Usage:     "start a new control plane from a backup, by default the newest",
		ArgsUsage: "[BACKUP]",
		Flags: []cli.Flag{
			yesFlag(), outputFlag(planJSON), waitFlag(),
			&cli.StringFlag{Name: "in", Usage: "look for backups in `PLACE`, a folder or s3://bucket/prefix"},
			&cli.BoolFlag{Name: "afresh", Usage: "start over, although a restore is unfinished", DisableDefaultText: true},
		},
		Action: withCluster(func(c *cli.Context, cluster *host.Cluster, progress *progress) error {
			if c.NArg() > 1 || c.NArg() == 1 && c.Args().First() == "" {
				return errors.New("restore takes the name or the path of one backup; `slipway backup --list` names them")
			}
			run := newChange(c, progress, "Restore "+cluster.Name())
			plan, err := cluster.Restore(run.ctx, host.RestoreOptions{ChangeOptions: run.options(), Backup: c.Args().First(), From: c.String("in"), Afresh: c.Bool("afresh")})
			return run.finish(plan, err, func(took time.Duration) string {
				endpoint, _ := cluster.Endpoint(c.Context)
				return fmt.Sprintf("%s is restored at %s, after %s.", cluster.Name(), endpoint, took)
			})
		}),
	}
}
