package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

const (
	suffix       = ".age"
	timeLayout   = "20060102-150405"
	replacedMark = "-replaced"
)

// A name has the time and the cluster's ID, so that a cluster's newest backup is
// known even if it cannot be opened.
var fileName = regexp.MustCompile(`^(\d{8}-\d{6}-([a-z0-9]+)(` + replacedMark + `)?)\.age$`)

// Folder holds backups. They may be of several clusters that had one name in turn.
type Folder string

// Entry is a backup in a [Folder].
type Entry struct {
	Name, Path string
	// ID is the cluster's, going by the name.
	ID   string
	Size int64
	// Replaced is [Contents.Replaced].
	Replaced bool
}

// Path is where the backup of that name would be.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name+suffix) }

// List returns the backups, the oldest first.
func (f Folder) List() (entries []Entry, err error) {
	files, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing the backups: %w", err)
	}
	for _, file := range files {
		if match := fileName.FindStringSubmatch(file.Name()); match != nil {
			entry := Entry{Name: match[1], Path: f.Path(match[1]), ID: match[2], Replaced: match[3] != ""}
			if info, err := os.Stat(entry.Path); err == nil {
				entry.Size = info.Size()
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Add writes a backup, which appears whole or not at all. The caller must hold
// the state's lock.
func (f Folder) Add(contents Contents) (Entry, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return Entry{}, err
	}
	entry := Entry{ID: contents.Manifest.ID, Replaced: contents.Replaced}
	for at := contents.Manifest.Time.UTC(); ; at = at.Add(time.Second) {
		if entry.Name = at.Format(timeLayout) + "-" + entry.ID; entry.Replaced {
			entry.Name += replacedMark
		}
		entry.Path = f.Path(entry.Name)
		if _, err := os.Lstat(entry.Path); err != nil {
			break
		}
	}
	var err error
	if entry.Size, err = atomicfile.Stream(entry.Path, contents.write); err != nil {
		_ = os.Remove(string(f)) // if it is empty
	}
	return entry, err
}
