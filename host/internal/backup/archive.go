package backup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

const (
	suffix       = ".age"
	timeLayout   = "20060102-150405"
	replacedMark = "-replaced"
)

// A name has the time and the cluster's ID, so that a cluster's newest backup is
// known even if it cannot be opened.
var fileName = regexp.MustCompile(`^((\d{8}-\d{6})-([a-z0-9]+)(` + replacedMark + `)?)\.age$`)

// Archive holds backups. They may be of several clusters that had one name in turn.
type Archive struct{ Shelf storage.Shelf }

// Entry is a backup in an [Archive].
type Entry struct {
	Name, Path string
	// ID and Time are the cluster's and the backup's, going by the name.
	ID   string
	Time time.Time
	Size int64
	// Replaced is [Contents.Replaced].
	Replaced bool
}

// FileName is what the backup of that name is called on its shelf.
func FileName(name string) string { return name + suffix }

func (a Archive) String() string { return a.Shelf.String() }

// List returns the backups, the oldest first.
func (a Archive) List(ctx context.Context) (entries []Entry, err error) {
	files, err := a.Shelf.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the backups in %s: %w", a, err)
	}
	for _, file := range files {
		if match := fileName.FindStringSubmatch(file.Name); match != nil {
			at, _ := time.Parse(timeLayout, match[2]) // or else it is unknown
			entries = append(entries, Entry{Name: match[1], Path: a.Shelf.Path(file.Name), ID: match[3], Time: at, Size: file.Size, Replaced: match[4] != ""})
		}
	}
	return entries, nil
}

// Add writes a backup, which appears whole or not at all. The caller must hold
// the state's lock.
func (a Archive) Add(ctx context.Context, contents Contents) (Entry, error) {
	taken, err := a.List(ctx)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{ID: contents.Manifest.ID, Replaced: contents.Replaced}
	for entry.Time = contents.Manifest.Time.UTC().Truncate(time.Second); ; entry.Time = entry.Time.Add(time.Second) {
		if entry.Name = entry.Time.Format(timeLayout) + "-" + entry.ID; entry.Replaced {
			entry.Name += replacedMark
		}
		if !slices.ContainsFunc(taken, func(other Entry) bool { return other.Name == entry.Name }) {
			break
		}
	}
	entry.Path = a.Shelf.Path(FileName(entry.Name))
	entry.Size, err = a.Shelf.Put(ctx, FileName(entry.Name), contents.write)
	return entry, err
}

// Prune deletes a cluster's oldest backups, so that keep are left. One of those is the latest, whatever
// its time. Backups that a restore took are neither counted nor deleted. It returns what it has deleted.
func (a Archive) Prune(ctx context.Context, latest Entry, keep int) (deleted []Entry, err error) {
	entries, err := a.List(ctx)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.ID != latest.ID || e.Replaced || e.Name == latest.Name })
	for _, entry := range entries[:max(len(entries)-max(keep-1, 0), 0)] {
		if err := a.Shelf.Remove(ctx, FileName(entry.Name)); err != nil {
			return deleted, fmt.Errorf("deleting %s: %w", entry.Path, err)
		}
		deleted = append(deleted, entry)
	}
	return deleted, nil
}
