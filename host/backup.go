package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/slipway/slipway/host/internal/backup"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/provision"
)

// Backup is an encrypted file with etcd's data, and the state with all its keys.
type Backup struct {
	Name string `json:"name"`
	// Path is a file's, or an s3:// URL.
	Path string `json:"path"`
	// Size is in bytes.
	Size int64 `json:"size"`
	// ClusterID tells the backups of an earlier cluster of the same name.
	ClusterID string    `json:"cluster_id"`
	Time      time.Time `json:"time,omitzero"`
	// Kubernetes is the version that wrote the data.
	Kubernetes string `json:"kubernetes,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// Problem, if set, is why it cannot be opened, and so has no time, version or reason.
	Problem string `json:"problem,omitempty"`
}

func describeBackup(entry backup.Entry, manifest backup.Manifest) Backup {
	return Backup{
		Name: entry.Name, Path: entry.Path, Size: entry.Size, ClusterID: entry.ID,
		Time: manifest.Time, Kubernetes: printable(manifest.Kubernetes), Reason: printable(manifest.Reason),
	}
}

// ListBackupsOptions are optional settings for [Cluster.ListBackups].
type ListBackupsOptions struct {
	// From is as [BackupOptions.To].
	From string
	// Unopened lists only what the names tell, which leaves out the version and the reason.
	Unopened bool
}

// ListBackups lists the backups, the oldest first. It reads only the start of each,
// and needs neither the cloud nor the state.
func (c *Cluster) ListBackups(ctx context.Context, options ListBackupsOptions) ([]Backup, error) {
	archive, err := c.archive(options.From)
	if err != nil {
		return nil, c.safe(err)
	}
	entries, err := archive.List(ctx)
	list := []Backup{}
	for _, entry := range entries {
		described := describeBackup(entry, backup.Manifest{})
		if options.Unopened {
			described.Time = entry.Time
		} else if file, err := backup.Open(ctx, archive.Shelf, backup.FileName(entry.Name), c.keyring()); err != nil {
			described.Problem = c.safe(err).Error()
		} else {
			described = describeBackup(entry, file.Manifest)
			file.Close()
		}
		list = append(list, described)
	}
	return list, c.safe(cmp.Or(err, ctx.Err()))
}

// BackupOptions are optional settings for [Cluster.Backup].
type BackupOptions struct {
	// To is a folder, or s3://bucket/prefix. The default is the cluster file's
	// backups key, or else beside the state.
	To string
	// Keep, unless it is 0, is how many of the cluster's backups are left there once
	// the new one is whole. Those that a restore took are never deleted.
	Keep int
}

// Backup saves a backup. It needs a member of etcd that answers, but no API server.
func (c *Cluster) Backup(ctx context.Context, options BackupOptions) (_ *Backup, err error) {
	if options.Keep < 0 {
		return nil, fmt.Errorf("%d backups cannot be kept; give 1 or more, or 0 for all", options.Keep)
	}
	archive, err := c.archive(options.To)
	if err != nil {
		return nil, c.safe(err)
	}
	ctx, o, err := c.begin(ctx, "backup", ChangeOptions{})
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.finish(&err)
	switch {
	case !o.state.Initialised:
		return nil, errors.New("there is nothing to back up, since the control plane has not started yet; finish the cluster with `slipway apply`")
	case o.restoreStage() != "":
		return nil, errors.New("a restore is unfinished; finish it with `slipway restore`, and then back up")
	}
	var taken Backup
	if err := o.do(ctx, "back up "+c.spec.Name, func(ctx context.Context, note func(string)) (err error) {
		taken, err = o.takeBackup(ctx, archive, backup.Contents{State: o.state}, "on request", note)
		return err
	}); err != nil {
		return nil, c.safe(err)
	}
	if options.Keep > 0 {
		deleted, err := archive.Prune(ctx, backup.Entry{Name: taken.Name, ID: taken.ClusterID}, options.Keep)
		for _, entry := range deleted {
			c.notice("Deleted the old backup %s.", entry.Path)
		}
		if err != nil {
			c.notice("The new backup is saved, but older ones are left: %v.", err)
		}
	}
	return &taken, nil
}

// backUp takes a backup on the way to something else.
func (o *operation) backUp(ctx context.Context, reason string, note func(string)) error {
	archive, err := o.archive("")
	if err != nil {
		return err
	}
	taken, err := o.takeBackup(ctx, archive, backup.Contents{State: o.state}, reason, note)
	if err == nil {
		o.notice("Saved the backup %s.", taken.Path)
	}
	return err
}

// takeBackup adds the manifest and the snapshot to the contents, and saves them.
func (o *operation) takeBackup(ctx context.Context, archive backup.Archive, contents backup.Contents, reason string, note func(string)) (Backup, error) {
	tunnels := o.nodes.Tunnels()
	members, err := tunnels.Members(ctx)
	if err != nil {
		return Backup{}, fmt.Errorf("%w; a backup needs a control plane whose etcd runs: see `slipway status`", err)
	}
	// An alarm makes every member unhealthy, but leaves them a leader.
	if !slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Healthy || m.Leader }) {
		reason += ", without a quorum"
		o.notice("etcd has no quorum, so this backup may lack the last writes before it was lost.")
	}
	s := contents.State
	// In the middle of an upgrade, the data may be in the newer version's form already.
	_, version := provision.Versions(s)
	contents.Manifest = backup.Manifest{Cluster: s.Cluster.Name, ID: s.Cluster.ID, Time: time.Now().UTC().Truncate(time.Second), Reason: reason, Kubernetes: version}
	note("read etcd's snapshot")
	contents.Snapshot = func(w io.Writer) error { return tunnels.Snapshot(ctx, w) }
	entry, err := archive.Add(ctx, contents)
	if err != nil {
		return Backup{}, fmt.Errorf("no backup was saved in %s: %w", archive, err)
	}
	return describeBackup(entry, contents.Manifest), nil
}
