package state

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/slipway/slipway/host/internal/storage"
)

// shared is a store that many machines reach.
type shared struct {
	address string
	cell    cell
	backups storage.Shelf
	options Options
	*memory
}

// memory is what a store has learnt, whichever keys it is given.
type memory struct {
	mu     sync.Mutex
	vetted bool
	seen   sighting
	// held is the latest lease that was taken through this store, until it is released.
	held *lease
}

func newShared(address string, cell cell, backups storage.Shelf, options Options) *shared {
	options.Lease = min(max(cmp.Or(options.Lease, DefaultLease), MinLease), MaxLease)
	return &shared{address: address, cell: cell, backups: backups, options: options, memory: &memory{}}
}

func (s *shared) String() string         { return s.address }
func (s *shared) Backups() storage.Shelf { return s.backups }

func (s *shared) WithKeys(keys Keyring) Store {
	other := *s
	other.options.Keys = keys
	return &other
}

// current asks nothing while the lock is held: the holder's writes are conditional
// on the record that it has, so that is the one to work from.
func (s *shared) current(ctx context.Context) (record, error) {
	s.mu.Lock()
	held := s.held
	s.mu.Unlock()
	if held != nil && held.check() == nil {
		return held.record(), nil
	}
	r, err := s.cell.read(ctx)
	if err != nil {
		return r, fmt.Errorf("reading the state in %s: %w", s, err)
	}
	return r, nil
}

func (s *shared) stored(ctx context.Context) ([]byte, error) {
	r, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	return r.stored()
}

func (s *shared) Load(ctx context.Context) (*State, error) {
	stored, err := s.stored(ctx)
	if err != nil {
		return nil, err
	}
	// The plugin's files are a member that a State does not have.
	document, err := openWhole(stored, s.cell.String(), s.options.Keys)
	if err != nil {
		return nil, err
	}
	return Parse(document, s.cell.String())
}

func (s *shared) Revision(ctx context.Context) (string, error) {
	stored, err := s.stored(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(stored)), nil
}

func (s *shared) Holder(ctx context.Context) (string, error) {
	r, err := s.current(ctx)
	if err != nil || r.Lease == nil {
		return "", err
	}
	return r.Lease.Holder, nil
}
