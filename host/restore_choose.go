package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/host/internal/backup"
	"github.com/slipway/slipway/host/internal/state"
)

// choose returns [state.Restore.Backup].
func (r *restoration) choose(ctx context.Context, s *state.State) (string, error) {
	asked := r.options.Backup
	switch {
	case asked != "":
	case s == nil:
		return "", fmt.Errorf("the cluster %q has no state in %s; to make it again from a backup, name that: `slipway restore BACKUP`", r.spec.Name, r.store)
	case s.Restore != nil:
		return s.Restore.Backup, nil
	}
	var entries []backup.Entry
	archive, err := r.archive(r.options.From)
	if err == nil {
		entries, err = archive.List(ctx)
	}
	var file os.FileInfo
	if !r.s3.Confined() {
		file, _ = os.Stat(asked)
	}
	for _, entry := range slices.Backward(entries) {
		if asked == "" && entry.ID == s.Cluster.ID && !entry.Replaced || names(asked, file, entry) {
			if r.options.From != "" {
				return entry.Path, nil
			}
			return entry.Name, nil
		}
	}
	switch {
	case state.IsURL(asked):
		return asked, nil
	case file != nil:
		return filepath.Abs(asked)
	case err != nil:
		return "", err
	case asked != "":
		return "", fmt.Errorf("%q is neither a backup in %s nor a file that can be read; `slipway backup --list` shows the backups", asked, archive)
	}
	return "", fmt.Errorf("there is no backup of this cluster (ID %s) in %s; give the path of a copy or, if a member of etcd still runs, take one with `slipway backup`", s.Cluster.ID, archive)
}

// names reports whether what the user asked for, which may be a file, is this backup.
func names(asked string, file os.FileInfo, entry backup.Entry) bool {
	if file != nil {
		if stored, err := os.Stat(entry.Path); err == nil && os.SameFile(file, stored) {
			return true
		}
	}
	return asked == entry.Name || asked == backup.FileName(entry.Name) || asked == entry.Path
}

// openBackup is given [state.Restore.Backup], and the cluster's state if it has one.
func (c *Cluster) openBackup(ctx context.Context, name string, s *state.State) (*backup.File, error) {
	shelf, fileName, err := c.locateBackup(name)
	if err != nil {
		return nil, err
	}
	file, err := backup.Open(ctx, shelf, fileName, c.keyring())
	if err == nil && s != nil && file.Manifest.ID != s.Cluster.ID {
		file.Close()
		return nil, fmt.Errorf("the backup %s is of another cluster, %q with the ID %s, and this one has the ID %s; choose one from `slipway backup --list` whose name ends in that",
			name, file.Manifest.Cluster, file.Manifest.ID, s.Cluster.ID)
	}
	return file, err
}
