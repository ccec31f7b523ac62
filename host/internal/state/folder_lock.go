package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// patience covers the moment that the system needs to release the lock of a
// killed process, and that a new holder needs to write its name.
const patience = 500 * time.Millisecond

// folderHold is a file lock, which the system releases when its holder dies.
type folderHold struct {
	dir  folder
	file *flock.Flock
}

func (f folder) Lock(ctx context.Context, command string) (*Lock, error) {
	for deadline := time.Now().Add(patience); ; {
		held, err := f.tryLock()
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("locking the state: %w; run Slipway as a user who may write there (with sudo, if root made the cluster)", err)
		} else if err != nil {
			return nil, fmt.Errorf("locking the state: %w", err)
		}
		if held != nil {
			if err := held.begin(command); err != nil {
				held.release()
				return nil, err
			}
			return &Lock{hold: held, store: f, ctx: ctx}, nil
		}
		if time.Now().After(deadline) {
			return nil, &LockedError{Holder: f.lastHolder()}
		}
		if err := sleep(ctx, patience/10); err != nil {
			return nil, err
		}
	}
}

// tryLock returns nil if another process has the lock.
func (f folder) tryLock() (*folderHold, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	file := flock.New(f.lockPath())
	locked, err := file.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the last holder has just removed the folder
	}
	if err != nil || !locked {
		return nil, err
	}
	// Release removes the file, so we may have locked one that is no longer there.
	held, _ := file.Stat()
	current, _ := os.Stat(f.lockPath())
	if held == nil || current == nil || !os.SameFile(held, current) {
		return nil, file.Unlock()
	}
	return &folderHold{dir: f, file: file}, nil
}

func (h *folderHold) begin(command string) error {
	stored, _ := os.ReadFile(h.dir.path()) // whoever needs it reports that it cannot be read
	if err := checkFormat(stored, h.dir.path()); err != nil {
		return err
	}
	atomicfile.Sweep(h.dir.path())
	// The lock holds without a name, and a full disk must not keep destroy from freeing it.
	if os.WriteFile(h.dir.holderPath(), []byte(describeHolder(command)+"\n"), 0o600) != nil {
		_ = os.Remove(h.dir.holderPath())
	}
	return nil
}

// sameAs is for two folders that are locked.
func (f folder) sameAs(other folder) bool {
	ours, _ := os.Stat(f.lockPath())
	theirs, _ := os.Stat(other.lockPath())
	return os.SameFile(ours, theirs)
}

func (f folder) lastHolder() string {
	holder, _ := os.ReadFile(f.holderPath())
	return cmp.Or(strings.TrimSpace(string(holder)), "another process")
}

// Holder shares the lock for less time than Lock's patience.
func (f folder) Holder(context.Context) (string, error) {
	file := flock.New(f.lockPath(), flock.SetFlag(os.O_RDONLY))
	switch free, err := file.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", explainRead(err)
	case free:
		return "", file.Unlock()
	}
	return f.lastHolder(), nil
}

func (h *folderHold) check() error  { return nil }
func (h *folderHold) verify() error { return nil }

// release removes the folder too, if nothing is left in it.
func (h *folderHold) release() {
	_ = os.Remove(h.dir.holderPath())
	_ = os.Remove(h.dir.lockPath())
	_ = h.file.Unlock()
	_ = os.Remove(string(h.dir))
}

func (h *folderHold) stored() ([]byte, error) { return h.dir.stored(context.Background()) }

func (h *folderHold) save(document []byte, _ []string) error { return h.writeStored(document) }

func (h *folderHold) writeStored(stored []byte) error {
	if err := atomicfile.Write(h.dir.path(), stored, 0o600); err != nil {
		return fmt.Errorf("saving the state: %w; it stays as it was, so check that its disk has room and can be written to, and run the command again", err)
	}
	return nil
}

func (h *folderHold) erase() error {
	if err := os.RemoveAll(h.dir.pluginDir()); err != nil {
		return err
	}
	if err := os.Remove(h.dir.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (h *folderHold) unpack(stored []byte) (contents, error) {
	var head struct {
		Recipients []string `json:"recipients"`
	}
	if err := json.Unmarshal(stored, &head); err != nil {
		return contents{}, damaged(h.dir.path(), err)
	}
	all := contents{document: stored, recipients: head.Recipients, files: map[string][]byte{}}
	files := os.DirFS(h.dir.pluginDir())
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && entry.Type().IsRegular() {
			all.files[name], err = fs.ReadFile(files, name)
		}
		return err
	})
	if err != nil {
		return contents{}, fmt.Errorf("reading the plugin's files in %s: %w", h.dir.pluginDir(), err)
	}
	return all, nil
}

func (h *folderHold) pack(all contents) ([]byte, error) {
	if err := h.replaceFiles(all.files); err != nil {
		return nil, fmt.Errorf("saving the plugin's files: %w", err)
	}
	return all.document, nil
}

func (h *folderHold) replaceFiles(files map[string][]byte) error {
	if err := os.RemoveAll(h.dir.pluginDir()); err != nil {
		return err
	}
	for name, data := range files {
		local, err := filepath.Localize(name)
		if err != nil {
			return fmt.Errorf("%q is not a path inside the plugin's folder", name)
		}
		path := filepath.Join(h.dir.pluginDir(), local)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
