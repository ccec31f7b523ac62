package host

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/host/internal/backup"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

var errNoArchive = errors.New(`the state is in a Secret, which is too small for a backup; name a place for them, as in backups = "s3://bucket/prefix"`)

// archive returns the backups at a place or, if that is empty, the cluster's own.
func (c *Cluster) archive(place string) (_ backup.Archive, err error) {
	at := c.spec.Backups
	if place != "" {
		if at, err = state.ParseLocation(place); err != nil {
			return backup.Archive{}, fmt.Errorf("that is no place for backups: %w; name s3://bucket/prefix or a folder", err)
		}
	}
	switch {
	case at.S3.Bucket != "":
		return backup.Archive{Shelf: storage.NewBucket(at.S3, c.s3Access())}, nil
	case at.Dir != "" && c.s3.Confined():
		return backup.Archive{}, errors.New("a backup cannot be on the controller's own disk; name s3://bucket/prefix")
	case at.Dir != "":
		return backup.Archive{Shelf: storage.Folder(at.Dir)}, nil
	case at.Namespace != "":
		return backup.Archive{}, errors.New("a Secret is too small for a backup; name s3://bucket/prefix or a folder")
	case c.store.Backups() == nil:
		return backup.Archive{}, errNoArchive
	}
	return backup.Archive{Shelf: c.store.Backups()}, nil
}

// locateBackup is given [state.Restore.Backup].
func (c *Cluster) locateBackup(name string) (shelf storage.Shelf, fileName string, err error) {
	place, fileName := "", backup.FileName(name)
	if state.IsURL(name) {
		slash := strings.LastIndex(name, "/")
		place, fileName = name[:slash], name[slash+1:]
	} else if filepath.IsAbs(name) {
		place, fileName = filepath.Split(name)
	} else if !filepath.IsLocal(name) {
		return nil, "", fmt.Errorf("%q is not a backup's name; `slipway backup --list` shows them", name)
	}
	archive, err := c.archive(place)
	return archive.Shelf, fileName, err
}
