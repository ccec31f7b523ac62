package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// patience covers the moment that the system needs to release the lock of a
// killed process, and that a new holder needs to write its name.
const patience = 500 * time.Millisecond

// Lock is the right to write a store. The system releases it when its holder dies.
type Lock struct {
	store Store
	file  *flock.Flock
}

func (s Store) lockPath() string   { return filepath.Join(s.Dir, "state.lock") }
func (s Store) holderPath() string { return filepath.Join(s.Dir, "state.holder") }

// Lock takes the lock for the named command, or says who has it.
func (s Store) Lock(ctx context.Context, command string) (*Lock, error) {
	for deadline := time.Now().Add(patience); ; {
		lock, err := s.tryLock()
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("locking the state: %w; run Slipway as a user who may write there (with sudo, if root made the cluster)", err)
		} else if err != nil {
			return nil, fmt.Errorf("locking the state: %w", err)
		}
		if lock != nil {
			atomicfile.Sweep(s.Path())
			if err := os.WriteFile(s.holderPath(), []byte(describeHolder(command)), 0o600); err != nil {
				lock.Release()
				return nil, fmt.Errorf("locking the state: %w", err)
			}
			return lock, nil
		}
		if time.Now().After(deadline) {
			holder, _ := os.ReadFile(s.holderPath())
			name := strings.TrimSpace(string(holder))
			if name == "" {
				name = "another process"
			}
			return nil, fmt.Errorf("the cluster is locked by %s; wait for it to end, which releases the lock even if it is killed", name)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(patience / 10):
		}
	}
}

// tryLock returns nil if another process has the lock.
func (s Store) tryLock() (*Lock, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(s.lockPath())
	locked, err := file.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the last holder has just removed the folder
	}
	if err != nil || !locked {
		return nil, err
	}
	// Release removes the file, so we may have locked one that is no longer there.
	held, _ := file.Stat()
	current, _ := os.Stat(s.lockPath())
	if held == nil || current == nil || !os.SameFile(held, current) {
		return nil, file.Unlock()
	}
	return &Lock{store: s, file: file}, nil
}

func describeHolder(command string) string {
	name := fmt.Sprintf("uid %d", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (slipway %s, process %d, since %s)\n", name, host, command, os.Getpid(), time.Now().UTC().Format(time.RFC3339))
}

// Release gives the lock up, and removes the folder if nothing is left in it.
func (l *Lock) Release() {
	_ = os.Remove(l.store.holderPath())
	_ = os.Remove(l.store.lockPath())
	_ = l.file.Unlock()
	_ = os.Remove(l.store.Dir)
}

// Erase deletes the state of a cluster that is gone.
func (l *Lock) Erase() error {
	if err := os.RemoveAll(l.store.PluginDir()); err != nil {
		return fmt.Errorf("removing the state: %w", err)
	}
	if err := os.Remove(l.store.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("removing the state: %w", err)
	}
	return nil
}
