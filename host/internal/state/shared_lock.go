package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

// lockTries bounds the failures in a row, of a kind that may pass, that Lock puts up with.
const lockTries = 4

// sighting is a leased record, and when this process first saw it.
type sighting struct {
	write string
	since time.Time
}

// untilLapse is how much longer a leased record must stand still. The time counts from
// a reply that showed it, which is later than its holder sent it.
func (m *memory) untilLapse(r record) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen.since.IsZero() || m.seen.write != r.Write {
		m.seen = sighting{write: r.Write, since: time.Now()}
	}
	return r.Lease.length() - time.Since(m.seen.since)
}

func (s *shared) Lock(ctx context.Context, command string) (*Lock, error) {
	l := newLease(s.cell, describeHolder(command), s.options.Lease)
	if err := s.take(ctx, l); err != nil {
		if _, locked := errors.AsType[*LockedError](err); !locked {
			err = fmt.Errorf("locking the state in %s: %w", s, err)
		}
		return nil, err
	}
	guarded := l.keep(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = l
	return &Lock{hold: &sharedHold{lease: l, store: s}, store: s, ctx: guarded}, nil
}

// take watches a lease that it finds, until that is renewed or released, or lapses.
func (s *shared) take(ctx context.Context, l *lease) error {
	var first *record
	for failures := 0; ; {
		r, err := s.cell.read(ctx)
		if err == nil && r.Lease != nil && !r.heldBy(l.claim.Token) {
			if left := s.untilLapse(r); left > 0 {
				if s.options.NoWait || first != nil && first.Write != r.Write {
					return &LockedError{Holder: r.Lease.Holder, Retry: left}
				}
				if first == nil && s.options.Notice != nil {
					s.options.Notice(fmt.Sprintf("The lock was taken by %s. If that has died, the lock lapses in %s.", r.Lease.Holder, left.Round(time.Second)))
				}
				first = &r
				if err := sleep(ctx, min(left, r.Lease.length()/renewals/4)); err != nil {
					return err
				}
				continue
			}
		}
		if err == nil {
			first = &r
			err = s.vet(ctx)
		}
		if err == nil {
			if err = l.seize(ctx, r); err == nil {
				return nil
			}
		}
		if failures++; failures == lockTries || isRefusal(err) || ctx.Err() != nil {
			l.abandon()
			if errors.Is(err, storage.ErrChanged) && first != nil {
				return s.outrun(ctx, *first)
			}
			return err
		}
		_ = sleep(ctx, l.rest(failures)) // the next read fails if the context has ended
	}
}

// outrun explains why a write that was conditional on a record has failed yet again.
func (s *shared) outrun(ctx context.Context, tried record) error {
	switch r, err := s.cell.read(ctx); {
	case err != nil:
		return err
	case r.tag == tried.tag && r.tag != "":
		return storage.ErrUnconditional
	case r.Lease != nil:
		return &LockedError{Holder: r.Lease.Holder, Retry: r.Lease.length()}
	}
	return &LockedError{Holder: "one process after another", Retry: s.options.Lease / renewals}
}

func (s *shared) vet(ctx context.Context) error {
	s.mu.Lock()
	vetted := s.vetted
	s.mu.Unlock()
	if vetted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, DefaultLease)
	defer cancel()
	err := s.cell.vet(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vetted = err == nil
	return err
}
