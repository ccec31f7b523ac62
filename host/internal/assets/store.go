package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/internal/bundle"
)

// Store is a folder of files, each named by its SHA-256. Any number of goroutines and processes may share one.
//
// Files are not synced to disk. One that a power cut damaged is caught by [Store.Fetch], which hashes it again.
type Store struct {
	Dir string

	client *http.Client
}

const partialPrefix = ".partial-"

// Path returns where the file with the given SHA-256 is, or would be. It checks nothing.
func (s Store) Path(sha string) string { return filepath.Join(s.Dir, sha) }

// Fetch returns the path of the asset's verified file. If the store lacks it, or has a damaged copy, Fetch tries
// each of the asset's URLs in turn.
func (s Store) Fetch(ctx context.Context, a Asset) (string, error) {
	if err := a.checkHash(); err != nil {
		return "", err
	}
	path := s.Path(a.SHA256)
	if got, err := HashFile(path); err == nil && got == a.SHA256 {
		return path, nil
	}
	if len(a.URLs) == 0 {
		return "", fmt.Errorf("%s has no sound copy of %s, and there is no URL for it; run apply again to upload it", s.Dir, a)
	}
	var failures []error
	for _, from := range a.URLs {
		err := download(ctx, s.client, from, func(body io.Reader) error {
			return s.write(a, body, redact(from),
				"nothing was stored; check that the source serves upstream's file unchanged, or use another [assets] mirror")
		})
		if err == nil {
			return path, nil
		}
		failures = append(failures, err)
		if ctx.Err() != nil {
			break
		}
	}
	return "", fmt.Errorf("download %s: %w", a, errors.Join(failures...))
}

// Put stores what r holds, if that has the asset's hash, and returns its path. The file appears whole or not at all.
func (s Store) Put(a Asset, r io.Reader) (string, error) {
	if err := a.checkHash(); err != nil {
		return "", err
	}
	if err := s.write(a, r, "the upload", "nothing was stored; run apply again to send it once more"); err != nil {
		return "", err
	}
	return s.Path(a.SHA256), nil
}

// checkHash keeps a malformed hash from being used as a file's name.
func (a Asset) checkHash() error {
	if !bundle.IsSHA256(a.SHA256) {
		return fmt.Errorf("the checksum of %s, %q, is not a SHA-256; it must be 64 lower-case hex digits", a, a.SHA256)
	}
	return nil
}

func (s Store) write(a Asset, r io.Reader, source, mend string) error {
	failed := func(err error) error { return fmt.Errorf("store %s from %s: %w", a, source, err) }
	lock, err := s.beginWrite()
	if err != nil {
		return failed(err)
	}
	defer lock.Close()
	f, err := os.CreateTemp(s.Dir, partialPrefix)
	if err != nil {
		return failed(err)
	}
	defer os.Remove(f.Name())

	got, err := copyHashed(f, r)
	// Most assets are programs, and the mode lets them run from the store.
	if err := errors.Join(err, f.Chmod(0o755), f.Close()); err != nil {
		return failed(err)
	}
	if got != a.SHA256 {
		return a.mismatch(source, got, mend)
	}
	if err := os.Rename(f.Name(), s.Path(a.SHA256)); err != nil {
		return failed(err)
	}
	return nil
}

// beginWrite takes the lock that all writers share. Whoever can have it alone knows that any partial file or folder
// was left by a process that died, and removes those first.
func (s Store) beginWrite() (*flock.Flock, error) {
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.Dir, ".lock"))
	alone, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if alone {
		// A leftover only wastes space, so failing to list or remove one does not stop the write.
		entries, _ := os.ReadDir(s.Dir)
		for _, e := range entries {
			if strings.HasPrefix(e.Name(), partialPrefix) {
				_ = os.RemoveAll(filepath.Join(s.Dir, e.Name()))
			}
		}
		if err := lock.Unlock(); err != nil {
			return nil, err
		}
	}
	return lock, lock.RLock()
}
