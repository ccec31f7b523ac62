package state

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"time"
)

// Lock is the right to write a store. It lapses by itself when its holder dies.
type Lock struct {
	hold
	store Store
	ctx   context.Context
}

// hold is a lock on one kind of store. Its writes fail once the lock is lost.
type hold interface {
	// stored returns the state as it is kept, or [ErrNone], and writeStored replaces that.
	stored() ([]byte, error)
	writeStored(stored []byte) error
	unpack(stored []byte) (contents, error)
	// pack returns what to give to writeStored. A folder is given the plugin's files at once.
	pack(contents) (stored []byte, err error)
	// save replaces the state, and keeps the plugin's files.
	save(document []byte, recipients []string) error
	erase() error
	check() error
	verify() error
	release()
}

// Context is the one that [Store.Lock] was given, but also ends, with a [*LostError]
// as its cause, when the lock is lost. It is for all the work that the lock covers.
func (l *Lock) Context() context.Context { return l.ctx }

// Check returns a [*LostError] unless the lock is certain to be held for a while yet. It sends
// nothing. After a pause it knows at once what Context learns a moment later. A nil lock passes.
func (l *Lock) Check() error {
	if l == nil {
		return nil
	}
	return l.check()
}

// Verify is Check that also asks the store, for a holder whose clock has missed a pause, as that
// of a suspended virtual machine may. If the store does not answer soon, it goes by the clock.
func (l *Lock) Verify() error {
	if l == nil {
		return nil
	}
	return l.verify()
}

// Erase deletes the state of a cluster that is gone, with the plugin's files.
func (l *Lock) Erase() error {
	if err := l.erase(); err != nil {
		return fmt.Errorf("removing the state: %w", err)
	}
	return nil
}

// Release gives the lock up. If that cannot be recorded, the lock lapses.
func (l *Lock) Release() { l.release() }

// LockedError says that another process has the lock.
type LockedError struct {
	// Holder has its user, host, command and process.
	Holder string
	// Retry is how soon a lease lapses if its holder has died. It is zero for a folder's lock.
	Retry time.Duration
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("the cluster is locked by %s; wait for it to end, which releases the lock even if it is killed", e.Holder)
}

// LostError says that a lock is no longer held, or may not be.
type LostError struct{ cause error }

func (e *LostError) Error() string {
	return fmt.Sprintf("the lock on the state was lost, so this command has stopped: %v; run it again to go on", e.cause)
}

func describeHolder(command string) string {
	name := fmt.Sprintf("uid %d", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (slipway %s, process %d, since %s)", name, host, command, os.Getpid(), time.Now().UTC().Format(time.RFC3339))
}

// sleep returns the context's error if that ends first.
func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
