package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/opencontainers/go-digest"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// LockName is the file, beside the cluster files, that records their plugins.
const LockName = "slipway.lock"

// lockFormat rises only when a release that ignored a new member would grant too much.
// Every later release reads all earlier formats, of which testdata has a sample each.
const lockFormat = 1

type lockFile struct {
	Format int
	// Plugins has an [Entry] for each cluster file, by base name. Those of other files are written back untouched.
	Plugins map[string]json.RawMessage
	// members are all that the file has, so that those of a later release are written back too.
	members map[string]json.RawMessage
}

func (l *lockFile) decode(text []byte) error {
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &l.members); err != nil {
		return err
	}
	if json.Unmarshal(l.members["format"], &l.Format) != nil || json.Unmarshal(l.members["plugins"], &l.Plugins) != nil || l.Format < 1 || l.Plugins == nil {
		return errors.New("it lacks its format or its plugins")
	}
	return nil
}

func (l *lockFile) encode() (text []byte, err error) {
	l.members["format"] = []byte(strconv.Itoa(lockFormat))
	if l.members["plugins"], err = json.Marshal(l.Plugins); err != nil {
		return nil, err
	}
	text, err = json.MarshalIndent(l.members, "", "  ")
	return append(text, '\n'), err
}

// Entry is the plugin of one cluster file.
type Entry struct {
	// Source is the provider as the cluster file has it.
	Source  string `json:"source"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Pin
	// Granted is nil until the user has agreed.
	Granted *Grant `json:"granted,omitempty"`
}

// Pin says which bytes a download must have. A local file has none.
type Pin struct {
	// Digest is that of the artifact's manifest, if it comes from a registry, and Module that of the .wasm.
	Digest digest.Digest `json:"digest,omitempty"`
	Module digest.Digest `json:"module,omitempty"`
	// Signer is the [Key.Fingerprint] of the key whose signature was verified.
	Signer string `json:"signer,omitempty"`
}

// LockPath is where a cluster file's entry is.
func LockPath(clusterFile string) string { return filepath.Join(filepath.Dir(clusterFile), LockName) }

func damaged(path string, cause any) error {
	return fmt.Errorf("%s is damaged (%v); restore it from version control, or delete it and run `slipway plugin install`", path, cause)
}

func readLock(path string) (lockFile, error) {
	lock := lockFile{Plugins: map[string]json.RawMessage{}, members: map[string]json.RawMessage{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return lock, nil
	} else if err != nil {
		return lock, fmt.Errorf("%w; make it readable", err)
	}
	// A later format may have another shape, which is no damage.
	switch err = lock.decode(text); {
	case lock.Format > lockFormat:
		return lock, fmt.Errorf("%s has format %d, and this Slipway reads up to %d; upgrade Slipway", path, lock.Format, lockFormat)
	case err != nil:
		return lock, damaged(path, err)
	}
	return lock, nil
}

// Locked returns a cluster file's entry, which is zero if there is none.
func Locked(clusterFile string) (entry Entry, err error) {
	path := LockPath(clusterFile)
	lock, err := readLock(path)
	text := lock.Plugins[filepath.Base(clusterFile)]
	if err != nil || text == nil {
		return Entry{}, err
	}
	return parseEntry(path, text)
}

// ReadEntries returns all the entries of a lock, which must exist.
func ReadEntries(path string) (entries []Entry, err error) {
	lock, err := readLock(path)
	if err != nil {
		return nil, err
	} else if lock.Format == 0 {
		return nil, fmt.Errorf("%s does not exist; name the %s that `slipway plugin install` wrote", path, LockName)
	}
	for _, name := range slices.Sorted(maps.Keys(lock.Plugins)) {
		entry, err := parseEntry(path, lock.Plugins[name])
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func parseEntry(path string, text json.RawMessage) (entry Entry, err error) {
	if err := json.Unmarshal(text, &entry); err != nil {
		return Entry{}, damaged(path, err)
	}
	ref, err := Parse(entry.Source)
	switch {
	case err != nil:
		return Entry{}, damaged(path, "a source is malformed")
	case ref.Remote() && !isSHA256(entry.Module), ref.Kind == OCI && !isSHA256(entry.Digest):
		return Entry{}, damaged(path, "a digest is missing or malformed")
	case ref.Kind == HTTPS && entry.Module != ref.sum, ref.Kind == OCI && ref.artifact.ValidateReferenceAsDigest() == nil && ref.artifact.Reference != entry.Digest.String():
		return Entry{}, damaged(path, "a digest is not the one in its source")
	}
	return entry, nil
}

// Record replaces a cluster file's entry.
func Record(ctx context.Context, clusterFile string, entry Entry) error {
	path := LockPath(clusterFile)
	// Two files of one folder may be installed at once.
	done, err := atomicfile.TakeTurn(ctx, path)
	if err != nil {
		return err
	}
	defer done()
	lock, err := readLock(path)
	if err != nil {
		return err
	}
	if lock.Plugins[filepath.Base(clusterFile)], err = json.Marshal(entry); err != nil {
		return err
	}
	text, err := lock.encode()
	if err == nil {
		err = atomicfile.Write(path, text, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w; it stays as it was, so check that its disk has room and that you may write to its folder", path, err)
	}
	return nil
}
