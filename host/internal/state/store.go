package state

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

// ErrNone means that a store holds no state.
var ErrNone = errors.New("no state")

// Store holds one cluster's state: in a folder, in S3 or in a Kubernetes Secret.
// Making one reads and sends nothing.
type Store interface {
	// String is the store's path or URL, as a cluster file would have it.
	String() string
	// Load reads the state, leaving its secrets sealed. It needs no lock, and writes nothing.
	Load(ctx context.Context) (*State, error)
	// Revision changes whenever the state is saved. Its error may be [ErrNone].
	Revision(ctx context.Context) (string, error)
	// Lock takes the lock for the named command. If another has it, the error is a [*LockedError].
	// It refuses a store whose state has a later format, and leaves that as it is.
	Lock(ctx context.Context, command string) (*Lock, error)
	// Holder describes who has the lock, or is empty. A lease's holder may have died.
	Holder(ctx context.Context) (string, error)
	// Backups is where the cluster's backups go, which outlive its state. It is nil if they do not fit.
	Backups() storage.Shelf
	// PluginData is the plugin's own folder. The lock is nil for an operation that only looks.
	PluginData(*Lock) PluginData
	// WithKeys returns the same store, to be opened with other keys.
	WithKeys(Keyring) Store

	// stored returns the state as it is kept, or [ErrNone].
	stored(ctx context.Context) ([]byte, error)
}

// Options are settings for a store that is not a folder.
type Options struct {
	// Keys open the state, which is encrypted whole.
	Keys Keyring
	// Lease is how long the lock outlasts a holder that has died. The default is [DefaultLease].
	Lease time.Duration
	// NoWait has Lock fail at once while there is a lease, where it would watch whether that is
	// renewed. The store remembers what it saw, so a lease lapses only for a caller that keeps the store.
	NoWait bool
	// Notice, if set, is told why Lock is waiting.
	Notice func(string)
	// S3 says how a bucket is reached.
	S3 storage.Access
}

// PluginData is a folder on this machine, or else files that are kept inside the state.
type PluginData struct {
	Dir  string
	Kept KeptFiles
}

// KeptFiles are small files, by their paths.
type KeptFiles interface {
	// Files returns a map that must not be changed.
	Files(ctx context.Context) (map[string][]byte, error)
	// Change returns once what change has done to the map is saved. It saves nothing if change fails.
	Change(change func(map[string][]byte) error) error
}

// contents are all that a store holds but backups, unencrypted.
type contents struct {
	// document is a [State] in JSON, and recipients are its own.
	document   []byte
	recipients []string
	// files are the plugin's, by their paths.
	files map[string][]byte
}
